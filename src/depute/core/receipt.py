"""What an agent hands back: its own words, and what the runtime saw it do."""

from typing import Any, Literal

from msgspec import Struct, field

from depute.core.model import Usage

Status = Literal["completed", "partial", "failed", "cancelled"]
Cause = Literal[
    "max_turns",
    "max_budget",
    "max_tokens",
    "timeout",
    "parent_timeout",
    "loop",
    "denied",
    "hook",
    "cut_off",
    "refusal",
    "no_report",
    "schema",
    "context",
    "model_error",
    "storage_error",
    "isolation",
    "internal_error",
    "stopped",
    "halted",
    "dismissed",
    "parent_ended",
    "not_resumed",
]
OWN_BUDGET_IS_SPENT = "An agent's own budget cannot cover more work. Raise `maxBudgetUsd` in its file."


class Citation(Struct, frozen=True, omit_defaults=True):
    ref: str
    verdict: Literal["verified", "unverified"]
    kind: Literal["line", "quote"] = "line"


class CommandRecord(Struct, frozen=True):
    command: str
    exit: int | None


class Denial(Struct, frozen=True):
    tool_name: str
    tool_use_id: str
    tool_input: dict[str, Any]
    reason: str


class Bill(Struct, frozen=True):
    usage: Usage = Usage()
    cost_usd: float | None = 0.0
    """None for a model with no known price."""

    def __add__(self, other: "Bill") -> "Bill":
        if self.cost_usd is None or other.cost_usd is None:
            return Bill(self.usage + other.usage, None)
        return Bill(self.usage + other.usage, round(self.cost_usd + other.cost_usd, 10))


class Report(Struct, frozen=True, kw_only=True):
    """The result of one agent. As JSON, it is the agent's receipt."""

    id: str
    parent: str | None
    agent: str
    model: str
    status: Status
    cause: Cause | None
    error: str | None
    """Why the agent did not complete, for a person."""
    text: str = field(name="report")
    output: Any
    """The report as data, when a schema was asked for and the report fits it."""
    turns: int
    usage: Usage
    cost_usd: float | None
    duration_ms: int
    tokens_read: int
    tokens_returned: int
    citations: tuple[Citation, ...]
    commands: tuple[CommandRecord, ...]
    changed_files: tuple[str, ...]
    discarded_files: tuple[str, ...]
    denials: tuple[Denial, ...]
    branch: str | None = None
    """For an isolated agent: where its work is saved."""
    other_branches: tuple[str, ...] = ()
    """Those for its stashes, its other branches, and its work in submodules."""
    workspace: str | None = None
    """Its copy of the project, if that is kept."""
    apply_command: str | None = None
    """Set when `changed_files` are not yet changed in the project."""
    undo_command: str | None = None
    overwritten_files: tuple[str, ...] = ()
    """Those whose uncommitted edits it wiped out. Undoing brings them back."""
    journal: str
    report_file: str | None = None
    """Where the whole report is, when `text` leaves some out."""
    tool_calls: int = 0
    duration_api_ms: int = 0
    models: dict[str, Bill] = {}
    """`usage` and `cost_usd`, by model."""
    tree_cost_usd: float | None = None
    """`cost_usd`, with that of every descendant."""

    @property
    def unverified(self) -> list[str]:
        """The lines and quotations that it cites and never saw."""
        return [each.ref for each in self.citations if each.verdict == "unverified"]

    @property
    def awaits_budget(self) -> bool:
        """Whether a higher limit for the run would let the agent go on."""
        return self.cause in ("max_budget", "max_tokens") and self.error != OWN_BUDGET_IS_SPENT
