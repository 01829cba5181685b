"""Markdown as rows."""

from contextlib import suppress
from dataclasses import replace

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from msgspec import Struct
from rich.text import Text

from depute.core.text import printable
from depute.tui.transcript.code import highlighted
from depute.tui.transcript.inline import words
from depute.tui.transcript.rows import GAP, Row, wrap
from depute.tui.transcript.tables import table

# HTML stays text. So do the definitions of links, which may be in another section than their uses.
_PARSER = MarkdownIt("js-default", {"maxNesting": 40}).disable("reference")
_MARGIN = 2
_MOST_CELLS = 3000
"""A table's short rows are filled up, so a little text can make very many."""
_HEADINGS = {"h1": "bold underline", "h2": "bold underline"}
_QUOTE = Text("\u2502 ", "dim")
_CODE = Text("  ")


class Section(Struct, frozen=True):
    """A part of a document, with a fence or a table's head repeated if it begins inside one."""

    source: str
    indent: int = 0
    ends_with_gap: bool = False
    runs_on: bool = False

    def rows(self, width: int) -> list[Row]:
        source = printable(self.source)
        margin = Text(" " * (_MARGIN + min(self.indent, width // 2)))
        rows = _rows_of(source, width - len(margin))
        if rows and self.runs_on:  # Parsing dropped the space at which a long paragraph was cut.
            has_lost_space = source.endswith(" ") and not rows[-1].text.plain.endswith(" ")
            rows[-1] = replace(rows[-1], text=rows[-1].text + " " * has_lost_space, runs_on=True)
        return [row.beside(margin) for row in rows] + [GAP] * self.ends_with_gap


def _rows_of(source: str, width: int) -> list[Row]:
    """What is too intricate to lay out shows as it was written."""
    lines = source.split("\n")
    if max(line.count("|") for line in lines) * len(lines) <= _MOST_CELLS:
        with suppress(RecursionError):  # The parser's limit on nesting leaves emphasis out.
            return _Layout(lines).blocks(SyntaxTreeNode(_PARSER.parse(source)), width)
    return wrap(Text(source.rstrip("\n")), width)


class _Layout:
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines

    def blocks(self, parent: SyntaxTreeNode, width: int) -> list[Row]:
        """They are apart where the source has them apart, which is how sections are joined too."""
        rows: list[Row] = []
        for node in parent.children:
            if rows and node.map and not self._lines[node.map[0] - 1].strip("> \t"):
                rows.append(GAP)
            rows += self._block(node, width)
        return rows

    def _block(self, node: SyntaxTreeNode, width: int) -> list[Row]:
        match node.type:
            case "paragraph" | "heading":
                style = _HEADINGS.get(node.tag, "bold") if node.type == "heading" else ""
                return wrap(words(node.children[0].to_tokens()[0].children or (), style), width)
            case "fence" | "code_block":
                language = node.info.strip().partition(" ")[0].lower()
                code = wrap(highlighted(node.content, language), width - len(_CODE), at_words=False)
                return [row.beside(_CODE) for row in code] if node.content else []
            case "blockquote":
                return [row.beside(_QUOTE) for row in self.blocks(node, width - len(_QUOTE)) or [GAP]]
            case "list_item":
                return self._item(node, width)
            case "table":
                return table(node, width)
            case "hr":
                return [Row(margin=Text("\u2500" * width, "dim"))]
            case _:
                return self.blocks(node, width)

    def _item(self, node: SyntaxTreeNode, width: int) -> list[Row]:
        """Bullets, and the space before nested ones, are text, so that a copied list is still a list."""
        bullet = f"{node.info}{node.markup} " if node.info else "- "
        first, *others = self.blocks(node, width - len(bullet)) or [GAP]
        space = Text(" " * len(bullet))
        rows = [Row(Text.assemble(bullet, first.margin, first.text), runs_on=first.runs_on)]
        for row in others:
            is_margin = rows[-1].runs_on or row.margin or not row.text
            rows.append(row.beside(space) if is_margin else replace(row, text=space + row.text))
        return rows
