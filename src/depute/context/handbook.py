"""Which files of instructions apply: from the start, and once an agent touches a file."""

import copy
import os
import re
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from depute.context.front import read_rule
from depute.context.instructions import Source
from depute.core.errors import UsageError
from depute.core.globs import expand_widely
from depute.core.links import real_path
from depute.core.places import Places
from depute.core.text import read_user_file
from depute.definitions.folders import OutsideError, markdown_files

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class _Page(Struct, frozen=True):
    source: Source
    base: Path | None = None
    paths: "GitIgnoreSpec | None" = None
    """For a rule that is only about some files, from `base`."""

    def is_about(self, file: Path) -> bool:
        if not (self.paths and self.base):
            return True
        return file.is_relative_to(self.base) and self.paths.match_file(file.relative_to(self.base))


class Handbook:
    """One for a run, which threads may share. It looks in each folder once. Its methods block."""

    def __init__(
        self, places: Places, sources: Collection[str], excluded: Sequence[str], *, trusted: bool
    ) -> None:
        self._places = places
        self._sources = sources
        self._excluded = [os.path.expanduser(pattern) for pattern in excluded]
        self._trusted = trusted
        self._lock = threading.RLock()
        self._in_folder: dict[Path, list[_Page]] = {}
        self._general: tuple[list[_Page], list[_Page]] | None = None
        self._worked_in = places.root

    def for_copy(self, root: Path) -> "Handbook":
        """A file under `root` gets the instructions of its namesake in the project, not those beside it."""
        moved = copy.copy(self)
        moved._worked_in = root
        return moved

    def from_the_start(self, *, only_managed: bool) -> list[Source]:
        """Raises `UsageError`."""
        managed, others = self._general_pages()
        return [page.source for page in (managed if only_managed else managed + others) if not page.paths]

    def about(self, file: Path) -> list[Source]:
        """Raises `UsageError`."""
        root, cwd = self._places.root, self._places.cwd
        if file.is_relative_to(self._worked_in):
            file = root / file.relative_to(self._worked_in)
        pages = [page for pages in self._general_pages() for page in pages if page.paths]
        for folder in reversed(file.parents):
            is_elsewhere = folder.is_relative_to(root) and not cwd.is_relative_to(folder)
            if is_elsewhere and ".claude" not in folder.relative_to(root).parts:
                pages += self._pages_in(folder) or self._agents_md([folder])
        return [page.source for page in pages if page.is_about(file)]

    def may_have_more_on(self, file: Path) -> bool:
        """Does not block, so that most calls need no thread to learn that there is nothing."""
        if self._general is None or any(page.paths for pages in self._general for page in pages):
            return True
        return bool(self._sources) and file.parent != self._places.cwd

    def _general_pages(self) -> tuple[list[_Page], list[_Page]]:
        places = self._places
        with self._lock:
            if self._general is None:
                managed = [_Page(Source(places.managed / "CLAUDE.md"))]
                managed += self._rules(places.managed / ".claude" / "rules", places.root, None)
                user = [_Page(Source(places.claude / "CLAUDE.md"))] * ("user" in self._sources)
                user += self._rules(places.claude / "rules", places.root, None) if user else ()
                project = [
                    page
                    for each in (*reversed(places.cwd.parents), places.cwd)
                    for page in self._pages_in(each)
                ]
                if all(page.source.is_rule for page in project):
                    project[:0] = self._agents_md(reversed(places.project_dirs))
                self._general = managed, self._wanted(user) + project
            return self._general

    def _pages_in(self, folder: Path) -> list[_Page]:
        with self._lock:
            if folder not in self._in_folder:
                fence = self._fence(folder)
                is_users = real_path(folder / ".claude") == self._places.claude
                names = ["CLAUDE.md", *[".claude/CLAUDE.md"] * (not is_users)] * ("project" in self._sources)
                names += ["CLAUDE.local.md"] * ("local" in self._sources)
                pages = [
                    _Page(Source(folder / name, fence)) for name in names if os.path.isfile(folder / name)
                ]
                if "project" in self._sources and not is_users:
                    pages += self._rules(folder / ".claude" / "rules", folder, fence)
                self._in_folder[folder] = self._wanted(pages)
            return self._in_folder[folder]

    def _agents_md(self, folders: Iterable[Path]) -> list[_Page]:
        found = (
            each for each in folders if "project" in self._sources and os.path.isfile(each / "AGENTS.md")
        )
        return self._wanted(_Page(Source(folder / "AGENTS.md", self._fence(folder))) for folder in found)

    def _fence(self, folder: Path) -> Path | None:
        return None if self._trusted else self._places.project_of(folder)

    def _wanted(self, pages: Iterable[_Page]) -> list[_Page]:
        return [
            page
            for page in pages
            if not any(fnmatchcase(str(page.source.path), pattern) for pattern in self._excluded)
        ]

    def _rules(self, folder: Path, base: Path, fence: Path | None) -> Iterator[_Page]:
        for found in markdown_files(str(folder), within=fence):
            if isinstance(found, OutsideError):
                yield _Page(Source(Path(found.filename), fence))  # `Instructions` leaves it out, and says so.
            elif isinstance(found, OSError):
                raise UsageError(f"{found.filename}: cannot be read: {found.strerror}.")
            elif os.path.isfile(found):
                paths = read_rule(read_user_file(Path(found)), found).get("paths")
                yield _Page(Source(Path(found), fence, is_rule=True), base, _patterns(paths, found))


def _patterns(written: Any, source: str) -> "GitIgnoreSpec | None":
    if not written:
        return None
    from pathspec import GitIgnoreSpec

    try:
        # A list with a bare `**/*.ts` is not valid YAML, and comes as it was typed.
        if not isinstance(written, list):
            written = re.findall(r"(?:\{[^{}]*\}|[^,\n])+", re.sub(r"(?s)\A\[(.*)\]\Z", r"\1", written))
        cleaned = (re.sub(r"^\./", "/", re.sub(r"^\s*- ", "", item).strip(" \"'")) for item in written)
        lines = [each for item in cleaned for each in expand_widely(item)]
        return GitIgnoreSpec.from_lines(lines)
    except (TypeError, ValueError, re.error):
        raise UsageError(f"{source}: `paths` must be a list of patterns, such as src/**/*.py.") from None
