"""The one stream that says what agents do. Journals store it, and every output reads it."""

from typing import Protocol

from msgspec import Struct

from depute.core.messages import ToolResult, ToolSpec
from depute.core.model import Reply, Usage
from depute.core.receipt import CommandRecord, Denial, Report


class _Event(Struct, kw_only=True, omit_defaults=True):
    """The agent's recorder fills these in."""

    agent_id: str = ""
    parent_id: str | None = None
    time: float = 0


class Started(_Event, tag="started"):
    """Holds the resolved prompt and tools, which never change for the life of the agent."""

    run_id: str
    agent: str
    model: str
    cwd: str
    system: str
    tools: tuple[ToolSpec, ...]
    permission_mode: str
    read_only: bool
    sandbox: str | None


class Prompted(_Event, tag="prompted"):
    """Text for the model: its task, a message from the caller, or a word from the runtime."""

    text: str
    from_caller: bool = False


class Charged(_Event, tag="charged"):
    """One billed attempt at a request, whether or not its reply arrived."""

    usage: Usage
    cost_usd: float | None
    forfeited_tokens: int = 0
    """A broken reply reports no usage, so it is charged all that was reserved for it."""


class Replied(_Event, tag="replied"):
    reply: Reply


class ToolStarted(_Event, tag="tool_started"):
    call_id: str
    tool: str
    subject: str


class Effects(Struct, frozen=True, omit_defaults=True):
    """What a call really did. Receipts are built from this, never from the agent's word."""

    command: CommandRecord | None = None
    changed: tuple[str, ...] = ()
    discarded: tuple[str, ...] = ()
    denial: Denial | None = None
    may_change: bool = False
    """The call is of a kind that can change files, whether it ran or was refused."""


class ToolFinished(_Event, tag="tool_finished"):
    result: ToolResult
    effects: Effects = Effects()


class Compacted(_Event, tag="compacted"):
    """The conversation starts afresh from `opening`."""

    opening: str
    tokens_before: int


class Retrying(_Event, tag="retrying"):
    attempt: int
    delay: float
    reason: str


class Notice(_Event, tag="notice"):
    """Something that the user should know and the model need not."""

    text: str


class Ended(_Event, tag="ended"):
    report: Report


class TextDelta(_Event, tag="text_delta"):
    text: str


class Progress(_Event, tag="progress"):
    """A slow step before a model can answer, such as its download. The counts are bytes."""

    label: str
    done: int = 0
    total: int | None = None


StoredEvent = (
    Started
    | Prompted
    | Charged
    | Replied
    | ToolStarted
    | ToolFinished
    | Compacted
    | Retrying
    | Notice
    | Ended
)
LiveEvent = TextDelta | Progress
Event = StoredEvent | LiveEvent


class Recorder(Protocol):
    def emit(self, event: Event) -> None: ...

    async def flush(self) -> None:
        """Returns once every event so far is in the journal. Raises `StorageError`."""
