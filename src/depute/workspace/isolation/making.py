"""Making a copy, of the user's project or of another copy."""

import os
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from depute.core.errors import UsageError
from depute.core.settings import BaseRef
from depute.workspace.changes import history, writing
from depute.workspace.changes.blobs import SHA1_DIGITS, version_at
from depute.workspace.changes.keeper import Keeper
from depute.workspace.changes.record import Step, changes_in
from depute.workspace.changes.results import Results
from depute.workspace.changes.revising import plan_applying
from depute.workspace.git_program import as_configuration
from depute.workspace.isolation import filling, lfs, twins
from depute.workspace.isolation.layout import Beginning, Conflict, Copy, Mask, Twin
from depute.workspace.isolation.survey import Survey, survey
from depute.workspace.repository import Repository

_MESSAGE = "Uncommitted changes that the agent started from"


class Maker(Struct, kw_only=True):
    """Its methods raise `GitError`, `UsageError` or `OSError`."""

    copy: Copy
    keeper: Keeper
    project: Path
    parent: Copy | None
    gone: Sequence[str]
    """The ancestors whose copies it would have come from, had they not been removed."""
    agent_name: str
    base_ref: BaseRef | None
    is_denied: Callable[[Path], bool]
    can_mount: bool

    def make(self) -> tuple[Beginning, dict[str, str]]:
        """With the conflicts, if the agent's earlier work was never applied and had to be merged in."""
        root, above = self.copy.root, self.parent and self.parent.beginning()
        source = self.parent.root if self.parent else self.project
        if self.can_mount and self.copy.home.is_relative_to(self.project):
            raise UsageError("the state folder lies inside the project. Point XDG_STATE_HOME elsewhere")
        results = Results(self.keeper.record.steps())
        waiting = [each for agent in (*self.gone, self.copy.agent) for each in results.waiting(agent)]
        if any(each.changes for each in results.of(self.copy.agent)):
            self.base_ref = None  # It goes on from its work, which is to be merged with what is there now.
        inherited = {twin.path: twin for twin in above.twins} if above else {}
        for twin in inherited.values():
            twins.make_safe(source / twin.path / ".git", twin)
        with ThreadPoolExecutor(1) as beside:
            if not self.base_ref:  # If this fails, the snapshot below will too, and say why.
                beside.submit(self.keeper.tracker(source).snapshots.prepare)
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
        included = filling.included(surveys[0], lent, self.copy.home / "included")
        filling.copy_plainly(included, source, root)
        with twins.untouched(self.copy.store / "index"):
            files = snapshots.take(also=included)
        beginning = Beginning(
            id=os.urandom(6).hex(),
            project=str(self.project),
            branch=branch,
            time=began,
            files=files,
            twins=tuple(made),
            lent=lent,
            included=(*included, *(name for name in folders if (root / name).is_symlink())),
        )
        return self._with_earlier_work(beginning, waiting)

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
            lfs.hand_over(twins.working_folder(source.folders[0]), folder)
        (shared := self.copy.shared(number)).mkdir()
        for name in ("objects", "lfs"):  # Git LFS looks beside each folder of objects that git borrows.
            (shared / name).symlink_to(users.folders[-1] / name)
        twins.lay_out(folder, source, settings, refs, shared / "objects")
        twins.put_on_branch(folder, branch, start)
        if self.base_ref:
            (folder / "index").unlink(missing_ok=True)
        if self.base_ref and start:
            Repository(folder.parent, self.keeper.environ).git("read-tree", "--reset", "-u", start)
        return Twin(
            path=about.path,
            head=head,
            start=start,
            base=start,
            made=above.made if above else (),
            masks=above.masks if above else {},
            refs={name: to for name, to in refs.items() if name.startswith(("refs/heads/", "refs/tags/"))},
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
        hidden = self._allowed(
            about, [name for name in about.marked if os.path.lexists(repository.root / name)]
        )
        names = [*self._allowed(about, [*about.edited, *about.untracked]), *hidden]
        twins.unmark(repository, hidden)
        twins.stage(repository, [*names, *inside], {})
        base = twins.commit_index(repository, twin.base, _MESSAGE, began, {})
        can_borrow = base and len(base) == SHA1_DIGITS and not (twin.path or about.marked)
        twins.refresh(repository, (self.copy.store / "index", base) if base and can_borrow else None)
        if not base or base == twin.base:
            return twin
        folder, settings = repository.folders[0], twins.without_pushing(twin.settings)
        twins.put_on_branch(folder, branch, base)
        (folder / "config").write_bytes(as_configuration(settings))
        private = {*about.untracked, *set(inside).difference(about.tracked), *hidden}
        private |= twins.filtered(repository, names)
        masks = {
            each.path: Mask(each.after.blob, each.before)
            for each in changes_in(repository.comparison(twin.base, base))
            if each.after and each.path in private
        }
        return replace(
            twin, base=base, made=(*twin.made, base), masks=masks | twin.masks, settings=tuple(settings)
        )

    def _with_earlier_work(
        self, beginning: Beginning, waiting: list[Step]
    ) -> tuple[Beginning, dict[str, str]]:
        root, reasons = self.copy.root, dict[str, str]()
        if waiting:
            changes, merge = plan_applying(self.keeper, waiting, root, "mark")
            reasons = merge.conflicts
            writing.write(changes, root, self.keeper.record.blobs)
            chains = history.chains(waiting)
            conflicts = (
                Conflict(path, chains[path][-1][1], version_at(root / path))
                for path in reasons
                if path in chains
            )
            beginning = replace(
                beginning, carried=tuple(each.id for each in waiting), conflicts=tuple(conflicts)
            )
        self.copy.mark_whole(beginning)
        return beginning, reasons
