"""Highlighting, in those of the terminal's colours that read on both light and dark."""

from functools import lru_cache

from rich.style import Style
from rich.syntax import ANSISyntaxTheme, Syntax
from rich.text import Text

_THEME = ANSISyntaxTheme(
    {
        tuple(kind.split(".")): Style.parse(style)
        for kind, style in {
            "Comment": "dim italic",
            "Comment.Preproc": "magenta",
            "Keyword": "magenta",
            "Keyword.Type": "cyan",
            "Operator.Word": "magenta",
            "Name.Builtin": "cyan",
            "Name.Class": "bold",
            "Name.Decorator": "cyan",
            "Name.Function": "bold",
            "Name.Tag": "magenta",
            "Literal.Number": "cyan",
            "Literal.String": "green",
            "Generic.Deleted": "red",
            "Generic.Inserted": "green",
            "Generic.Heading": "bold",
            "Generic.Subheading": "cyan",
        }.items()
    }
)


def highlighted(code: str, language: str) -> Text:
    text = _syntax(language).highlight(code) if language and code else Text(code)
    if text.plain.rstrip("\n") != code.rstrip("\n"):  # Some lexers drop or rewrite what they do not know.
        text = Text(code)
    text.remove_suffix("\n")
    return text


@lru_cache(maxsize=64)
def _syntax(language: str) -> Syntax:
    """Looking for a lexer that does not exist is slow."""
    return Syntax("", Syntax("", language).lexer or "text", theme=_THEME)
