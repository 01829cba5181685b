"""Grep and Glob."""

import re
from collections.abc import Iterable
from typing import Literal

from msgspec import field
from msgspec.structs import replace

from depute.core.text import byte_size
from depute.core.tools import NO_FILES, NO_MATCHES, Action, Allowance, Output, Reads
from depute.core.workspace import Hit, Search, Workspace
from depute.tools.files import ROOM_FOR_NOTES
from depute.tools.parameters import Argument, BuiltIn, Natural, NonEmpty

GLOB_LIMIT = 100

_TYPE_NAMES = {
    "python": "py",
    "javascript": "js",
    "typescript": "ts",
    "tsx": "ts",
    "jsx": "js",
    "rs": "rust",
    "golang": "go",
    "bash": "sh",
    "yml": "yaml",
}
_UNFINISHED = "[The search was too large to finish. Narrow it.]"
# As a glob, any of these would also pull in the folders that git ignores.
_EVERYTHING = ("*", "**", "**/*")


class Grep(BuiltIn):
    """Search file contents with a regular expression, skipping what git ignores. Lists the matching files;
    `output_mode` "content" gives `path:line:text`."""

    tolerated = ("context",)

    pattern: Argument
    path: Argument = "."
    glob: Argument = ""
    type: Argument = ""
    output_mode: Literal["content", "files_with_matches", "count"] = "files_with_matches"
    after: Natural = field(default=0, name="-A")
    before: Natural = field(default=0, name="-B")
    around: Natural = field(default=0, name="-C")
    context: Natural = 0
    numbered: bool = field(default=True, name="-n")
    ignore_case: bool = field(default=False, name="-i")
    only_matching: bool = field(default=False, name="-o")
    head_limit: Natural = 250
    offset: Natural = 0
    multiline: bool = False

    def action(self, workspace: Workspace) -> Action:
        globs = re.findall(r"(?:\{[^}]*\}|[^\s,])+", self.glob)
        search = Search(
            mode=self.output_mode,
            path=self.path or ".",
            pattern=self.pattern,
            globs=tuple(glob.removeprefix("./") for glob in globs if glob not in _EVERYTHING),
            file_type=_TYPE_NAMES.get(self.type.lower(), self.type.lower()) or None,
            before=self.before or self.around or self.context,
            after=self.after or self.around or self.context,
            ignore_case=self.ignore_case,
            only_matching=self.only_matching and self.output_mode == "content",
            multiline=self.multiline,
        )

        async def run(allowance: Allowance) -> Output:
            hits = await workspace.search(search)
            wanted = hits.found[self.offset :][: self.head_limit or None]
            lines = _fitting(map(self._line, wanted), allowance.output_limit)
            if left := max(0, len(hits.found) - self.offset - len(lines)):
                lines.append(
                    f"[{left} more. Narrow the search, or go on at offset {self.offset + len(lines)}.]"
                )
            return Output("\n".join(lines if hits.complete else [*lines, _UNFINISHED]) or NO_MATCHES)

        where = "" if search.path == "." else f" in {search.path}"
        return Action(Reads(search.path), self.pattern + where, run)

    def _line(self, hit: Hit) -> str:
        if self.output_mode != "content":
            return f"{hit.path}:{hit.number}" if self.output_mode == "count" else hit.path
        fields = (hit.path, str(hit.number), hit.text) if self.numbered else (hit.path, hit.text)
        return ("-" if hit.is_context else ":").join(fields)


class Glob(BuiltIn):
    """Find files by a pattern such as `src/**/*.py`, the newest first."""

    pattern: NonEmpty
    path: Argument = "."

    def action(self, workspace: Workspace) -> Action:
        folder, glob = _split_off_folder(self.path or ".", self.pattern)
        search = Search(mode="files", path=folder, globs=() if glob in _EVERYTHING else (glob,))

        async def run(allowance: Allowance) -> Output:
            hits = await workspace.search(search)
            if not hits.found:
                hits = await workspace.search(replace(search, include_ignored=True))
            lines = _fitting((hit.path for hit in hits.found[:GLOB_LIMIT]), allowance.output_limit)
            if left := len(hits.found) - len(lines):
                lines.append(f"[{left} more. Narrow the pattern.]")
            return Output("\n".join(lines if hits.complete else [*lines, _UNFINISHED]) or NO_FILES)

        return Action(Reads(folder), self.pattern, run)


def _split_off_folder(folder: str, pattern: str) -> tuple[str, str]:
    """A pattern can name a folder outside `folder`, and the gate must see that one."""
    fixed = re.match(r"(?=/|~/|\.\.?/)([^*?\[{]*/)(.+)", pattern)
    if not fixed:
        return folder, pattern
    start = fixed[1] if pattern[0] in "/~" else f"{folder}/{fixed[1]}"
    return start, fixed[2] if fixed[2].startswith("**") else f"/{fixed[2]}"


def _fitting(lines: Iterable[str], limit: int) -> list[str]:
    kept: list[str] = []
    room = limit - ROOM_FOR_NOTES
    for line in lines:
        room -= byte_size(line) + 1
        if room < 0 and kept:
            break
        kept.append(line)
    return kept
