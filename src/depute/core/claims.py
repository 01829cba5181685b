"""The shapes of a review's answers. They are here since the embedded model has its own way to fill them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Severity = Literal["critical", "high", "medium", "low"]

CHANGE_START = (
    "Each line has its number in the new file. Those with + are added, and those with - are removed.\n"
    "<change>\n"
)
CHANGE_END = "\n</change>"
GAP_START = "Not reviewed in "


def gap_in(path: str) -> str:
    """Begins a line of `Claims.reasoning` that says what was not reviewed. `path` is as in the change."""
    return f"{GAP_START}`{path}`: "


class Claim(Struct, frozen=True, kw_only=True):
    code: Annotated[str, Meta(description="The one line at fault, copied exactly.")]
    path: str
    line: int
    scenario: Annotated[str, Meta(description="The input or situation that fails, and what then happens.")]
    fix: str
    severity: Severity


class Claims(Struct, frozen=True, kw_only=True):
    reasoning: Annotated[str, Meta(description="What you checked, in a few sentences.")]
    findings: list[Claim]


class Ruling(Struct, frozen=True, kw_only=True):
    reasoning: str
    verdict: Literal["holds", "refuted"]
