"""Making a copy, of the user's project or of another copy."""

import re
import time
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from depute.core.settings import BaseRef
from depute.workspace.changes import history, writing
from depute.workspace.changes.blobs import SHA1_DIGITS
from depute.workspace.changes.keeper import Keeper
from depute.workspace.changes.revising import plan_applying
from depute.workspace.git_program import as_configuration
from depute.workspace.isolation import filling, twins
from depute.workspace.isolation.layout import Beginning, Copy, Twin
from depute.workspace.isolation.survey import Survey, survey
from depute.workspace.repository import Repository

_MESSAGE = "Uncommitted changes that the agent started from"


class Maker(Struct, kw_only=True):
    """Its methods raise `GitError`, `UsageError` or `OSError`."""

    copy: Copy
    keeper: Keeper
    project: Path
    parent: Copy | None
    agent_name: str
    base_ref: BaseRef | None
    is_denied: Callable[[Path], bool]
    can_mount: bool

    def make(self) -> tuple[Beginning, dict[str, str]]:
        """With the conflicts, if the agent's earlier work was never applied and had to be merged in."""
        root, above = self.copy.root, self.parent and self.parent.beginning()
        source = self.parent.root if self.parent else self.project
        inherited = {twin.path: twin for twin in above.twins} if above else {}
        for twin in inherited.values():
            twins.make_safe(source / twin.path / ".git", twin)
        surveys = list(survey(source, self.keeper.environ))
        # Any other was made by the parent, along with its configuration.
        surveys = [each for each in surveys if not above or each.path in inherited]
        root.mkdir(parents=True)
        began, branch, snapshots = int(time.time()), self._branch(), self.keeper.tracker(root).snapshots
        if not self.base_ref:
            wanted = {
                each.path + name
                for each in surveys
                for name in (*each.tracked, *self._allowed(each, each.untracked))
            }
            filling.check_out(self.keeper.tracker(source).snapshots, snapshots, wanted, is_a_copy=bool(above))
        made = [
            self._twin(n, each, surveys[:n], inherited.get(each.path), branch)
            for n, each in enumerate(surveys)
        ]
        for place in () if self.base_ref else reversed(range(len(made))):
            made[place] = self._commit_as_it_is(made[place], surveys[place], branch, began)
        for twin in made if self.can_mount else ():
            twins.split_in_two(root / twin.path / ".git")
        folders = above.lent if above else [name for each in surveys for name in each.dependencies()]
        lent = tuple(name for name in folders if filling.lend(name, self.project, root))
        filling.copy_plainly(filling.included(surveys[0], lent, self.copy.home / "included"), source, root)
        with twins.untouched(self.copy.store / "index"):
            files = snapshots.take()
        beginning = Beginning(
            project=str(self.project),
            branch=branch,
            time=began,
            files=files,
            twins=tuple(made),
            lent=lent,
        )
        conflicts = self._bring_earlier_work()
        self.copy.mark_whole(beginning)
        return beginning, conflicts

    def _branch(self) -> str:
        name = re.sub(r"[^A-Za-z0-9_]+", "-", self.agent_name)[:40].strip("-") or "agent"
        is_taken = Repository(self.project, self.keeper.environ).resolve("refs/heads/depute")
        return f"depute{'-' if is_taken else '/'}{name}-{self.copy.agent[:6]}"

    def _allowed(self, about: Survey, names: list[str]) -> list[str]:
        """In a commit, a file that a Read rule denies could be printed."""
        return [name for name in names if not self.is_denied(self.project / about.path / name)]

    def _twin(self, number: int, about: Survey, outer: list[Survey], above: Twin | None, branch: str) -> Twin:
        source, folder = about.repository, self.copy.root / about.path / ".git"
        users = Repository(self.project / about.path, self.keeper.environ)
        start, refs, settings = self._start(about, outer), source.refs(), twins.settings_for(source)
        if head := above.head if above else start:
            users.git("update-ref", self.copy.pin, head)
        if above:
            twins.link_objects((source.folders[0] / "objects").resolve(), folder / "objects")
        (link := self.copy.objects_link(number)).symlink_to(objects := users.folders[-1] / "objects")
        twins.lay_out(folder, source, settings, refs, link)
        twins.put_on_branch(folder, branch, start)
        if self.base_ref:
            (folder / "index").unlink(missing_ok=True)
        if self.base_ref and start:
            Repository(folder.parent, self.keeper.environ).on_files("read-tree", "--reset", "-u", start)
        return Twin(
            path=about.path,
            head=head,
            base=start,
            made=above.made if above else (),
            untracked=above.untracked if above else {},
            refs={name: to for name, to in refs.items() if name.startswith(("refs/heads/", "refs/tags/"))},
            objects=str(objects),
            settings=tuple(settings),
        )

    def _start(self, about: Survey, outer: list[Survey]) -> str | None:
        source = about.repository
        if self.base_ref and outer:  # A submodule goes where the commit around it says.
            around = max((each.path for each in outer if about.path.startswith(each.path)), key=len)
            name = about.path.removeprefix(around).removesuffix("/")
            copy = Repository(self.copy.root / around, self.keeper.environ)
            commit = copy.blobs_in("HEAD", [name]).get(name) if copy.resolve("HEAD") else None
            return source.resolve(commit) if commit else None
        return (self.base_ref == "fresh" and source.resolve("refs/remotes/origin/HEAD")) or source.resolve(
            "HEAD"
        )

    def _commit_as_it_is(self, twin: Twin, about: Survey, branch: str, began: int) -> Twin:
        """So that the agent's stash, reset or clean cannot take the user's edits into its result."""
        repository = Repository(self.copy.root / twin.path, self.keeper.environ)
        inside = [
            name
            for name in about.inside
            if Repository(repository.root / name, self.keeper.environ).has_commit()
        ]
        names = twins.unfiltered(repository, self._allowed(about, [*about.edited, *about.untracked]))
        twins.stage(repository, [*names, *inside], {})
        base = twins.commit_index(repository, twin.base, _MESSAGE, began, {})
        can_borrow = base and len(base) == SHA1_DIGITS and not (twin.path or about.has_marks)
        twins.refresh(repository, (self.copy.store / "index", base) if base and can_borrow else None)
        if not base or base == twin.base:
            return twin
        folder, settings = repository.folders[0], twins.without_pushing(twin.settings)
        twins.put_on_branch(folder, branch, base)
        (folder / "config").write_bytes(as_configuration(settings))
        new = [*about.untracked, *set(inside).difference(about.tracked)]
        untracked = twin.untracked | (repository.blobs_in(base, new) if new else {})
        return replace(
            twin, base=base, made=(*twin.made, base), untracked=untracked, settings=tuple(settings)
        )

    def _bring_earlier_work(self) -> dict[str, str]:
        record, agent = self.keeper.record, self.copy.agent
        earlier = history.results_of(steps := record.steps(), agent)
        if not earlier or earlier[-1].id in history.applied(steps):
            return {}
        changes, merge = plan_applying(self.keeper, agent, self.copy.root, "mark")
        writing.write(changes, self.copy.root, record.blobs)
        return merge.conflicts
