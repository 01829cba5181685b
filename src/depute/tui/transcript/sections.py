"""Cuts Markdown into small sections that can each be parsed alone, so a delta costs only the last.

Where a cut falls depends on the text alone, and never on how that arrived.
"""

import re
from collections.abc import Iterator

from msgspec import Struct

from depute.tui.transcript.markdown import Section

_EASY_CHARS = 600
"""Past this, a section ends where that does not show."""
_MOST_CHARS = 2000
"""Past this, it ends at the next line."""
_LINE_CHARS = 1000
_LINE = re.compile(
    rf".{{0,{_LINE_CHARS}}}\n|.{{1,{_LINE_CHARS}}}\Z"
    rf"|.{{1,{_LINE_CHARS}}}[.!?] |.{{1,{_LINE_CHARS}}} |.{{{_LINE_CHARS}}}"
)
"""A line, or the next part of a long one."""
_LOOKAHEAD = _LINE_CHARS + 2
_BULLET = r"(?:[-+*]|\d{1,9}[.)]) +"
_ITEM = re.compile(_BULLET)
_FENCE = re.compile(rf"( *(?:{_BULLET})?)(`{{3,}}(?=[^`]*$)|~{{3,}})(.*)")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[-|: \t\r]+\n")


class _Context(Struct, frozen=True):
    """What the text before a place has left open."""

    fence: str = ""
    reopening: str = ""
    """The fence's first line, or a table's first two."""
    indent: int = 0
    """The fence's."""
    previous: str = "\n"


class Sections:
    def __init__(self) -> None:
        self._text = ""
        self._found: list[tuple[int, _Context, Section]] = []

    def of(self, text: str) -> list[Section]:
        """Where `text` only adds to the one before, most of the work is done already."""
        settled = len(self._text) - _LOOKAHEAD if text.startswith(self._text) else 0
        start, context = 0, _Context()
        while self._found:
            place, before, _ = self._found.pop()
            if place < settled:
                start, context = place, before
                break
        self._text = text
        self._found += _cut(text, start, context)
        return [section for _, _, section in self._found]


def _cut(text: str, start: int, context: _Context) -> Iterator[tuple[int, _Context, Section]]:
    opening, indent = context, None
    for match in _LINE.finditer(text, start):
        line, place = match[0], match.start()
        if line.strip():
            if indent is not None and _ends_section(line, place - start, context, indent):
                yield start, opening, _section(text[start:place], opening, indent, context)
                start, opening, indent = place, context, None
            if indent is None:
                indent = context.indent if context.fence else _indent_of(line) * bool(start)
        elif place - start > _MOST_CHARS:
            yield start, opening, _section(text[start:place], opening, indent or 0, context)
            start, opening, indent = place, context, None
        context = _after(line, context)
    if start < len(text):
        yield start, opening, _section(text[start:], opening, indent or 0, None)


def _ends_section(line: str, size: int, context: _Context, indent: int) -> bool:
    if size + len(line) > _MOST_CHARS:
        return bool(context.fence or context.reopening) or not _begins_table(line, context)
    if not context.previous.endswith("\n"):
        return False
    follows_gap, own = context.previous.isspace(), _indent_of(line)
    if context.fence:  # The lexer starts afresh, so this is best outside any string.
        return size > _EASY_CHARS and follows_gap and own <= context.indent
    if own < indent:
        return True
    return size > _EASY_CHARS and not own and bool(follows_gap or _ITEM.match(line))


def _after(line: str, context: _Context) -> _Context:
    fence, reopening, indent = context.fence, context.reopening, context.indent
    if not context.previous.endswith("\n"):
        pass
    elif fence:
        mark, own = line.strip(), _indent_of(line)
        closes = mark.startswith(fence) and not mark.strip(fence[0]) and own < indent + 4
        if closes or (mark and own < indent - 3):  # The list that it is in may end first.
            fence, reopening, indent = "", "", 0
    elif opened := _FENCE.match(line):
        fence, reopening, indent = opened[2], f"{opened[2]}{opened[3]}\n", len(opened[1])
    elif not reopening and _begins_table(line, context):
        reopening = context.previous.lstrip() + line.lstrip()
    elif "|" not in line:
        reopening = ""
    return _Context(fence, reopening, indent, line)


def _section(text: str, opening: _Context, indent: int, closing: _Context | None) -> Section:
    reopening = opening.reopening if opening.fence or "|" in text.partition("\n")[0] else ""
    dedented = re.sub(rf"(?m)^ {{1,{indent}}}", "", text) if indent else text
    is_apart = bool(closing and not closing.fence and (closing.previous.isspace() or closing.reopening))
    runs_on = bool(closing and not closing.previous.endswith("\n"))
    return Section(reopening + dedented, indent, is_apart, runs_on)


def _begins_table(line: str, context: _Context) -> bool:
    return "|" in context.previous and bool(_TABLE_RULE.fullmatch(line))


def _indent_of(line: str) -> int:
    return len(line) - len(line.lstrip(" "))
