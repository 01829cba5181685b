"""Where a work tree keeps its repository, read from the disk without running git.

A folder that came from a stranger can point at any of the user's other repositories. So a pointer that
leaves the work tree counts only if the other end points back.
"""

import os
import re
from pathlib import Path

from depute.core.links import real_path

_MAX_POINTER_BYTES = 1024 * 1024


def find_root(cwd: Path) -> Path | None:
    """The top of the work tree that holds `cwd`."""
    folders = (cwd, *cwd.parents)
    return next((each for each in folders if os.path.lexists(followed_by_git(each / ".git") / "HEAD")), None)


def git_dirs(root: Path) -> tuple[Path, ...]:
    """The folder with the work tree's HEAD and index, then for a linked worktree the one with the objects."""
    root, own = real_path(root), followed_by_git(root / ".git")
    if not os.path.lexists(own / "HEAD") or not (own.is_relative_to(root) or _points_back(own, root)):
        return ()
    if not (shared := _follow(own / "commondir")):
        return (own,)
    is_above = own.is_relative_to(root) and not shared.is_relative_to(root)
    return (own, shared) if own.parent == shared / "worktrees" and not is_above else ()


def linked_worktrees(folder: Path) -> dict[Path, Path]:
    """The `.git` file that each entry in a git folder's `worktrees` names. It may be missing, or untrue."""
    entries = (each for each in folder.glob("worktrees/*") if real_path(each) == each)
    return {entry: pointer for entry in entries if (pointer := _follow(entry / "gitdir"))}


def is_self_contained(folders: tuple[Path, ...]) -> bool:
    """Whether git would find the history in these folders, and not through links to somewhere else."""
    stores = [folders[-1] / "objects", folders[-1] / "objects/pack"] if folders else []
    try:
        entries = [each for folder in (*folders, *stores) if folder.is_dir() for each in os.scandir(folder)]
        links = [each for each in entries if each.name not in ("hooks", "info", "lfs") and each.is_symlink()]
    except OSError:
        return False
    targets = [real_path(link.path) for link in links]
    return bool(folders) and all(any(map(target.is_relative_to, folders)) for target in targets)


def stamp_of(path: Path) -> object:
    """Differs once git has replaced the file, or added to it."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


def followed_by_git(entry: Path) -> Path:
    """Where a `.git` leads. Unlike `git_dirs`, git does not ask that the other end point back."""
    return _follow(entry, prefix="gitdir: ") or real_path(entry)


def _points_back(own: Path, root: Path) -> bool:
    """A linked worktree is named in `gitdir`, and a submodule in its configuration."""
    if back := _follow(own / "gitdir"):
        return back == root / ".git"
    named = re.findall(r'(?m)^\s*worktree\s*=\s*"?(.*?)"?\s*$', _text(own / "config") or "")
    return any(real_path(own / each) == root for each in named)


def _follow(pointer: Path, prefix: str = "") -> Path | None:
    if (text := _text(pointer)) is None:
        return None
    return real_path(pointer.parent / text.removeprefix(prefix))


def _text(path: Path) -> str | None:
    if not os.path.isfile(path):
        return None
    try:
        with path.open("rb") as file:
            return os.fsdecode(file.read(_MAX_POINTER_BYTES).rstrip(b"\r\n").partition(b"\0")[0])
    except OSError:
        return None
