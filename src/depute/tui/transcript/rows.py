"""Text, broken into the rows of the screen."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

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

    def strip(self, number: int, selected: tuple[int, int] | None = None) -> Strip:
        """Each cell tells Textual its place in the text. An end of -1 is the end of the row."""
        text = self.text + " "  # So that a selection can end on an empty row.
        if selected:
            start, end = selected
            text.stylize("reverse", max(0, start), len(self.text) if end == -1 else max(0, end))
        before = Strip(Text.assemble(self.margin).render(_STYLES))
        margin = before.apply_offsets(-len(self.margin) - 2, number)  # None of these may be -1.
        return Strip([*margin, *Strip(Text.assemble(text).render(_STYLES)).apply_offsets(0, number)])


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
        fitting = ahead[:width] if ahead.isascii() else next(iter(chop_cells(ahead, width)), ahead)
        end = start + max(1, len(fitting))
        if at_words and end < len(line) and (space := line.rfind(" ", start, end + 1)) > start:
            end = space + 1
        if end < len(line):
            yield end
        start = end


def hang(sign: Text, rows: list[Row]) -> list[Row]:
    """Puts `sign` before the first row, and as much space before the others."""
    space = Text(" " * sign.cell_len)
    return [row.beside(space if number else sign) for number, row in enumerate(rows)]
