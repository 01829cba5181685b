"""The files that globs name, as a shell would find them, less what git ignores."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from depute import UsageError
from depute.core.errors import GitError
from depute.core.globs import expand_braces
from depute.core.text import well_formed
from depute.workspace.git_folders import find_root
from depute.workspace.git_program import GitProgram, split

MOST_ITEMS = 100_000

_WILDCARD = re.compile(r"[*?\[]")


def matching(patterns: Iterable[str], cwd: Path) -> list[str]:
    """Each pattern's matches in order, and none twice. One that begins with `!` takes matches away.

    Blocks. Raises `UsageError` for a pattern that finds nothing.
    """
    finder = _Finder(cwd)
    found: dict[str, str] = {}
    unwanted: set[str] = set()
    for pattern in patterns:
        if pattern.startswith("!"):
            unwanted.update(os.path.normpath(cwd / name) for name in finder.find(pattern[1:]))
            continue
        if not (names := finder.find(pattern)):
            raise UsageError(f"No file matches {pattern!r}.{_hint(pattern, cwd)}")
        for name in names:
            found.setdefault(os.path.normpath(cwd / name), name)
    # A command would take a name that begins with a dash for an option.
    return [re.sub("^-", "./-", name) for path, name in found.items() if path not in unwanted]


def as_items(names: Sequence[str], lines: Sequence[str]) -> list[str]:
    """A sweep's items, with none twice. Raises `UsageError` for none, or too many."""
    if odd := next((name for name in names if well_formed(name) != name), None):
        raise UsageError(f"The name {odd!r} is not UTF-8. Rename it, or leave it out with --each '!PATTERN'.")
    if not (items := list(dict.fromkeys([*names, *lines]))):
        raise UsageError("There are no items: a pattern that begins with ! only takes matches away.")
    if len(items) > MOST_ITEMS:
        raise UsageError(f"There are {len(items):,} items, and a run takes {MOST_ITEMS:,}. Divide them.")
    return items


def _hint(pattern: str, cwd: Path) -> str:
    finder = _Finder(cwd)
    if not pattern.strip("/"):
        return ""
    if not finder.find(pattern) and finder.has_passed_over:
        return " What git ignores is left out, unless it is named in full or listed with --each-line."
    if finder.find(f"{pattern}/"):
        return f" For the folders themselves, write '{pattern}/'. For their files, '{pattern}/**'."
    if "/" not in pattern and finder.find(f"**/{pattern}"):
        return f" To look in folders too, write '**/{pattern}'."
    return ""


class _Finder:
    def __init__(self, cwd: Path) -> None:
        self.has_passed_over = False
        self._cwd = cwd
        self._ignored: dict[Path, set[str]] = {}

    def find(self, pattern: str) -> list[str]:
        """A pattern that ends in a slash finds folders, and any other finds files."""
        try:
            readings = [pattern] if os.path.lexists(self._cwd / pattern) else expand_braces(pattern)
            return sorted(
                {name for each in readings if each for name in self._expand(os.path.expanduser(each))}
            )
        except (ValueError, GitError) as error:
            raise UsageError(f"Cannot list {pattern!r}: {error}.") from None
        except OSError as error:
            raise UsageError(f"Cannot list {pattern!r}: {error.filename}: {error.strerror}.") from None

    def _expand(self, pattern: str) -> Iterator[str]:
        parts = [part for part in pattern.split("/") if part not in ("", ".")] or ["."]
        wants_folders = pattern.endswith("/")
        if parts[-1] == "**":
            parts.append("*")
        is_wanted = os.path.isdir if wants_folders else os.path.isfile
        names = self._walk("/" if pattern.startswith("/") else "", parts)
        return (name for name in names if is_wanted(os.path.join(self._cwd, name)))

    def _walk(self, folder: str, parts: Sequence[str]) -> Iterator[str]:
        if not parts:
            yield folder
            return
        part, rest = parts[0], parts[1:]
        named = os.path.join(folder, part)
        if not _WILDCARD.search(part) or ("*" not in part and os.path.lexists(self._cwd / named)):
            yield from self._walk(named, rest)
        elif part == "**":
            yield from self._walk(folder, rest)
            for entry in self._entries(folder, "*"):
                if entry.is_dir(follow_symlinks=False):
                    yield from self._walk(os.path.join(folder, entry.name), parts)
        else:
            for entry in self._entries(folder, part):
                yield from self._walk(os.path.join(folder, entry.name), rest)

    def _entries(self, folder: str, pattern: str) -> list[os.DirEntry[str]]:
        if not (real := Path(os.path.realpath(self._cwd / folder))).is_dir():
            return []
        with os.scandir(real) as listing:
            entries = [each for each in listing if each.name != ".git" and fnmatchcase(each.name, pattern)]
        ignored = self._ignored_around(real) if entries else ()
        kept = [each for each in entries if each.path not in ignored]
        self.has_passed_over |= len(kept) < len(entries)
        return kept

    def _ignored_around(self, folder: Path) -> set[str]:
        """An ignored folder stands for all that it holds, so a pattern that names it finds its files."""
        if not (root := find_root(folder)):
            return set()
        if root not in self._ignored:
            listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
            names = split(GitProgram(root, os.environ).run(f"--work-tree={root}", *listing).stdout)
            self._ignored[root] = {str(root / name) for name in names}
        return self._ignored[root]
