"""A question's text, wrapped only as far as it is read, so that a huge change is quick to show."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from rich.cells import chop_cells
from rich.console import Console
from rich.text import Text

from depute.core.text import counted
from depute.tui.approvals.question import Line

# Python counts these as printable, but they leave no mark.
_BLANKS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
_BEGINS, _GOES_ON, _TAB = "\u2502 ", "\u21aa ", "\u2192   "


def spelt_out(text: str) -> str:
    """On one line, with every character that would not show written as its escape."""
    text = text.replace("\t", _TAB)
    if not text.isprintable():
        text = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
    return _BLANKS.sub(lambda match: ascii(match[0])[1:-1], text)


def wrapped(line: Line, width: int, console: Console) -> Iterator[Text]:
    """The margin of a quotation tells a new line from a long one, and both from depute's own words."""
    text = spelt_out(line.text)
    if not line.is_quoted:
        yield from Text(text, line.style).wrap(console, width)
        return
    for number, piece in enumerate(chop_cells(text, max(2, width - len(_BEGINS))) or [""]):
        yield Text.assemble((_GOES_ON if number else _BEGINS, "dim"), (piece, line.style))


class Sheet:
    def __init__(self, lines: Sequence[Line], width: int, console: Console) -> None:
        self.top = 0
        self.fits = True
        self._count = len(lines)
        self._rows: list[tuple[int, Text]] = []
        """Each with the number of its line."""
        self._rest = (
            (number, row) for number, line in enumerate(lines) for row in wrapped(line, width, console)
        )

    def view(self, height: int) -> list[Text]:
        """At most `height` rows. Where that is not all, the last says what is out of sight."""
        self._rows += islice(self._rest, max(0, self.top + height + 1 - len(self._rows)))
        self.fits = len(self._rows) <= height
        if self.fits:
            self.top = 0
            return [row for _, row in self._rows]
        room = height - 1
        self.top = max(0, min(self.top, len(self._rows) - room))
        end = self.top + room
        if end < len(self._rows):
            below = counted(self._count - self._rows[end][0], "more line")
            sign = Text(f" \u25bc {below} below: \u2193 or PgDn ", "bold reverse yellow")
        else:
            sign = Text("\u25b2 The end. More above: \u2191 or PgUp", "dim")
        return [*(row for _, row in self._rows[self.top : end]), sign]
