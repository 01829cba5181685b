"""The `CLAUDE.md` set: what the user and the project tell every agent."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from depute.core.errors import UsageError
from depute.core.places import Places
from depute.core.text import FENCED_CODE, read_user_file

MAX_IMPORT_HOPS = 4

_CODE_OR_COMMENT = re.compile(rf"({FENCED_CODE}|`[^`\n]*`)|^[ \t]*<!--.*?(?:-->[ \t]*\n?|\Z)", re.S | re.M)
_IMPORT = re.compile(r"(?<!\S)@((?:[\w~./-]|\\ )*[\w/])")


class Instructions:
    def __init__(self, places: Places, is_denied: Callable[[Path], bool], sources: Collection[str]) -> None:
        """An organisation's file counts whatever `sources` leaves out."""
        self.files: dict[Path, str] = {}
        self.left_out: list[str] = []
        self._places = places
        self._is_denied = is_denied
        self._add(places.managed / "CLAUDE.md", within=None)
        if "user" in sources:
            self._add(places.claude / "CLAUDE.md", within=None)
        for path in self._project_files():
            if ("local" if path.name == "CLAUDE.local.md" else "project") in sources:
                self._add(path, within=places.root if path.is_relative_to(places.root) else path.parent)

    def _project_files(self) -> Iterator[Path]:
        folders = [*reversed(self._places.cwd.parents), self._places.cwd]
        found = [
            path
            for folder in folders
            for name in ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
            if os.path.isfile(path := folder / name) and path.resolve() not in self.files
        ]
        return iter(found or [folder / "AGENTS.md" for folder in reversed(self._places.project_dirs)])

    def _add(self, path: Path, within: Path | None, hops: int = 0) -> None:
        """`within` keeps a project's links and imports from bringing outside files into a prompt."""
        if not os.path.isfile(path) or (real := path.resolve()) in self.files:
            return
        if within and (not real.is_relative_to(within) or ".git" in real.relative_to(within).parts):
            self.left_out.append(f"{path} lies outside the project's files, so it is not in the prompt.")
            return
        if self._is_denied(path) or self._is_denied(real):
            self.left_out.append(f"{path} is denied by a Read rule, so it is not in the prompt.")
            return
        try:
            text = read_user_file(real)
        except UsageError as error:
            if not hops:
                raise
            self.left_out.append(str(error))
            return
        self.files[real] = _CODE_OR_COMMENT.sub(lambda match: match[1] or "", text).strip()
        if hops < MAX_IMPORT_HOPS:
            for written in _IMPORT.findall(_CODE_OR_COMMENT.sub("", text)):
                name = written.replace("\\ ", " ")
                target = self._places.home / name[2:] if name.startswith("~/") else real.parent / name
                self._add(target, within, hops + 1)
