"""The data that a page holds for its script. Times are seconds of the epoch."""

from typing import Any, Literal

from msgspec import Raw, Struct

from depute.core.model import Usage
from depute.core.receipt import Citation, CommandRecord

Span = tuple[float, float]


class Outcome(Struct, frozen=True):
    """How a workflow ended."""

    text: str
    data: Any
    error: str | None
    is_markdown: bool


class Row(Struct, kw_only=True):
    """An agent's line in the timeline, over all its rounds."""

    id: str
    parent: str | None
    name: str
    about: str
    model: str
    color: str | None
    status: str
    cause: str | None
    known_usd: float
    is_unpriced: bool
    tokens: int
    saved: int | None
    """None until it has reported, and for the main agent, whose reading spares no other."""
    unverified: int
    stretches: list[Span]
    queued: list[Span]
    requests: list[Span]


class Account(Struct, kw_only=True):
    """One report, and how it was checked."""

    time: float
    status: str
    error: str | None
    body: Raw
    citations: tuple[Citation, ...]


class Refusal(Struct):
    tool: str
    arguments: str
    reason: str


class Deeds(Struct):
    """What the record says that an agent did."""

    commands: list[CommandRecord] = []
    changed: list[str] = []
    discarded: list[str] = []
    overwritten: list[str] = []
    denials: list[Refusal] = []
    turns: int = 0
    calls: int = 0


class Step(Struct, kw_only=True, omit_defaults=True):
    """An entry of a transcript."""

    kind: Literal["asked", "told", "said", "call", "remark", "end"]
    time: float
    title: str = ""
    text: str = ""
    body: Raw | None = None
    """Markdown, in place of `text`."""
    tool: str = ""
    arguments: str = ""
    note: str = ""
    is_wrong: bool = False
    agents: tuple[str, ...] = ()
    """The children that it started or heard from."""
    account: int | None = None
    """The place of the report that these words became."""


class Detail(Struct, kw_only=True):
    """The script reads one only when its agent is chosen."""

    usage: Usage
    tokens_read: int
    tokens_returned: int
    facts: list[tuple[str, str]]
    accounts: list[Account]
    deeds: Deeds
    steps: list[Step]


class Result(Struct):
    body: Raw
    data: str | None
    error: str | None


class Index(Struct, kw_only=True):
    run: str
    is_subtree: bool
    title: str
    status: str
    made: float
    version: str
    warnings: list[str]
    result: Result | None
    periods: list[Span]
    rows: list[Row]
    """Each parent, then its descendants. The details are in the same order."""
