"""What joins the loop, the tools and the gate."""

from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct
from msgspec.structs import replace

from depute.core.events import Briefing, Effects, Prompted
from depute.core.messages import Image, ToolSpec
from depute.core.rules import Rule

# The whole result of a Grep, and of a Glob, that found nothing.
NO_MATCHES = "No matches."
NO_FILES = "No files."
GOES_ON = "The file goes on at offset"


class Reads(Struct, frozen=True):
    path: str


class Writes(Struct, frozen=True):
    path: str


class Applies(Struct, frozen=True):
    """Brings an isolated child's changes to these files."""

    paths: tuple[str, ...]
    child: str = ""


class Runs(Struct, frozen=True):
    command: str
    network: bool = False


class Calls(Struct, frozen=True):
    """A function that the program itself gave the agent, or a tool that reaches nothing outside it."""


class Delegates(Struct, frozen=True):
    """Starts `agent`, or deals with work that is under way. Made again, the call finds what it began."""

    agent: str | None = None


class Fetches(Struct, frozen=True):
    url: str


class Searches(Struct, frozen=True):
    """Sends a query to a search service."""


class UsesServer(Struct, frozen=True):
    """A tool of an MCP server."""

    only_reads: bool
    """By the server's own word."""


class Loads(Struct, frozen=True):
    skill: str
    forks: bool = False
    """It starts an agent. Made again, the call finds what it began."""
    folder: str = ""
    """The name of its folder, by which rules may know it."""


Access = Reads | Writes | Applies | Runs | Calls | Delegates | Fetches | Searches | UsesServer | Loads


class Output(Struct, frozen=True):
    text: str
    is_error: bool = False
    effects: Effects = Effects()
    whole: Path | None = None
    """Where the whole is kept, when `text` leaves some out."""
    images: tuple[Image, ...] = ()

    def with_briefings(self, more: Iterable[Briefing]) -> "Output":
        return replace(self, effects=replace(self.effects, briefings=(*self.effects.briefings, *more)))


Keep = Callable[[str], Awaitable[Path]]
"""Stores a text where the agent can read it. Raises `StorageError`."""


class Batch(Struct):
    """The bytes that several reports share. What one leaves unused goes to the rest."""

    room: int
    waiting: int
    told_folder: bool = False
    """One of them has said where whole reports are kept."""

    @property
    def share(self) -> int:
        return self.room // max(1, self.waiting)

    def spend(self, size: int) -> None:
        self.room -= size
        self.waiting -= 1


class Allowance(Struct, frozen=True):
    """The terms on which a call that passed the gate runs."""

    output_limit: int
    """Bytes."""
    may_change: bool
    """False when the gate passed the call as one that only looks. Others then run beside it."""
    call_id: str
    key: str
    """Tells this call from all the agent's others, and stays the same after a crash."""
    batch: Batch
    call: Callable[["Tool | str", dict[str, Any]], Awaitable[Output]]
    """Makes another call as a part of this one. It passes the gate like any other."""


class Action(Struct, frozen=True):
    """A well-formed call that has not run yet."""

    access: Access
    subject: str
    """What the call is about, in a few words for a person."""
    run: Callable[[Allowance], Awaitable[Output]]
    alone: bool = False
    """Its order matters, or it makes further calls, which may change the workspace."""


class Tool(Protocol):
    @property
    def spec(self) -> ToolSpec: ...

    def prepare(self, arguments: dict[str, Any]) -> Action:
        """Raises `ToolError` when the arguments are wrong."""


class Proposal(Struct, frozen=True):
    """A call on its way to the gate."""

    id: str
    tool: Tool
    arguments: dict[str, Any]
    action: Action

    @classmethod
    def of(cls, call_id: str, tool: Tool, arguments: dict[str, Any]) -> "Proposal":
        """Raises `ToolError` when the arguments are wrong."""
        return cls(call_id, tool, arguments, tool.prepare(arguments))

    @property
    def name(self) -> str:
        return self.tool.spec.name


class Admission(Struct, frozen=True):
    proposal: Proposal
    """As hooks left it."""
    refusal: str | None
    context: tuple[str, ...] = ()
    """From hooks, for the model."""


class Approval(Struct, frozen=True, kw_only=True):
    """A call that waits for a yes or a no."""

    agent: str
    """Its name, after those of its ancestors: `main > lead > worker`."""
    tool: str
    arguments: dict[str, Any]
    reason: str
    agent_id: str = ""
    call_id: str = ""
    access: Access | None = None
    path: Path | None = None
    """The file that it would write. An isolated agent's lies in its copy."""
    rule: Rule | None = None
    """For the interactive interface: an allow rule for just this, which would settle it in later runs."""


class Gate(Protocol):
    async def admit(self, proposal: Proposal) -> Admission: ...

    def may_change(self, access: Access) -> bool:
        """Whether the call could change the workspace."""

    def must_run_alone(self, proposal: Proposal) -> bool: ...


class Background(Protocol):
    """Work that outlasts the call that began it."""

    async def news(self, room: int) -> list[Prompted]:
        """What the model has not yet heard, in about `room` bytes."""

    async def wait(self, *, for_all: bool) -> bool:
        """Waits until there is news that the agent must hear before it ends. False if none is to come."""
