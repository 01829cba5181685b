"""The work trees that an index names. A plain `git status` runs git in each, under its own configuration."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from depute.core.links import real_path
from depute.workspace.git import Git
from depute.workspace.git_folders import followed_by_git

# A split index keeps entries in a second file, and a configuration can move the work tree.
_DECIDING = ("index", "sharedindex.", "config", "commondir")

Stamp = frozenset[tuple[str, int, int, int]]

_last_seen: dict[Path, tuple[Stamp, list[Path]]] = {}


def submodules_of(trees: Sequence[Path], projects: Sequence[Path], environ: Mapping[str, str]) -> list[Path]:
    """The other work trees in the projects that gitlinks lead to, at any depth. Blocks."""
    found = list(trees)
    seen = set(found)
    for tree in found:
        filled = (each for each in _gitlinks(tree, environ) if os.path.lexists(each / ".git"))
        for inner in map(real_path, filled):
            if inner not in seen and any(map(inner.is_relative_to, projects)):
                seen.add(inner)
                found.append(inner)
    return found[len(trees) :]


def _gitlinks(tree: Path, environ: Mapping[str, str]) -> list[Path]:
    if not os.path.lexists(tree / ".git"):
        return []
    folder = followed_by_git(tree / ".git")
    if not os.path.isfile(folder / "index"):
        return []
    stamp = _stamp(folder)
    last_stamp, links = _last_seen.get(tree, (None, []))
    if (stamp is None or stamp != last_stamp) and (listed := Git(tree, environ).gitlinks()) is not None:
        links = listed
        _last_seen[tree] = (stamp or frozenset(), links)
    return links


def _stamp(folder: Path) -> Stamp | None:
    """No command can set a change time back. None when the files cannot be listed."""
    try:
        with os.scandir(folder) as entries:
            files = {each.path: each.stat() for each in entries if each.name.startswith(_DECIDING)}
    except OSError:
        return None
    return frozenset((path, each.st_ino, each.st_size, each.st_ctime_ns) for path, each in files.items())
