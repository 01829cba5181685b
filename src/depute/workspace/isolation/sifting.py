"""Telling an agent's work in one repository from what git merely did to the files around it."""

from collections.abc import Collection, Mapping
from pathlib import Path

from msgspec.structs import replace

from depute.core.globs import lineage
from depute.workspace.changes.blobs import Blobs, Version
from depute.workspace.changes.record import Change, changes_in
from depute.workspace.git_program import join, split
from depute.workspace.isolation import twins
from depute.workspace.isolation.layout import Beginning, Copy, Twin
from depute.workspace.isolation.rewriting import SUBMODULE, WHOLE_INDEX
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
        self._time = beginning.time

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
        absent = {
            name for about, name in entries if about[0] == "S" and not (self.repository.root / name).exists()
        }
        # What lies in a submodule that the user has not checked out belongs to neither of them.
        foreign = absent | {name for about, name in entries if about.startswith(f"{SUBMODULE:o}", 2)}
        foreign -= {each for each in committed if not committed[each].before}
        own = {name: each for name, each in changes.items() if foreign.isdisjoint(lineage(name))}
        ignored = self._ignored(own) | {name for name in own if not self.kept_off.isdisjoint(lineage(name))}
        names = sorted({*own, *committed}.difference(ignored, foreign, submodules))
        filtered = twins.filtered(self.repository, names)
        self._commit_the_rest([name for name in names if name not in filtered], submodules)
        fork = self._fork()
        in_git = self._differing(fork, self.tip)
        for name, change in own.items():
            if name in ignored:  # A new one was built, and a missing one cleaned away.
                is_work = name in written or bool(change.before and change.after)
            else:
                is_work = name in in_git or (fork == self.twin.base and (name in written or name in filtered))
                is_work |= name in filtered and name in written
            if is_work:
                moved = fork != self.twin.base and name in in_git
                self.work[name] = (
                    replace(change, before=self._as_a_file(name, in_git[name].before, blobs))
                    if moved
                    else change
                )
                self.is_all_committed &= name in in_git and name not in filtered

    def _fork(self) -> str | None:
        """Where its work begins. On another branch it has lost sight of the user's, and has not undone it."""
        base, start = self.twin.base, self.twin.start
        if base and self.head and self.repository.leads_to(self.head, base):
            return base
        return (
            self.tip and start and self.repository.word("merge-base", start, self.tip, accept=(0, 1))
        ) or None

    def _differing(self, one: str | None, other: str | None) -> dict[str, Change]:
        return (
            {}
            if one == other
            else {each.path: each for each in changes_in(self.repository.comparison(one, other))}
        )

    def _ignored(self, names: Collection[str]) -> set[str]:
        """Those that a rule ignores, and that neither its first commit nor its last has."""
        asked = join(f"./{name}" for name in names)
        answer = self.repository.git(
            "check-ignore", "--no-index", "-z", "--stdin", stdin=asked, accept=(0, 1)
        )
        found = {name.removeprefix("./") for name in split(answer)}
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
            blobs.add(self.repository.on_files("cat-file", "--filters", f"--path={name}", version.blob)),
            version.mode,
        )
