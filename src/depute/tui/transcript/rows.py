"""Text, broken into the rows of the screen."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from rich.cells import chop_cells
from rich.console import Console
from rich.text import Text
from textual.strip import Strip

_STYLES = Console()
"""It only looks styles up."""
_TAB = 4
_LEAST_WIDTH = 2


@dataclass(frozen=True, eq=False)
class Row:
    text: Text = field(default_factory=Text)
    margin: Text = field(default_factory=Text)
    """Shown before the text, and never copied."""
    runs_on: bool = False
    """Only the screen's width ends it."""

    def beside(self, margin: Text) -> "Row":
        return replace(self, margin=Text.assemble(margin, self.margin))

    @cached_property
    def strip(self) -> Strip:
        return self.painted(0, 0)

    def painted(self, start: int, end: int) -> Strip:
        """With these characters of its text selected. The last space lets a selection end on an empty row."""
        whole = Text.assemble(self.margin, self.text, " ")
        whole.stylize("reverse", len(self.margin) + start, len(self.margin) + end)
        return Strip(whole.render(_STYLES))


GAP = Row()


def wrap(text: Text, width: int, *, at_words: bool = True) -> list[Row]:
    """Unlike Rich's own wrapping this drops no space, so a copy is the text itself."""
    rows = []
    for line in text.split(allow_blank=True):
        line.expand_tabs(_TAB)
        *first, last = line.divide(_breaks(line.plain, max(width, _LEAST_WIDTH), at_words))
        rows += [*(Row(part, runs_on=True) for part in first), Row(last)]
    return rows


def _breaks(line: str, width: int, at_words: bool) -> Iterator[int]:
    start = 0
    while ahead := line[start : start + 4 * width]:  # Accents take no cell.
        end = start + max(1, min(width, len(ahead)) if ahead.isascii() else len(chop_cells(ahead, width)[0]))
        if at_words and end < len(line) and (space := line.rfind(" ", start, end + 1)) > start:
            end = space + 1
        if end < len(line):
            yield end
        start = end


def hang(sign: Text, rows: list[Row]) -> list[Row]:
    """Puts `sign` before the first row, and as much space before the others."""
    space = Text(" " * sign.cell_len)
    return [row.beside(space if number else sign) for number, row in enumerate(rows)]
