"""Snapshots of a tree, in a private store. The user's index, stash and refs are never written."""

import hashlib
import os
import shutil
import stat
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from depute.core.errors import GitError
from depute.core.globs import lineage
from depute.core.replacing import replace_file
from depute.workspace.changes import coverage
from depute.workspace.changes.blobs import FILE, Blobs, Version, is_private
from depute.workspace.changes.record import Change, as_index_info, changes_in
from depute.workspace.changes.seeding import seed
from depute.workspace.changes.store import Store
from depute.workspace.git_folders import git_dirs, stamp_of
from depute.workspace.git_program import join, split
from depute.workspace.repository import Repository

MAX_FILE_BYTES = 256 * 1024 * 1024

_TRIES = 3
_FILES_FOR_A_PACK = 100
_PLACEHOLDER = Version(hashlib.sha1(b"blob 0\0", usedforsecurity=False).hexdigest(), FILE)


class Snapshot(Struct, frozen=True):
    tree: str
    left_out: frozenset[str]
    """Files and folders that are there, but not in `tree`."""
    too_large: tuple[str, ...]
    """Those of them that git does not ignore."""
    private: frozenset[str]


class _Survey(Struct):
    """How the disk differs from the store's index."""

    changed: list[str] = []
    gone: list[str] = []
    ignored: list[str] = []
    repositories: list[str] = []
    is_uncommitted: bool = False


def store_for(root: Path, state: Path) -> Path:
    """All runs in a project share one, so that only the first has to read every file."""
    return state / "snapshots" / hashlib.sha256(os.fsencode(root)).hexdigest()[:16]


class Snapshots:
    """Every method raises `GitError` or `OSError`."""

    def __init__(self, root: Path, folder: Path, environ: Mapping[str, str], avoided: Sequence[Path]) -> None:
        self.root = root
        self.store = Store(folder, root, environ)
        self._environ = environ
        inside = (str(each.relative_to(root)) for each in avoided if root in each.parents)
        self._avoided = tuple(f"{each}/" for each in (*inside, ".claude/worktrees"))
        self._tracked: tuple[object, list[str]] = None, []
        self._tree: tuple[bytes, str] = b"", ""

    def take(self, also: Iterable[str] = ()) -> Snapshot:
        """`also` are files to keep even if git ignores them."""
        with self.store.held():
            return self.take_while_held(also)

    def take_while_held(self, also: Iterable[str] = ()) -> Snapshot:
        for _ in range(_TRIES - 1):
            with suppress(GitError):  # A file that changes while git reads it makes git give up.
                return self._take(list(also))
        return self._take(list(also))

    def between(self, before: Snapshot, after: Snapshot) -> list[Change]:
        """A file that has only come into view, or gone out of it, is no change."""
        if before.tree == after.tree:
            return []
        changes = changes_in(self.store.git("diff-tree", "-r", "-z", "--no-renames", before.tree, after.tree))
        return [
            replace(each, private=each.path in (before if each.before else after).private)
            for each in changes
            if (each.before or before.left_out.isdisjoint(lineage(each.path)))
            and (each.after or each.path not in after.left_out)
        ]

    def export(self, changes: Iterable[Change], blobs: Blobs) -> None:
        versions = (version for each in changes for version in (each.before, each.after))
        self.store.export({version.blob for version in versions if version}, blobs)

    def _take(self, also: list[str]) -> Snapshot:
        folders = git_dirs(self.root)
        self._write_ignore_rules(folders)
        if folders and not (self.store.folder / "index").exists():
            self._note_private(seed(self.store, Repository(self.root, self._environ), MAX_FILE_BYTES))
        found = self._survey()
        small, left_out = coverage.worth_keeping(self.root, found.ignored)
        sizes, modes = self._measure({*found.changed, *small, *also, *self._tracked_in(left_out, folders)})
        too_large = sorted(name for name, size in sizes.items() if size > MAX_FILE_BYTES)
        unreadable = [name for name in modes if stat.S_ISREG(modes[name]) and not self._is_readable(name)]
        refused = {*too_large, *unreadable}
        added = sorted(sizes.keys() - refused)
        self._check_room(sum(map(sizes.__getitem__, added)))
        private = self._note_private(modes)
        self.store.set_entries(as_index_info(name, None) for name in (*found.gone, *refused))
        if added:
            as_a_pack = ("-c", "core.bigFileThreshold=1") if len(added) > _FILES_FOR_A_PACK else ()
            update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            self.store.git(*as_a_pack, *update, stdin=join(added))
        tree = self._commit(is_changed=bool(added or found.gone or found.is_uncommitted or refused))
        return Snapshot(tree, frozenset(left_out.difference(added) | refused), tuple(too_large), private)

    def _commit(self, *, is_changed: bool) -> str:
        head = self.store.folder / "HEAD"
        if is_changed or head.read_bytes() != self._tree[0]:
            tree = self.store.commit()
            self._tree = head.read_bytes(), tree
        return self._tree[1]

    def _survey(self) -> _Survey:
        status = ("status", "--porcelain", "-z", "-uall", "--ignored=matching", "--no-renames")
        found = _Survey()
        # With optional locks git notes what it has compared, and need not read those files again.
        for line in split(self.store.git(*status, variables={"GIT_OPTIONAL_LOCKS": "1"})):
            staged, state, name = line[0], line[1], line[3:]
            found.is_uncommitted |= staged not in " ?!"
            if name.startswith(self._avoided) or state == " ":
                continue
            by_state = {"!": found.ignored, "D": found.gone}
            by_state.get(state, found.repositories if name.endswith("/") else found.changed).append(name)
        if not found.repositories:
            return found
        # git looks inside another repository only once the index has something there.
        self.store.set_entries(as_index_info(f"{each}.depute", _PLACEHOLDER) for each in found.repositories)
        return self._survey()

    def _measure(self, names: Iterable[str]) -> tuple[dict[str, int], dict[str, int]]:
        sizes, modes = {}, {}
        for name in names:
            with suppress(OSError):
                status = os.lstat(f"{self.root}/{name}")
                if stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFLNK):
                    sizes[name], modes[name] = status.st_size, status.st_mode
        return sizes, modes

    def _is_readable(self, name: str) -> bool:
        return os.access(f"{self.root}/{name}", os.R_OK)

    def _check_room(self, size: int) -> None:
        if size > MAX_FILE_BYTES and size * 2 > shutil.disk_usage(self.store.folder).free:
            raise GitError(
                f"{self.store.folder} has no room for {size / 1e9:.1f} GB that git does not ignore"
            )

    def _tracked_in(self, left_out: Collection[str], folders: tuple[Path, ...]) -> list[str]:
        """git tracks some files although a rule ignores them."""
        if not (left_out and folders):
            return []
        key = stamp_of(folders[0] / "index"), frozenset(left_out)
        if self._tracked[0] == key:
            return []  # They are in the store's index by now.
        names = split(Repository(self.root, self._environ).git("ls-files", "-z", "--recurse-submodules"))
        inside = {each for each in set(map(os.path.dirname, names)) if not key[1].isdisjoint(lineage(each))}
        self._tracked = key, [each for each in names if each in key[1] or each.rpartition("/")[0] in inside]
        return self._tracked[1]

    def _note_private(self, modes: Mapping[str, int]) -> frozenset[str]:
        """git's modes do not say it, and a restored `.env` must not be open to others."""
        path = self.store.folder / "private"
        known = frozenset(split(path.read_bytes()) if path.exists() else ())
        private = known.difference(modes).union(name for name, mode in modes.items() if is_private(mode))
        if private != known:
            replace_file(path, join(private), durable=False)
        return private

    def _write_ignore_rules(self, folders: tuple[Path, ...]) -> None:
        names = () if folders else (*coverage.DEPENDENCY_FOLDERS, *coverage.BUILD_FOLDERS)
        rules = "".join([*(f"\n{name}/" for name in names), *(f"\n/{each}" for each in self._avoided)])
        users = [each for folder in folders[-1:] if (each := folder / "info/exclude").is_file()]
        (self.store.folder / "info/exclude").write_bytes(
            b"".join([*map(Path.read_bytes, users), os.fsencode(rules)])
        )
