"""The definition of an agent, from a file, from JSON or from Python."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, get_args

from msgspec import Struct

from depute.core.errors import UsageError
from depute.core.model import CacheTtl, Effort
from depute.core.rules import fold

Mode = Literal["plan", "dontAsk", "default", "acceptEdits", "auto", "bypassPermissions"]
"""Permission modes, from the strictest to the loosest."""
MODES: tuple[Mode, ...] = get_args(Mode)
Color = Literal["red", "blue", "green", "yellow", "purple", "orange", "pink", "cyan"]
MemoryScope = Literal["user", "project", "local"]


def mentions_guard(hooks: object) -> bool:
    """Whether hooks, however malformed, include one that can block a tool call."""
    return "pretooluse" in fold(repr(hooks))


class Agent(Struct, frozen=True, kw_only=True):
    """Each field is the agent-file field of the same name, in snake case. `prompt` is the file's body."""

    name: str
    description: str = ""
    prompt: str = ""
    tools: Sequence[str | Callable[..., Any]] | None = None
    """Tool names, rules such as `Bash(git diff:*)`, and typed functions. None gives every tool."""
    disallowed_tools: Sequence[str] = ()
    model: str | None = None
    effort: Effort | None = None
    permission_mode: Mode | None = None
    read_only: bool | None = None
    network: bool = False
    output_schema: Mapping[str, Any] | None = None
    max_turns: int | None = None
    max_budget_usd: float | None = None
    max_report_tokens: int | None = None
    timeout: float | None = None
    omit_claude_md: bool = False
    auto_compact_window: int | None = None
    cache_ttl: CacheTtl = "5m"
    color: Color | None = None
    skills: Sequence[str] = ()
    mcp_servers: Sequence[Any] = ()
    hooks: Mapping[str, Any] | None = None
    memory: MemoryScope | None = None
    background: bool = False
    isolation: Literal["worktree"] | None = None
    initial_prompt: str | None = None

    def __post_init__(self) -> None:
        # A string is a sequence too, and would be read as one tool a letter.
        if isinstance(self.tools, str) or isinstance(self.disallowed_tools, str):
            raise UsageError(f"Agent {self.name!r}: give tools as a list, such as ['Read', 'Grep'].")
