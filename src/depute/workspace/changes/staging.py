"""Uncommitted work that only git holds: what is staged, and what is stashed."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from depute.core.errors import GitError
from depute.workspace.changes.blobs import Version
from depute.workspace.changes.record import Change, GitChanges, Stash, as_index_info, changes_in
from depute.workspace.changes.store import Store
from depute.workspace.git_folders import git_dirs, stamp_of
from depute.workspace.git_program import committer, join, split
from depute.workspace.repository import Repository

_PACKING = ("pack-objects", "-q", "--revs", "--window=0")
_ALTERNATES = "GIT_ALTERNATE_OBJECT_DIRECTORIES"


class GitState(Struct, frozen=True):
    head: str | None
    staged: tuple[Change, ...]
    """From HEAD to the index."""
    stashes: tuple[Stash, ...]
    in_conflict: frozenset[str]

    @property
    def objects(self) -> set[str]:
        """Those that only the index and the stash lead to."""
        return {
            *(each.after.blob for each in self.staged if each.after),
            *(each.commit for each in self.stashes),
        }

    def revisions(self, objects: Collection[str]) -> bytes:
        """For packing some of them, without the history that a stash rests on."""
        bases = (f"^{each.commit}^" for each in self.stashes if each.commit in objects)
        return "".join(f"{each}\n" for each in (*objects, *bases)).encode()


class Staging:
    def __init__(self, root: Path, environ: Mapping[str, str]) -> None:
        self._root = root
        self._environ = environ
        self._latest: tuple[object, GitState] | None = None

    @property
    def _repository(self) -> Repository:
        return Repository(self._root, self._environ)

    def head(self) -> str | None:
        with suppress(GitError):
            return self._repository.resolve("HEAD")
        return None

    def read(self) -> GitState | None:
        """None where there is no repository, or git cannot read it."""
        with suppress(GitError, OSError):
            return self._read()
        return None

    def _read(self) -> GitState:
        repository, names = self._repository, ("index", "logs/refs/stash", "reftable/tables.list")
        head = repository.resolve("HEAD")
        key = head, [stamp_of(folder / name) for folder in git_dirs(self._root) for name in names]
        if not self._latest or self._latest[0] != key:
            comparison = ("diff-index", "--cached", "-z", "--no-renames", "--ita-invisible-in-index")
            staged = repository.git(*comparison, "--ignore-submodules", head or repository.empty_tree())
            stashes = [Stash(*each) for each in repository.stashes()]
            words = split(staged)
            in_conflict = frozenset(
                path for about, path in zip(words[::2], words[1::2], strict=True) if about[-1] == "U"
            )
            self._latest = key, GitState(head, tuple(changes_in(staged)), tuple(stashes), in_conflict)
        return self._latest[1]

    def files(self) -> list[Path]:
        """Those that change along with the index and the stash."""
        return [folder / name for folder in git_dirs(self._root) for name in ("index", "logs/refs/stash")]

    def preserve(self, state: GitState, store: Store) -> None:
        """A command could drop a stash and then prune its objects. Raises `OSError`."""
        if new := state.objects - store.revise("preserved", (), ()):
            (folder := store.folder / "uncommitted/pack").mkdir(parents=True, exist_ok=True)
            with suppress(GitError):
                repository = self._repository
                places = {
                    "GIT_OBJECT_DIRECTORY": str(folder.parent),
                    _ALTERNATES: str(repository.folders[-1] / "objects"),
                }
                repository.git(*_PACKING, folder / "pack", stdin=state.revisions(new), variables=places)
                store.revise("preserved", (), new)

    def keep_for_undo(self, state: GitState, changes: GitChanges, store: Store, packs: Path) -> None:
        """Copies what `changes` took from `state` to a run's record. Raises `OSError`."""
        taken = {
            *(each.before.blob for each in changes.staged if each.before),
            *(each.commit for each in changes.dropped),
        }
        if taken := taken & state.objects:
            packs.mkdir(parents=True, exist_ok=True)
            with suppress(GitError), (draft := packs / "draft").open("wb") as file:
                preserved = {_ALTERNATES: str(store.folder / "uncommitted")}
                self._repository.git(
                    *_PACKING, "--stdout", stdin=state.revisions(taken), variables=preserved, into=file
                )
                draft.rename(packs / f"{os.urandom(6).hex()}.pack")

    def between(self, before: GitState | None, after: GitState | None) -> GitChanges:
        if not (before and after):
            return GitChanges(before.head if before else None)
        was = {each.path: each.after for each in before.staged}
        if before.head == after.head:
            was = {each.path: each.before for each in after.staged} | was
            now = {each.path: each.before for each in before.staged}
            now |= {each.path: each.after for each in after.staged}
        else:  # What a commit or a checkout does to the rest of the index is history's business.
            now = self._entries() if was else {}
        in_conflict = before.in_conflict | after.in_conflict  # One version cannot stand for its three.
        staged = (
            Change(path, version, now.get(path)) for path, version in was.items() if path not in in_conflict
        )
        return GitChanges(
            before.head,
            after.head,
            tuple(each for each in staged if each.before != each.after),
            tuple(each for each in before.stashes if each not in after.stashes),
            tuple(each for each in after.stashes if each not in before.stashes),
            before.in_conflict != after.in_conflict,
        )

    def restorable(self, past: Sequence[GitChanges]) -> tuple[list[Change], list[Stash]]:
        """What would revert `past`, as far as HEAD and the index are still as it left them."""
        if not any(each.staged or each.dropped for each in past) or not (state := self.read()):
            return [], []
        entries, wanted = self._entries(), dict[str, Version | None]()
        for changes in (each for each in reversed(past) if each.head_after == state.head):
            for change in changes.staged:
                if wanted.get(change.path, entries.get(change.path)) == change.after:
                    wanted[change.path] = change.before
        staged = [
            Change(path, entries.get(path), to) for path, to in wanted.items() if entries.get(path) != to
        ]
        kept = {stash.commit for stash in state.stashes}
        stashes = [stash for stash in dropped_by(past) if stash.commit not in kept]
        return staged, list(dict.fromkeys(stashes))

    def restore(self, staged: Sequence[Change], stashes: Sequence[Stash], packs: Path) -> None:
        """Raises `GitError`."""
        if not (staged or stashes):
            return
        repository = self._repository
        needed = {*(each.after.blob for each in staged if each.after), *(each.commit for each in stashes)}
        for pack in packs.glob("*.pack") if needed - repository.having(needed) else ():
            with pack.open("rb") as file:
                repository.git("unpack-objects", "-q", stdin=file)
        if missing := needed - repository.having(needed):
            raise GitError(f"git no longer has {min(missing)}")
        digits = len(repository.empty_tree())
        if entries := join(as_index_info(each.path, each.after, digits) for each in staged):
            repository.git("update-index", "-z", "--index-info", stdin=entries)
        for stash in reversed(stashes):
            update = ("update-ref", "--create-reflog", "-m", stash.message or "restored", "refs/stash")
            repository.git(*update, stash.commit, variables=committer())

    def _entries(self) -> dict[str, Version | None]:
        return dict(index_entries(self._repository.git("ls-files", "-z", "--stage")))


def dropped_by(past: Sequence[GitChanges]) -> list[Stash]:
    """Apart from those that were made along the way."""
    own = {stash for each in past for stash in each.stashed}
    return [stash for each in past for stash in each.dropped if stash not in own]


def index_entries(listing: bytes) -> Iterator[tuple[str, Version | None]]:
    for entry in split(listing):
        about, _, path = entry.partition("\t")
        yield path, Version.from_git(*about.split()[:2])
