"""The one stream that says what agents do. Journals store it, and every output reads it."""

from typing import Annotated, Any, Literal, Protocol

from msgspec import Meta, Struct

from depute.core.messages import ToolResult, ToolSpec
from depute.core.model import Effort, Reply, Usage
from depute.core.receipt import Cause, CommandRecord, Denial, Report


class _Event(Struct, kw_only=True, omit_defaults=True):
    """The agent's recorder fills these in."""

    agent_id: str = ""
    parent_id: str | None = None
    time: Annotated[float, Meta(ge=0, le=1e11)] = 0


Role = Literal["top", "main", "child", "fork"]
Fault = Literal["cut_off", "no_report", "stray_call", "schema", "too_long", "unverified", "hook"]


class Commission(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All that another process needs to take an agent up, whatever has become of its file."""

    role: Role
    definition: dict[str, Any]
    scope: str | None = None
    functions: tuple[str, ...] = ()
    model: tuple[str, str] | None = None
    """The provider and its id for the model. None for one that the program made."""
    effort: Effort | None = None
    schema: dict[str, Any] | None = None
    has_copy: bool = False
    """It works in a copy of the project that was made for it."""
    worktree: str | None = None
    """The id of a copy that it shares with other top agents."""
    owns: tuple[str, ...] | None = None


class Errand(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The call that started a subagent."""

    call_id: str | None = None
    description: str = ""
    label: str | None = None
    """A name by which its parent can address it."""
    background: bool = False
    skill: str | None = None
    """The skill that it was started to carry out."""


class Briefing(Struct, frozen=True, omit_defaults=True):
    """What hooks or instructions tell the model. It follows the results of calls, and is no evidence."""

    text: str
    file: str = ""
    """Names instructions, which a conversation gets once."""


class Effects(Struct, frozen=True, omit_defaults=True):
    """What a call or a message really did. Receipts are built from this, never from the agent's word."""

    command: CommandRecord | None = None
    changed: tuple[str, ...] = ()
    discarded: tuple[str, ...] = ()
    denial: Denial | None = None
    may_change: bool = False
    """The call is of a kind that can change files, whether it ran or was refused."""
    launched: str | None = None
    """The child that was set to work in the background."""
    reports: tuple[str, ...] = ()
    """The children whose next report the text holds."""
    notes: tuple[str, ...] = ()
    """The keys of the children's messages that the text holds, or points to."""
    doubted: tuple[str, ...] = ()
    """What was unverified in those reports. Passing it on does not make it evidence."""
    mentioned: tuple[str, ...] = ()
    """The agents that the user asked for by name."""
    introduced: tuple[str, ...] = ()
    """The agents whose arrival the text announces."""
    briefings: tuple[Briefing, ...] = ()
    skill_commands: tuple[CommandRecord, ...] = ()
    """Those that ran to fill in a skill's text."""
    skill: str | None = None
    """The skill that was loaded, whose rules and hooks hold from here on."""


class Inventory(Struct, frozen=True, omit_defaults=True):
    """What a run has beyond its agents."""

    servers: dict[str, str] = {}
    """The status of each."""
    skills: tuple[str, ...] = ()
    plugins: dict[str, str] = {}
    """The folder of each."""


class Started(_Event, tag="started"):
    """Holds the resolved prompt and tools, which only a compaction can change."""

    run_id: str
    agent: str
    model: str
    cwd: str
    system: str
    tools: tuple[ToolSpec, ...]
    permission_mode: str
    read_only: bool
    sandbox: str | None
    commission: Commission | None = None
    errand: Errand | None = None
    depth: int = 0
    round: int = 0
    """How many times the user has reopened the run after it had finished. Each round has its own budget."""
    budget: tuple[float | None, int | None] = (None, None)
    """The run's limits, in dollars and in tokens."""
    gist: str = ""
    """A digest of what must stay the same for `system` and `tools` to stay true."""
    agents: tuple[str, ...] = ()
    """Those that it may start."""
    inventory: Inventory = Inventory()
    """Only a top agent's is filled in."""

    @property
    def started(self) -> "Started":
        """As `Resumed` has it, so that a reader can take either."""
        return self


class Resumed(_Event, tag="resumed"):
    """The agent goes on, after an interruption or its own end, or on another model."""

    started: Started
    """How it would start now. Its conversation keeps the prompt and tools that it has."""


class Received(_Event, tag="received"):
    """A task or a message, which waits here until the agent reads it."""

    text: str
    key: str = ""
    """Lets a sender that was interrupted send it again, harmlessly."""
    from_caller: bool = True
    mentioned: tuple[str, ...] = ()


class TurnedAway(_Event, tag="turned_away"):
    """The caller's next message will never reach the model."""

    reason: str


class Prompted(_Event, tag="prompted"):
    """Text for the model: its task, a message, a child's report, or a word from the runtime."""

    text: str
    from_caller: bool = False
    about: Fault | Literal["message", "job"] | None = None
    effects: Effects = Effects()


class Reserved(_Event, tag="reserved"):
    """The worst case of a request that is about to be sent."""

    cost_usd: float | None
    tokens: int


class Charged(_Event, tag="charged"):
    """One billed attempt at a request, whether or not its reply arrived."""

    usage: Usage
    cost_usd: float | None
    forfeited_tokens: int = 0
    """A broken reply reports no usage, so it is charged all that was reserved for it."""
    duration_ms: int = 0
    model: str | None = None
    """Set where that is not the agent's own."""


class Replied(_Event, tag="replied"):
    reply: Reply


class ToolStarted(_Event, tag="tool_started"):
    call_id: str
    tool: str
    subject: str


class ToolFinished(_Event, tag="tool_finished"):
    result: ToolResult
    effects: Effects = Effects()


class JobStarted(_Event, tag="job_started"):
    """A command runs in the background."""

    job_id: str
    command: str


class JobEnded(_Event, tag="job_ended"):
    job_id: str
    text: str
    effects: Effects


class Preamble(Struct, frozen=True):
    system: str
    tools: tuple[ToolSpec, ...]
    gist: str = ""


class Compacted(_Event, tag="compacted"):
    """The conversation starts afresh from `opening`."""

    opening: str
    tokens_before: int
    preamble: Preamble | None = None
    """Set when the user has changed the prompt or the tools."""


Past = Prompted | Replied | ToolStarted | ToolFinished | Compacted


class Forked(_Event, tag="forked"):
    """The agent begins with another's history."""

    history: tuple[Past, ...]
    skills: tuple[str, ...] = ()
    """Those that the other had loaded, which restrict this one too."""


class Closing(_Event, tag="closing"):
    """A limit is reached, and only the report is left to write."""

    cause: Cause
    explanation: str


class Retrying(_Event, tag="retrying"):
    attempt: int
    delay: float
    reason: str


class Notice(_Event, tag="notice"):
    """Something that the user should know and the model need not."""

    text: str


class Ended(_Event, tag="ended"):
    report: Report
    is_restated: bool = False
    """The agent was only asked to compact, so its status is that of its end before."""


class TextDelta(_Event, tag="text_delta"):
    text: str


class Progress(_Event, tag="progress"):
    """A slow step before a model can answer, such as its download. The counts are bytes."""

    label: str
    done: int = 0
    total: int | None = None


StoredEvent = (
    Started
    | Resumed
    | Forked
    | Received
    | TurnedAway
    | Prompted
    | Reserved
    | Charged
    | Replied
    | ToolStarted
    | ToolFinished
    | JobStarted
    | JobEnded
    | Compacted
    | Closing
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
