"""Plain text in columns."""

from collections.abc import Iterator, Sequence

from depute.core.text import one_line

_LEAST_ROOM = 20


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Lines, with the columns aligned to the left."""
    cells = [[one_line(cell, 200) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def filled(start: str, text: str, width: int) -> str:
    """One line: `start`, and as much of `text` as there is room for."""
    return start + one_line(text, max(_LEAST_ROOM, width - len(start)))
