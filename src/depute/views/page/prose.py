"""Markdown as a tree of plain elements. It has no attributes, so nothing in it can load, link or run."""

from collections.abc import Iterable, Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token

from depute.core.receipt import Citation
from depute.core.text import printable
from depute.reports.places import CITATION

Node = str | list["Node"]
"""Text, or a kind of element followed by its children. `prose.js` knows the kinds."""

# The parser's time grows faster than its input on some texts, such as a run of brackets.
_MOST_CHARS = 200_000
_MOST_LEVELS = 40


class _Parser(MarkdownIt):
    """An address is only ever shown, so each is accepted and left as it was written."""

    def validateLink(self, url: str) -> bool:  # noqa: N802
        return True

    def normalizeLink(self, url: str) -> str:  # noqa: N802
        return url


_parser = _Parser("js-default", {"maxNesting": _MOST_LEVELS}).disable("reference")


def prose(text: str, citations: Iterable[Citation] = ()) -> list[Node]:
    """Each citation is marked, where it stands, with its verdict."""
    marker = _Marker(citations)
    if len(text) <= _MOST_CHARS:
        tokens = _parser.parse(text)
        if all(_depth(token) < _MOST_LEVELS - 1 for token in tokens):  # The parser drops what is deeper.
            return marker.tree(tokens)
    return verbatim(text, citations)


def verbatim(text: str, citations: Iterable[Citation] = ()) -> list[Node]:
    return [["pre", *_Marker(citations).code(text)]] if text else []


def _depth(token: Token) -> int:
    return max([token.level, *map(_depth, token.children or ())])


class _Marker:
    def __init__(self, citations: Iterable[Citation]) -> None:
        doubts_last = sorted(citations, key=lambda each: each.verdict == "unverified")
        self._lines = {each.ref: each.verdict for each in doubts_last if each.kind == "line"}
        self._quotes = {each.ref.strip(): each.verdict for each in doubts_last if each.kind == "quote"}

    def tree(self, tokens: Sequence[Token]) -> list[Node]:
        stack: list[tuple[list[Node], list[Node]]] = [([], [])]
        for token in tokens:
            if token.hidden:  # The paragraphs of a tight list.
                continue
            if token.nesting > 0:
                stack.append(_opened(token))
            elif token.nesting < 0:
                element, afterword = stack.pop()
                stack[-1][0].extend([element, *afterword])
            else:
                stack[-1][0].extend(self._leaf(token))
        return stack[0][0]

    def _leaf(self, token: Token) -> Iterable[Node]:
        match token.type:
            case "inline":
                return self.tree(token.children or ())
            case "softbreak" | "hardbreak" | "hr":
                return [[token.tag]]
            case "code_inline":
                return [["code", *self.code(token.content)]]
            case "fence" | "code_block":
                return [["pre", *self.code(token.content.removesuffix("\n"))]]
            case "image":
                return [["aside", printable(f"[image: {token.content}] ({_address(token, 'src')})")]]
        return self._words(token.content)

    def code(self, text: str) -> Iterator[Node]:
        if not self._quotes:
            yield from self._words(text)
            return
        for line in text.splitlines(keepends=True):
            if verdict := self._quotes.get(line.strip()):
                words = line.rstrip("\n")
                yield [verdict, printable(words)]
                yield line[len(words) :]
            else:
                yield from self._words(line)

    def _words(self, text: str) -> Iterator[Node]:
        text, end = printable(text), 0  # An entity may have spelt a control.
        for match in CITATION.finditer(text) if self._lines and (":" in text or "#" in text) else ():
            if verdict := self._lines.get(match[0]):
                yield text[end : match.start()]
                yield [verdict, match[0]]
                end = match.end()
        yield text[end:]


def _opened(token: Token) -> tuple[list[Node], list[Node]]:
    """An element, and what is to follow it."""
    if token.type == "link_open":
        return ["link"], [] if token.markup == "autolink" else [["aside", f" ({_address(token, 'href')})"]]
    if token.type == "ordered_list_open":
        return ["ol", str(token.attrs.get("start", 1))], []
    return [token.tag], []


def _address(token: Token, attribute: str) -> str:
    return printable(f"{token.attrs[attribute]} {token.attrs.get('title', '')}".strip())
