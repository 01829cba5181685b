"""Telling an agent's work in one repository from what git merely did to the files around it."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from msgspec.structs import replace

from depute.core.globs import lineage
from depute.workspace.changes.blobs import Blobs, Version
from depute.workspace.changes.coverage import is_replaceable
from depute.workspace.changes.losses import is_missing
from depute.workspace.changes.record import Change, changes_in
from depute.workspace.git_program import join, split
from depute.workspace.isolation import twins
from depute.workspace.isolation.layout import Beginning, Copy, Twin
from depute.workspace.isolation.rewriting import SUBMODULE, WHOLE_INDEX
from depute.workspace.isolation.wandering import Way, way_off
from depute.workspace.repository import Repository

_MESSAGE = "Changes that the agent had not committed"


class Sifter:
    """Names are from the repository's own top. Its methods raise `GitError` or `OSError`."""

    def __init__(self, copy: Copy, beginning: Beginning, twin: Twin, environ: Mapping[str, str]) -> None:
        twins.make_safe(copy.root / twin.path / ".git", twin)
        self.twin = twin
        self.repository = Repository(copy.root / twin.path, environ)
        self.draft = {"GIT_INDEX_FILE": str(copy.home / "draft-index")}
        self.kept_off = {
            each.removeprefix(twin.path) for each in beginning.kept_off if each.startswith(twin.path)
        }
        self.head = self.repository.resolve("HEAD")
        self.tip = self.head
        """With what was not committed."""
        self.work: dict[str, Change] = {}
        self.is_all_committed = True
        self.unmerged: set[str] = set()
        self.optional: list[str] = []
        self._time = beginning.time
        inside = (each.path for each in beginning.twins if each.path.startswith(twin.path) and each != twin)
        self._removed = {
            each.removeprefix(twin.path)[:-1] for each in inside if not twins.is_there(copy.root / each)
        }
        """The repositories in it that the agent has removed."""

    def sift(
        self,
        changes: Mapping[str, Change],
        written: Collection[str],
        submodules: Mapping[str, str],
        blobs: Blobs,
    ) -> None:
        """`written` are the files that were changed on purpose, by a tool. `submodules` have new tips."""
        committed = self._differing(self.twin.base, self.head)
        if not (changes or committed or submodules):
            return
        entries = [each.split("\t", 1) for each in split(self.repository.git("ls-files", "-zvs"))]
        self.unmerged = {name for about, name in entries if about[0] == "M"}
        foreign = self._foreign(entries) - {name for name, each in committed.items() if not each.before}
        own = {name: each for name, each in changes.items() if foreign.isdisjoint(lineage(name))}
        ignored = self._ignored(own).difference(name for _, name in entries)
        ignored |= {name for name in own if not self.kept_off.isdisjoint(lineage(name))}
        names = sorted({*own, *committed, *self._removed}.difference(ignored, foreign, submodules))
        filtered = twins.filtered(self.repository, names)
        self._commit_the_rest([name for name in names if name not in filtered], submodules)
        self._keep_ignored({name: own[name] for name in ignored}, written, own.values())
        tracked = {name: each for name, each in own.items() if name not in ignored}
        fork, way = self._fork(changes)
        if fork != self.twin.base:
            self._keep_from(fork, tracked, filtered, blobs)
        else:
            self._keep_from_base(tracked, {*written, *filtered}, blobs)
            if way != "amend":
                self._spare_the_users_edits(written, blobs)
        in_tip = self._differing(fork, self.tip)
        self.is_all_committed = all(
            name in in_tip and name not in filtered
            for name, each in self.work.items()
            if each.before != each.after
        )

    def _foreign(self, entries: list[list[str]]) -> set[str]:
        """What lies outside a sparse checkout, or in a submodule that the user has not checked out."""
        absent = {
            name for about, name in entries if about[0] == "S" and not (self.repository.root / name).exists()
        }
        return (
            absent
            | {name for about, name in entries if about.startswith(f"{SUBMODULE:o}", 2)} - self._removed
        )

    def _keep_ignored(
        self, ignored: Mapping[str, Change], written: Collection[str], all_changes: Iterable[Change]
    ) -> None:
        """A missing one was cleaned away. A new one may be built, or only stand in for the user's."""
        moved = {each.before.blob for each in all_changes if each.before and not each.after}
        for name, change in ignored.items():
            if name in written or (change.after and (change.before or change.after.blob in moved)):
                self.work[name] = change
            elif change.after and not is_replaceable(self.repository.root, name):
                self.work[name] = change
                self.optional.append(change.path)

    def _keep_from_base(self, changes: Mapping[str, Change], meant: Collection[str], blobs: Blobs) -> None:
        """All but what a checkout does unasked: filling in a sparse folder, or converting line ends."""
        in_git = self._differing(self.twin.base, self.tip)
        unseen = {name for name in changes if name not in in_git and name not in meant}
        unseen = {name for name in unseen if self._removed.isdisjoint(lineage(name))}
        has_new_rules = any(name.endswith(".gitattributes") for name in changes)
        held = self.repository.blobs_in(self.tip, unseen) if unseen and self.tip else {}
        for name, change in changes.items():
            if name in unseen and name in held and change.after:
                if not change.before:
                    continue
                as_git_has_it = self._as_a_file(name, Version(held[name], change.before.mode), blobs)
                if change.after == as_git_has_it and not has_new_rules:
                    continue
            self.work[name] = change

    def _keep_from(
        self, fork: str | None, changes: Mapping[str, Change], filtered: set[str], blobs: Blobs
    ) -> None:
        """On another branch it has lost sight of the user's work, and has not undone it."""
        in_git = self._differing(fork, self.tip)
        listing = ("ls-files", "-z", "--modified", "--others", "--exclude-standard")
        uncommitted = filtered.intersection(split(self.repository.git(*listing)) if filtered else ())
        for name, change in changes.items():
            if name in in_git and name not in filtered:
                self.work[name] = replace(change, before=self._as_a_file(name, in_git[name].before, blobs))
            elif name in in_git or name in uncommitted:
                self.work[name] = change

    def _spare_the_users_edits(self, written: Collection[str], blobs: Blobs) -> None:
        """A rebase or a reset can drop the commit that held them, which is no wish to undo them."""
        for name, edit in self._differing(self.twin.start, self.twin.base).items():
            if (change := self.work.get(name)) and name not in written and _is_a_file(edit):
                committed = self._as_a_file(name, edit.before, blobs)
                if change.after == committed or is_missing(
                    *map(blobs.read, (committed, change.before, change.after))
                ):
                    self.work[name] = replace(change, before=committed)

    def _fork(self, changes: Collection[str]) -> tuple[str | None, Way]:
        """The commit from which its work is counted."""
        base, start, repository = self.twin.base, self.twin.start, self.repository
        if not base or (self.head and repository.leads_to(self.head, base)):
            return base, "amend"
        fork = (self.tip and start and repository.word("merge-base", start, self.tip, accept=(0, 1))) or None
        way = way_off(repository, base) if self.head else "checkout"
        if way == "reset":  # The reflog does not say whether it was hard, but the files do.
            since = {name for name, each in self._differing(fork, base).items() if _is_a_file(each)}
            if since.issubset(changes) and since.difference(self._differing(fork, self.tip)):
                return fork, way
        return fork if way == "checkout" else base, way

    def _differing(self, one: str | None, other: str | None) -> dict[str, Change]:
        return (
            {}
            if one == other
            else {each.path: each for each in changes_in(self.repository.comparison(one, other))}
        )

    def _ignored(self, names: Collection[str]) -> set[str]:
        """Those that a rule ignores, and that neither its first commit nor its last has."""
        found = self.repository.ignored(names, "--no-index")
        commits = filter(None, {self.twin.base, self.head} if found else ())
        return found.difference(*(self.repository.blobs_in(each, found) for each in commits))

    def _commit_the_rest(self, names: list[str], submodules: Mapping[str, str]) -> None:
        repository, draft = self.repository, self.draft
        Path(f"{draft['GIT_INDEX_FILE']}.lock").unlink(missing_ok=True)
        repository.git(*WHOLE_INDEX, "read-tree", self.head or "--empty", variables=draft)
        # A repository that the agent made has a configuration of the agent's.
        twins.stage(
            repository, [name for name in names if not (repository.root / name / ".git").exists()], draft
        )
        if links := join(f"{SUBMODULE:o} {commit}\t{name}" for name, commit in submodules.items()):
            repository.git("update-index", "-z", "--index-info", stdin=links, variables=draft)
        self.tip = twins.commit_index(repository, self.head, _MESSAGE, self._time, draft)

    def _as_a_file(self, name: str, version: Version | None, blobs: Blobs) -> Version | None:
        """With the line ends that a checkout gives it."""
        if not version or version.mode == SUBMODULE:
            return None
        return Version(
            blobs.add(self.repository.git("cat-file", "--filters", f"--path={name}", version.blob)),
            version.mode,
        )


def _is_a_file(change: Change) -> bool:
    return all(each.mode != SUBMODULE for each in (change.before, change.after) if each)
