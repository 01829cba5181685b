"""Snapshots of a tree, in a private store. The user's index, stash and refs are never written."""

import hashlib
import os
import shutil
import stat
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from depute.core.errors import GitError
from depute.core.globs import lineage
from depute.core.links import real_path
from depute.workspace.changes import coverage
from depute.workspace.changes.blobs import EMPTY_BLOBS, FILE, Blobs, Version, is_private
from depute.workspace.changes.ignored import Ignored
from depute.workspace.changes.record import Change, as_index_info, changes_in
from depute.workspace.changes.seeding import seed
from depute.workspace.changes.store import Store
from depute.workspace.git_folders import git_dirs
from depute.workspace.git_program import few_or_none, join, split
from depute.workspace.repository import Repository

MAX_FILE_BYTES = 256 * 1024 * 1024

_TRIES = 3
_FILES_FOR_A_PACK = 100
_PLACEHOLDER = Version(EMPTY_BLOBS[0], FILE)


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
        self._ignored = Ignored(root, environ)
        self._tree: tuple[bytes, str] = b"", ""

    def prepare(self) -> None:
        """Does the slow part of a project's first snapshot."""
        with self.store.held():
            self._seed()

    def take(self, also: Collection[str] = ()) -> Snapshot:
        """`also` are files to keep even if git ignores them."""
        with self.store.held():
            return self.take_while_held(also)

    def take_while_held(self, also: Collection[str] = ()) -> Snapshot:
        for _ in range(_TRIES - 1):
            with suppress(GitError):  # A file that changes while git reads it makes git give up.
                return self._try(also)
        self.store.mend()
        return self._try(also)

    def between(self, before: Snapshot, after: Snapshot) -> list[Change]:
        """A file that has only come into view is no change. One that has gone out of it is as deleted."""
        if before.tree == after.tree:
            return []
        changes = changes_in(self.store.git("diff-tree", "-r", "-z", "--no-renames", before.tree, after.tree))
        return [
            replace(each, private=each.path in (before if each.before else after).private)
            for each in changes
            if each.before or before.left_out.isdisjoint(lineage(each.path))
        ]

    def held_by_both(self, one: Snapshot, other: Snapshot, paths: set[str]) -> dict[str, Version | None]:
        """Of files that do not differ between them. Those that are out of view are left out."""
        hidden = (*one.left_out, *other.left_out, *(each[:-1] for each in self._avoided))
        seen = {each for each in paths if not os.path.isabs(each) and ".git" not in each.split("/")}
        seen = {each for each in seen if set(lineage(each)).isdisjoint(hidden)}
        listing = ("--literal-pathspecs", "ls-tree", "-r", "-z", other.tree, "--", *few_or_none(seen))
        entries = (each.split("\t", 1) for each in split(self.store.git(*listing) if seen else b""))
        held = {name: Version.from_git(*about.split()[::2]) for about, name in entries}
        return {each: held.get(each) for each in seen}

    def blobs_of(self, snapshot: Snapshot) -> set[str]:
        return {
            each.split(maxsplit=3)[2] for each in split(self.store.git("ls-tree", "-r", "-z", snapshot.tree))
        }

    def vanished(self, before: Snapshot, after: Snapshot) -> tuple[str, ...]:
        """What was left out, is gone, and may have been someone's work."""
        gone = (each for each in before.left_out - after.left_out if not os.path.lexists(self.root / each))
        return tuple(sorted(each for each in gone if not coverage.is_replaceable(self.root, each)))

    def appeared(self, before: Snapshot, after: Snapshot) -> tuple[str, ...]:
        """What is new, is ignored and left out, and may be someone's work."""
        new = (
            each
            for each in after.left_out.difference(after.too_large)
            if before.left_out.isdisjoint(lineage(each))
        )
        return tuple(sorted(each for each in new if not coverage.is_replaceable(self.root, each)))

    def export(self, changes: Iterable[Change], blobs: Blobs) -> None:
        versions = (version for each in changes for version in (each.before, each.after))
        self.store.export({version.blob for version in versions if version}, blobs)

    def _seed(self) -> None:
        if git_dirs(self.root) and not (self.store.folder / "index").exists():
            private = seed(self.store, Repository(self.root, self._environ), MAX_FILE_BYTES)
            self.store.revise("private", (), private)

    def _try(self, also: Collection[str]) -> Snapshot:
        try:
            return self._take(also)
        except BaseException:
            self._ignored.forget()
            raise

    def _take(self, also: Collection[str]) -> Snapshot:
        store = self.store
        self._write_ignore_rules(git_dirs(self.root))
        self._seed()
        found = self._survey()
        wanted, left_out = self._among_ignored(found.ignored)
        files = self._measure({*found.changed, *wanted, *also})
        grown = [
            name for name in found.changed if name in files and files[name].st_size > coverage.MAX_FILE_BYTES
        ]
        outgrown = self._ignored.among(grown).difference(also, wanted)
        too_large = {name for name, each in files.items() if each.st_size > MAX_FILE_BYTES} - outgrown
        unreadable = {name for name, each in files.items() if not self._is_readable(name, each)}
        refused = outgrown | too_large | unreadable
        added = sorted(files.keys() - refused)
        self._check_room(sum(files[name].st_size for name in added))
        # git's modes do not say it, and a restored `.env` must not be open to others.
        private = store.revise(
            "private", files, (name for name, each in files.items() if is_private(each.st_mode))
        )
        store.set_entries(as_index_info(name, None) for name in (*found.gone, *refused))
        if added:
            as_a_pack = ("-c", "core.bigFileThreshold=1") if len(added) > _FILES_FOR_A_PACK else ()
            update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            store.git(*as_a_pack, *update, stdin=join(added))
        tree = self._commit(is_changed=bool(added or found.gone or found.is_uncommitted or refused))
        return Snapshot(
            tree, frozenset(left_out.difference(added) | refused), tuple(sorted(too_large)), private
        )

    def _among_ignored(self, ignored: Sequence[str]) -> tuple[set[str], set[str]]:
        """The files to keep, and the files and folders to leave."""

        def is_clone(name: str) -> bool:
            return os.path.lexists(f"{self.root}/{name}/.git") and not coverage.is_replaceable(
                self.root, name
            )

        # Once the index has some of a clone's files, git lists the rest one by one, so it must be remembered.
        clones = set(filter(is_clone, self.store.revise("clones", (), ())))
        outside = [
            each for each in ignored if not clones or clones.isdisjoint(lineage(each.removesuffix("/")))
        ]
        small, left_out = coverage.worth_keeping(self.root, outside)
        clones.update(filter(is_clone, left_out))
        self.store.revise("clones", (), clones)
        wanted = {*small, *self._ignored.tracked_in(left_out), *self._ignored.uncommitted_in(clones)}
        return wanted, left_out | clones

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
            if (
                state == "T"
                and os.path.isdir(f"{self.root}/{name}/.git")
                and not os.path.islink(self.root / name)
            ):
                name += "/"  # A repository has taken the place of a file.
            by_state = {"!": found.ignored, "D": found.gone}
            by_state.get(state, found.repositories if name.endswith("/") else found.changed).append(name)
        if not found.repositories:
            return found
        # git looks inside another repository only once the index has something there.
        self.store.set_entries(as_index_info(f"{each}.depute", _PLACEHOLDER) for each in found.repositories)
        return self._survey()

    def _measure(self, names: Iterable[str]) -> dict[str, os.stat_result]:
        files, is_plain = {}, cache(lambda folder: real_path(self.root / folder) == self.root / folder)
        for name in (each for each in names if is_plain(each.rpartition("/")[0])):
            with suppress(OSError):
                status = os.lstat(f"{self.root}/{name}")
                if stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFLNK):
                    files[name] = status
        return files

    def _is_readable(self, name: str, status: os.stat_result) -> bool:
        return stat.S_ISLNK(status.st_mode) or os.access(f"{self.root}/{name}", os.R_OK)

    def _check_room(self, size: int) -> None:
        if size > MAX_FILE_BYTES and size * 2 > shutil.disk_usage(self.store.folder).free:
            raise GitError(
                f"{self.store.folder} has no room for {size / 1e9:.1f} GB that git does not ignore"
            )

    def _write_ignore_rules(self, folders: tuple[Path, ...]) -> None:
        rules = "".join(
            [*(f"\n{name}/" for name in coverage.CACHE_FOLDERS), *(f"\n/{each}" for each in self._avoided)]
        )
        users = [each for folder in folders[-1:] if (each := folder / "info/exclude").is_file()]
        (self.store.folder / "info/exclude").write_bytes(
            b"".join([*map(Path.read_bytes, users), os.fsencode(rules)])
        )
