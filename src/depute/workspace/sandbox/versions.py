"""Which of git's objects hold a version of a denied file."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from msgspec import Struct

from depute.workspace.changes.blobs import EMPTY_BLOBS
from depute.workspace.git import Git
from depute.workspace.git_folders import find_root, git_dirs

Pattern = tuple[Path, str]
Blobs = frozenset[str]


class Store(Struct, frozen=True):
    """A repository that holds denied files."""

    git: Git
    objects: Path
    blobs: Blobs | None
    """None when git cannot say which."""


def stores_with(
    denied: Sequence[Path], patterns: Sequence[Pattern], projects: Sequence[Path], environ: Mapping[str, str]
) -> Iterator[Store]:
    """Blocks."""
    for root in dict.fromkeys(filter(None, map(find_root, {*projects, *(each.parent for each in denied)}))):
        pathspecs = tuple(sorted(set(_pathspecs(root, denied, patterns))))
        for objects in (folder / "objects" for folder in git_dirs(root)[-1:] if pathspecs):
            git = Git(root, environ)
            if (blobs := _search_of(objects, pathspecs).blobs(git)) != frozenset():
                yield Store(git, objects, blobs)


class _Search:
    """Shared by all agents, since searching a history is slow. Only new commits are searched again."""

    def __init__(self, _: Path, pathspecs: tuple[str, ...]) -> None:
        self._pathspecs = pathspecs
        self._others = [f":(exclude,{each.removeprefix(':(')}" for each in pathspecs]
        self._lock = threading.Lock()
        self._tips: set[str] = set()
        self._is_whole = True
        self._denied: set[str] = set()
        self._shared: set[str] = set()

    def blobs(self, git: Git) -> Blobs | None:
        with self._lock:
            staged = git.staged(self._pathspecs)
            if staged is None:
                return None
            # Taken out of the index, a version is still among the objects, so none is forgotten.
            self._update(git, staged)
            if staged and not self._is_whole:
                return None
            # Content that an undenied path has held too is no secret, and git needs it for that path.
            blobs = frozenset(self._denied - self._shared)
            return blobs and blobs - (git.staged(self._others) or set())

    def _update(self, git: Git, staged: set[str]) -> None:
        tips = git.tips() - self._tips if self._is_whole else set()
        past = git.versions(self._pathspecs, tips, known=self._tips)
        self._is_whole &= past is not None
        found = {*staged, *(past or ())} - self._denied - {*EMPTY_BLOBS}
        self._denied |= found
        if self._is_whole and (sought := self._denied - self._shared):
            unsearched, known = (tips | self._tips, set()) if found else (tips, self._tips)
            twins = git.versions(self._others, unsearched, known=known, among=sought)
            self._shared |= twins or set()
        self._tips |= tips


_search_of = cache(_Search)


def _pathspecs(root: Path, denied: Iterable[Path], patterns: Iterable[Pattern]) -> Iterator[str]:
    yield from (f":(literal){path.relative_to(root)}" for path in denied if root in path.parents)
    for start, below in patterns:
        rest = below.strip("/")
        if start.is_relative_to(root):
            glob = "/".join(filter(None, (*start.relative_to(root).parts, rest)))
        else:
            glob = rest if root.is_relative_to(start) and rest.startswith("**/") else ""
        yield from (f":(glob,icase){glob}{end}" for end in ("", "/**") if glob)


def is_committed(
    denied: Sequence[Path], patterns: Sequence[Pattern], projects: Sequence[Path], environ: Mapping[str, str]
) -> bool:
    """Whether git may hold a version of a denied file. Blocks."""
    return any(stores_with(denied, patterns, projects, environ))
