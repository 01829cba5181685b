"""The layer that takes a read-only agent's writes, and what stays in it from one command to the next.

Ignored build products stay. Anything else would make the shell disagree with the file tools, or hide
the user's later edits and commits, so it is dropped.
"""

import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from depute.core.globs import lineage
from depute.workspace.changes.coverage import is_replaceable
from depute.workspace.git import Git
from depute.workspace.sandbox.folders import remove_tree

# The rest of a git folder changes when git merely looks, or only along with one of these.
_NOTABLE_IN_GIT = frozenset({"HEAD", "config", "hooks", "packed-refs", "refs", "reftable"})


class ScratchLayer:
    def __init__(self, lower: Path, folder: Path, environ: Mapping[str, str]) -> None:
        self.lower = lower
        self.upper = folder / "upper"
        self.work = folder / "work"
        self._git = Git(lower, environ)
        self._is_git_folder = os.path.isfile(lower / "HEAD") and os.path.isdir(lower / "objects")
        self._lasting: set[str] = set()
        self.upper.mkdir()
        self.work.mkdir()
        self._restore_mode("")

    def sweep(self, *, is_a_writers: bool = False) -> list[Path]:
        """Drops what must not last, and returns the real paths of what the agent should hear of."""
        self._restore_mode("")
        folders, leaves = self._walk()
        in_git = {name for name in (*folders, *leaves) if self._within_git(name) is not None}
        new_folders = {name for name in folders if not os.path.lexists(self.lower / name)} - in_git
        leaves += [name for name in new_folders if not os.listdir(self.upper / name)]
        if not in_git.issuperset(leaves):
            products = self._build_products({*folders, *leaves} - in_git, new_folders)
            # A writer would take its change to `.env` for a real one.
            self._lasting |= {name for name in products if not (is_a_writers and self._is_the_users(name))}
        dropped = [name for name in leaves if not self._lasts(name)]
        for name in dropped:
            remove_tree(self.upper / name)
        for name in reversed(folders):
            if not self._lasts(name):
                with suppress(OSError):  # It holds something that lasts.
                    (self.upper / name).rmdir()
        return [self.lower / name for name in dropped if name not in in_git or self._is_notable(name)]

    def _walk(self) -> tuple[list[str], list[str]]:
        """The layer's folders, parents first, and its files, deletions and replaced folders."""
        folders = [""]
        leaves: list[str] = []
        for folder in folders:
            for name, is_folder in self._entries(folder):
                (folders if is_folder and self._can_enter(name) else leaves).append(name)
        return folders[1:], leaves

    def _entries(self, folder: str) -> Iterator[tuple[str, bool]]:
        with os.scandir(self.upper / folder) as entries:
            for entry in entries:
                name = os.path.join(folder, entry.name)
                if name not in self._lasting:
                    yield name, entry.is_dir(follow_symlinks=False)

    def _can_enter(self, name: str) -> bool:
        """False for a folder that took the place of something real, or lies too deep to name."""
        try:
            self._restore_mode(name)
            if not os.path.lexists(self.lower / name):
                return len(os.fsencode(name)) < 2048
            marks = os.listxattr(self.upper / name)
        except OSError:
            return False
        return "user.overlay.opaque" not in marks and _is_folder(self.lower / name)

    def _restore_mode(self, name: str) -> None:
        """A folder in the layer lends its mode to the real one, and a command may have locked it."""
        real = self.lower / name
        mode = (real if _is_folder(real) else self.upper / name).stat().st_mode
        (self.upper / name).chmod(stat.S_IMODE(mode) | stat.S_IRWXU)

    def _build_products(self, names: set[str], new_folders: set[str]) -> set[str]:
        """The outermost names that git ignores and that hold nothing tracked."""
        # git learns that a name is a folder's from the disk, or else from a final slash.
        asked = [f"{name}/" if name in new_folders else name for name in names]
        ignored = {name.removesuffix("/") for name in self._git.ignored(asked)}
        ignored.update(filter(self._ignores_itself, new_folders))
        if real := [name for name in _outermost(ignored) if os.path.lexists(self.lower / name)]:
            tracked = self._git.tracked(real)
            if tracked is None:
                return set()
            ignored.difference_update(each for name in tracked for each in lineage(name))
        return _outermost(ignored)

    def _is_the_users(self, name: str) -> bool:
        return os.path.lexists(self.lower / name) and not is_replaceable(self.lower, name)

    def _ignores_itself(self, folder: str) -> bool:
        """As caches and virtual environments do, in a file that git outside the layer cannot see."""
        rules = self.upper / folder / ".gitignore"
        with suppress(OSError):
            if stat.S_ISREG(rules.lstat().st_mode):
                with rules.open("rb") as file:
                    return b"*" in file.read(4096).splitlines()
        return False

    def _lasts(self, name: str) -> bool:
        return not self._lasting.isdisjoint(lineage(name))

    def _within_git(self, name: str) -> tuple[str, ...] | None:
        """The parts of a name after its git folder, or None when it is in none."""
        parts = tuple(name.split("/"))
        if self._is_git_folder:
            return parts
        return parts[parts.index(".git") + 1 :] if ".git" in parts else None

    def _is_notable(self, name: str) -> bool:
        parts = self._within_git(name)
        if parts and parts[0] in ("modules", "worktrees"):
            parts = parts[2:]
        return not parts or parts[0] in _NOTABLE_IN_GIT


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _outermost(names: set[str]) -> set[str]:
    return {name for name in names if names.isdisjoint(lineage(os.path.dirname(name)))}
