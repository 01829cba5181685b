"""What a question is made of, whatever it is about."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from depute.core.tools import Approval


class Line(NamedTuple):
    text: str
    """As it came. The panel makes it safe to show."""
    style: str = ""
    is_quoted: bool = False
    """Part of a command or a change, in which every character counts."""


class Choice(Struct, frozen=True):
    label: str
    answer: Any = None
    meaning: str = ""
    first: Callable[[], Awaitable[None]] | None = None
    """Done before the answer is given. If it raises `UsageError`, the question stays."""
    from_words: Callable[[str], Any] | None = None
    """Makes the answer from a line that the user types. `meaning` asks for that line."""


class Question(Struct, frozen=True, kw_only=True, eq=False):
    title: str
    lines: Sequence[Line]
    choices: Sequence[Choice]
    refusal: Choice
    """What Esc means."""
    approval: Approval | None = None
