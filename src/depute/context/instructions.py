"""Files of instructions, with their imports."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec import Struct

from depute.context.front import read_rule
from depute.core.errors import UsageError
from depute.core.places import Places
from depute.core.text import FENCED_CODE, read_user_file

MAX_IMPORT_HOPS = 4

_CODE_OR_COMMENT = re.compile(
    rf"({FENCED_CODE}|`[^`\n]*`)|^[ \t]*<!--.*?(?:-->[ \t]*\n?|(?P<unclosed>\Z))", re.S | re.M
)
_IMPORT = re.compile(r"(?<!\S)@((?:[\w~./-]|\\ )*[\w/])")


class Source(Struct, frozen=True):
    path: Path
    fence: Path | None = None
    """For an untrusted project's file: its links and imports must stay in here."""
    is_rule: bool = False

    def leads_outside(self, real: Path) -> bool:
        fence = self.fence
        return bool(fence and (not real.is_relative_to(fence) or ".git" in real.relative_to(fence).parts))


class Instructions:
    def __init__(self, sources: Iterable[Source], places: Places, is_denied: Callable[[Path], bool]) -> None:
        """Blocks. Raises `UsageError` for a file that cannot be read, unless it is only imported."""
        self.files: dict[Path, str] = {}
        self.left_out: list[str] = []
        self._places = places
        self._is_denied = is_denied
        for source in sources:
            self._add(source.path, source)

    def sections(self) -> dict[Path, str]:
        show = self._places.show
        return {
            path: f"# Instructions from {show(path)}\n{text}" for path, text in self.files.items() if text
        }

    def _add(self, path: Path, source: Source, hops: int = 0) -> None:
        if not os.path.exists(real := self._places.real(path)) or real in self.files:
            return
        if source.leads_outside(real):
            why = "lies outside the files of an untrusted project"
            self.left_out.append(f"{path} {why}, so it is not in the prompt.")
            return
        if not os.path.isfile(real):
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
        text = read_rule(text, str(path)).body if source.is_rule and not hops else text
        self.files[real] = _CODE_OR_COMMENT.sub(_without_comment, text).strip()
        if hops < MAX_IMPORT_HOPS:
            for written in _IMPORT.findall(_CODE_OR_COMMENT.sub("", text)):
                name = written.replace("\\ ", " ")
                target = self._places.home / name[2:] if name.startswith("~/") else real.parent / name
                self._add(target, source, hops + 1)


def _without_comment(match: re.Match[str]) -> str:
    return match[0] if match[1] or match["unclosed"] is not None else ""
