"""The units of layout. Each is small, and is laid out only when it comes into view."""

import re
from typing import Literal, Protocol

from msgspec import Struct
from rich.style import StyleType
from rich.text import Text

from depute.core.text import counted, printable
from depute.tui.transcript.rows import GAP, Row, hang, wrap

Span = tuple[str, StyleType]
Fit = Literal["words", "cells"]

INDENT: Span = "  ", ""
UNDER: Span = "    ", ""
"""The margin of what belongs to the line above."""

_MOST_CHARS = 1500
_SOME_LINES = re.compile(
    rf"(?s).{{1,{_MOST_CHARS}}}\Z|.{{0,{_MOST_CHARS}}}\n|.{{1,{_MOST_CHARS}}} |.{{{_MOST_CHARS}}}"
)
_CHARS_OF_A_CUT_LINE = 400


class Piece(Protocol):
    """Equal pieces give equal rows, so those can be cached."""

    def rows(self, width: int) -> list[Row]: ...


class Gap(Struct, frozen=True):
    def rows(self, width: int) -> list[Row]:
        return [GAP]


class Passage(Struct, frozen=True):
    """Text that is no markup. It may come from anywhere."""

    spans: tuple[Span, ...]
    sign: Span = INDENT
    fit: Fit = "words"
    runs_on: bool = False

    def rows(self, width: int) -> list[Row]:
        sign = Text(*self.sign)
        *first, last = wrap(_text(self.spans), width - sign.cell_len, at_words=self.fit == "words")
        return hang(sign, [*first, Row(last.text, runs_on=self.runs_on)])


class Line(Struct, frozen=True):
    """One row. Where that is too narrow, `spans` give way to `tail`."""

    spans: tuple[Span, ...]
    sign: Span = INDENT
    tail: tuple[Span, ...] = ()

    def rows(self, width: int) -> list[Row]:
        sign, text, tail = Text(*self.sign), _text(self.spans), _text(self.tail)
        room = max(1, width - sign.cell_len)
        text.expand_tabs(4)
        text.truncate(max(room - tail.cell_len, room // 3, 1), overflow="ellipsis")
        text.append(tail)
        text.truncate(room, overflow="ellipsis")
        return [Row(text, sign)]


def _text(spans: tuple[Span, ...]) -> Text:
    return Text.assemble(*((printable(text), style) for text, style in spans))


def passages(text: str, style: str = "", sign: Span = INDENT, fit: Fit = "words") -> list[Piece]:
    """All of a text of any size."""
    parts, space = _SOME_LINES.findall(text.replace("\r\n", "\n").rstrip()), (" " * len(sign[0]), "")
    return [
        Passage(
            ((part.removesuffix("\n"), style),),
            space if number else sign,
            fit,
            runs_on=not part.endswith("\n") and number + 1 < len(parts),
        )
        for number, part in enumerate(parts)
    ]


def cut_line(line: str, style: str) -> Piece:
    return Line(((line[:_CHARS_OF_A_CUT_LINE].removesuffix("\r"), style),), UNDER)


def more(what: str, sign: Span = UNDER) -> Piece:
    return Line(((f"\u2026 {what} (^O unfolds)", "dim"),), sign)


def more_lines(count: int, sign: Span = UNDER) -> list[Piece]:
    return [more(counted(count, "more line"), sign)] if count > 0 else []
