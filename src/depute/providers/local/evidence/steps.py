"""A plan of look-ups is a generator: it yields steps that can run together, and is sent their results."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, TypeVar

from depute.core.messages import ToolResult


@dataclass(frozen=True)
class Step:
    tool: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Verdict:
    """How a review may end."""

    suspects: tuple[str, ...]
    """Each line that may be blamed, quoted, with its place."""
    count_label: str


@dataclass(frozen=True)
class Findings:
    text: str = ""
    """What the model is shown in place of the results."""
    places: tuple[str, ...] = ()
    """Each `path:line` that the answer may be about, when the task is a plain look-up that found its mark."""
    admission: str = ""
    """The only answer allowed, as when such a look-up missed."""
    verdict: Verdict | None = None
    closing: str = ""
    """What the model is told after the task."""
    is_a_start: bool = False
    """They only show where to look, and an answer from them alone would be invented."""
    is_exhaustive: bool = False
    """No call could add to them."""


Conclusion = TypeVar("Conclusion")
Plan = Generator[list[Step], list[ToolResult], Conclusion]
