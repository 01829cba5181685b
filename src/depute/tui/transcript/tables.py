"""Markdown tables. Rich's own take too long to lay out for each frame of a stream."""

from itertools import zip_longest

from markdown_it.tree import SyntaxTreeNode
from rich.cells import cell_len
from rich.text import Text

from depute.tui.transcript.inline import words
from depute.tui.transcript.rows import GAP, Row, wrap

_BETWEEN = "  "
_LEAST_COLUMN = 8


def table(node: SyntaxTreeNode, width: int) -> list[Row]:
    lines = [line for part in node.children for line in part.children]
    head, *body = cells = [[_words(cell) for cell in line.children] for line in lines]
    wanted = [max(1, *(cell_len(cell.plain) for cell in column)) for column in zip(*cells, strict=True)]
    widths = _share(wanted, width - len(_BETWEEN) * (len(wanted) - 1))
    if any(got < min(want, _LEAST_COLUMN) for got, want in zip(widths, wanted, strict=True)):
        return _as_records(head, body, width)
    to_right = [cell.attrs.get("style") == "text-align:right" for cell in lines[0].children]
    rule = [Text("\u2500" * each, "dim") for each in widths]
    return [row for line in (head, rule, *body) for row in _side_by_side(line, widths, to_right)]


def _words(cell: SyntaxTreeNode) -> Text:
    return words(cell.children[0].to_tokens()[0].children or (), "bold" if cell.type == "th" else "")


def _share(wanted: list[int], room: int) -> list[int]:
    """Narrow columns get all that they want, and the others share the rest."""
    widths = wanted[:]
    for done, column in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        widths[column] = min(wanted[column], room // (len(wanted) - done))
        room -= widths[column]
    return widths


def _side_by_side(cells: list[Text], widths: list[int], to_right: list[bool]) -> list[Row]:
    columns = [
        [cell]
        if cell.cell_len <= width and cell.plain.isprintable()
        else [row.text for row in wrap(cell, width)]
        for cell, width in zip(cells, widths, strict=True)
    ]
    rows = []
    for parts in zip_longest(*columns, fillvalue=Text()):
        text = Text()
        for part, width, is_right in zip(parts, widths, to_right, strict=True):
            part.rstrip()
            space = " " * (width - part.cell_len)
            text.append(space * is_right).append(part).append(space * (not is_right) + _BETWEEN)
        text.rstrip()
        rows.append(Row(text))
    return rows


def _as_records(head: list[Text], body: list[list[Text]], width: int) -> list[Row]:
    """For more columns than fit."""
    rows: list[Row] = []
    for line in body or [[Text()] * len(head)]:
        fields = (Text.assemble(name, ": ", cell) for name, cell in zip(head, line, strict=True))
        rows += [*([GAP] if rows else []), *wrap(Text("\n").join(fields), width)]
    return rows
