"""Some lines of a text file of any size."""

import io
import os

from depute.core.text import byte_size, encoding_of
from depute.core.workspace import Page, Portion

MAX_LINE_CHARS = 2000

_CHUNK = 1024 * 1024
_LONG_LINE_BYTES = 40


def read_page(file: io.BufferedReader, portion: Portion) -> Page:
    encoding = encoding_of(file.peek(4))
    skipped = _skip_towards(file, portion.first_line) if encoding.startswith("utf-8") else 0
    with io.TextIOWrapper(file, encoding, errors="replace", newline="\n") as text:
        return _page(text, skipped, portion.first_line, portion.max_lines, portion.max_bytes)


def _skip_towards(file: io.BufferedReader, line: int) -> int:
    """Passes whole chunks that end before `line`, and returns how many lines they held."""
    skipped = lines = 0
    while line > 1:
        chunk = file.read(_CHUNK)
        # `count` looks at each byte, and `replace` leaps from one line's end to the next.
        are_long = lines * _LONG_LINE_BYTES < _CHUNK
        lines = len(chunk) - len(chunk.replace(b"\n", b"")) if are_long else chunk.count(b"\n")
        if skipped + lines >= line - 1 or not file.peek(1):
            file.seek(-len(chunk), os.SEEK_CUR)
            break
        skipped += lines
    return skipped


def _page(text: io.TextIOWrapper, skipped: int, first_line: int, max_lines: int, max_bytes: int) -> Page:
    """Memory stays bounded however long the file or its lines."""
    while skipped < first_line - 1 and (piece := text.readline(_CHUNK)):
        skipped += piece.endswith("\n") or len(piece) < _CHUNK
    lines: list[str] = []
    line_limit = min(MAX_LINE_CHARS, max(80, max_bytes // 4))
    while (piece := text.readline(line_limit + 2)) and len(lines) < max_lines:
        line = piece.removesuffix("\n").removesuffix("\r")
        if len(line) > line_limit:
            line = f"{line[:line_limit]}[... the line goes on]"
            while piece and not piece.endswith("\n"):
                piece = text.readline(_CHUNK)
        max_bytes -= byte_size(line) + len(f"{first_line + len(lines)}\t\n")
        if max_bytes < 0 and lines:
            piece = line or "\n"
            break
        lines.append(line)
    return Page(
        lines, more=bool(piece), lines_before=skipped, undecodable=any("\ufffd" in each for each in lines)
    )
