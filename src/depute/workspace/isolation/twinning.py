"""Giving each repository in a copy its history, with the user's uncommitted changes as the last commit."""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from depute.core.settings import BaseRef
from depute.workspace.changes.blobs import SHA1_DIGITS
from depute.workspace.changes.record import changes_in
from depute.workspace.git_program import as_configuration
from depute.workspace.isolation import lfs, twins
from depute.workspace.isolation.layout import Copy, Mask, Twin
from depute.workspace.isolation.survey import Survey
from depute.workspace.repository import Repository

_MESSAGE = "Uncommitted changes that the agent started from"


class Twinner(Struct, frozen=True, kw_only=True):
    copy: Copy
    project: Path
    environ: Mapping[str, str]
    branch: str
    began: int
    base_ref: BaseRef | None
    """With one, the files are checked out here. Otherwise they are in the copy already."""

    def make(self, surveys: list[Survey], inherited: Mapping[str, Twin]) -> list[Twin]:
        """Raises `GitError` or `OSError`."""
        made = [self._twin(n, each, surveys[:n], inherited.get(each.path)) for n, each in enumerate(surveys)]
        # A submodule comes first, since the commit around it names its commit.
        for place in () if self.base_ref else reversed(range(len(made))):
            made[place] = self._commit_as_it_is(made[place], surveys[place])
        return made

    def _twin(self, number: int, about: Survey, outer: list[Survey], above: Twin | None) -> Twin:
        source, folder = about.repository, self.copy.root / about.path / ".git"
        users = Repository(self.project / about.path, self.environ)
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
        twins.put_on_branch(folder, self.branch, start)
        if self.base_ref:
            (folder / "index").unlink(missing_ok=True)
        if self.base_ref and start:
            Repository(folder.parent, self.environ).git("read-tree", "--reset", "-u", start)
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
            copy = Repository(self.copy.root / around, self.environ)
            commit = copy.blobs_in("HEAD", [name]).get(name) if copy.resolve("HEAD") else None
            return source.resolve(commit) if commit else None
        return (self.base_ref == "fresh" and source.resolve("refs/remotes/origin/HEAD")) or source.resolve(
            "HEAD"
        )

    def _commit_as_it_is(self, twin: Twin, about: Survey) -> Twin:
        """So that the agent's stash, reset or clean cannot take the user's edits into its result."""
        repository = Repository(self.copy.root / twin.path, self.environ)
        inside = [
            name for name in about.inside if Repository(repository.root / name, self.environ).has_commit()
        ]
        hidden = about.allowed([name for name in about.marked if os.path.lexists(repository.root / name)])
        names = [*about.allowed([*about.edited, *about.untracked]), *hidden]
        twins.unmark(repository, hidden)
        twins.stage(repository, [*names, *inside], {})
        base = twins.commit_index(repository, twin.base, _MESSAGE, self.began, {})
        can_borrow = base and len(base) == SHA1_DIGITS and not (twin.path or about.marked)
        twins.refresh(repository, (self.copy.store / "index", base) if base and can_borrow else None)
        if not base or base == twin.base:
            return twin
        folder, settings = repository.folders[0], twins.without_pushing(twin.settings)
        twins.put_on_branch(folder, self.branch, base)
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
