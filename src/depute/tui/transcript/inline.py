"""The words of one Markdown paragraph, heading or cell."""

from collections.abc import Iterable
from urllib.parse import unquote

from markdown_it.token import Token
from rich.text import Text

from depute.core.text import printable

_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "a": "underline"}


def words(tokens: Iterable[Token], style: str = "") -> Text:
    """A link is followed by its address, so that it cannot pass for another."""
    text = Text()
    opened: list[tuple[int, Token]] = []
    for token in tokens:
        if token.nesting > 0:
            opened.append((len(text), token))
        elif token.nesting < 0:
            start, opening = opened.pop()
            text.stylize(_STYLES[token.tag], start)
            text.append(_address(opening, "href", text.plain[start:]), "dim")
        elif token.type == "image":
            text.append(words(token.children or ()))
            text.append(_address(token, "src", ""), "dim")
        elif token.type in ("softbreak", "hardbreak"):
            text.append("\n")
        else:  # Parsing has turned references such as `&#x202e;` into characters.
            text.append(printable(token.content), "cyan" if token.type == "code_inline" else None)
    text.stylize_before(style)
    return text


def _address(token: Token, attribute: str, label: str) -> str:
    address = str(token.attrs.get(attribute, ""))
    return "" if not address or label in (address, unquote(address)) else f" ({printable(address)})"
