"""Which ignored files a snapshot keeps: small ones such as `.env`, and not what tools download or build."""

import os
import stat
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

from depute.core.globs import lineage

MAX_FILE_BYTES = 5 * 1024 * 1024
MAX_FOLDER_BYTES = 50 * 1024 * 1024
MAX_FOLDER_FILES = 500
MAX_FILES = 5000

DEPENDENCY_FOLDERS = frozenset(
    {"node_modules", "bower_components", ".venv", "venv", "__pypackages__", ".pixi", "vendor", "Pods", "deps"}
)
CACHE_FOLDERS = frozenset(
    """
    .dart_tool .gradle .hypothesis .mypy_cache .next .nox .nuxt .parcel-cache .pytest_cache
    .ruff_cache .svelte-kit .terraform .tox .turbo .venv __pycache__ node_modules
    """.split()  # noqa: SIM905
)
"""These hold nobody's own work, whether or not git ignores them."""
_BUILD_FOLDERS = CACHE_FOLDERS.union(
    (".build", ".cache", "_build", "build", "coverage", "dist", "htmlcov", "obj", "out", "target")
)
_BUILT_FILES = (
    *(".a", ".class", ".coverage", ".d", ".DS_Store", ".dll", ".dylib", ".eslintcache", ".log", ".o", ".obj"),
    *(".pyc", ".pyo", ".so", ".swp", ".tsbuildinfo"),
)


def holds_dependencies(folder: Path) -> bool:
    if folder.name in DEPENDENCY_FOLDERS or folder.suffix == ".egg-info":
        return True
    return os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")


def worth_keeping(root: Path, ignored: Iterable[str]) -> tuple[list[str], set[str]]:
    """The files to keep, and the files and folders to leave. A folder in `ignored` ends with a slash."""
    is_generated = cache(lambda folder: _is_generated(root / folder))
    left: set[str] = set()
    groups: dict[str, list[str]] = {}
    for entry in ignored:
        name = entry.removesuffix("/")
        if any(map(is_generated, lineage(os.path.dirname(name)))):
            left.add(name)
        else:
            groups.setdefault(os.path.dirname(entry), []).extend(
                [name] if name == entry else _files_in(root, name, left)
            )
    kept: list[str] = []
    for folder in sorted(groups, key=lambda folder: (len(groups[folder]), folder)):
        small = _small_among(root, groups[folder])
        kept += small if len(kept) + len(small) <= MAX_FILES else ()
    return kept, left | {name for files in groups.values() for name in files}.difference(kept)


def is_replaceable(root: Path, name: str) -> bool:
    """Whether an ignored file or folder looks like something that a tool can make again."""
    return name.endswith(_BUILT_FILES) or any(_is_generated(root / each) for each in lineage(name))


def _is_generated(folder: Path) -> bool:
    return (
        folder.name in _BUILD_FOLDERS or os.path.exists(folder / "CACHEDIR.TAG") or holds_dependencies(folder)
    )


def _files_in(root: Path, top: str, left: set[str]) -> list[str]:
    """The nearest ones. The folders that it passes over are added to `left`."""
    files, folders = list[str](), [top]
    for folder in folders:
        room, entries = MAX_FOLDER_FILES - len(files) - len(folders), None
        if room > 0 and not (_is_generated(root / folder) or os.path.lexists(root / folder / ".git")):
            with suppress(OSError), os.scandir(root / folder) as found:
                entries = sorted(islice(found, room + 1), key=lambda entry: entry.name)
        if entries is None or len(entries) > room:
            left.add(folder)
            continue
        for entry in entries:
            (folders if entry.is_dir(follow_symlinks=False) else files).append(f"{folder}/{entry.name}")
    return files


def _small_among(root: Path, names: list[str]) -> list[str]:
    """Of one folder. Among very many, only dotfiles such as `.env` are likely to be a person's own."""
    names = [name for name in names if not name.endswith(_BUILT_FILES)]
    if len(names) > MAX_FOLDER_FILES:
        names = [name for name in names if os.path.basename(name).startswith(".")][:MAX_FOLDER_FILES]
    sizes = Counter[str]()
    for name in names:
        with suppress(OSError):
            status = os.lstat(root / name)
            if status.st_size <= MAX_FILE_BYTES and stat.S_IFMT(status.st_mode) in (
                stat.S_IFREG,
                stat.S_IFLNK,
            ):
                sizes[name] = status.st_size
    room, small = MAX_FOLDER_BYTES, []
    for name, size in reversed(sizes.most_common()):
        if (room := room - size) >= 0:
            small.append(name)
    return small
