"""What a program can set on a `Runtime`."""

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypedDict

from depute.core.agent import Agent, Mode
from depute.core.events import Event
from depute.core.model import Effort, Model
from depute.core.tools import Approval

if TYPE_CHECKING:
    from depute.loop.budget import Spend
    from depute.runtime.host import Host
    from depute.runtime.stage import Stage

Approver = Callable[[Approval], bool | str | Awaitable[bool | str]]


class Attendant(Protocol):
    """A person who follows the run as it goes, and keeps their own queue of questions."""

    async def may_spend(self, more: "Spend", /) -> bool:
        """The run has reached its limit. Whether it may have this much on top."""


class Options(TypedDict, total=False):
    """Each is the flag of the same name, but for `default_mode` and the last nine. None is the default."""

    model: str | Model | None
    fallback_model: str | None
    effort: Effort | None
    cwd: str | os.PathLike[str] | None
    add_dirs: Sequence[str | os.PathLike[str]] | None
    agents: str | os.PathLike[str] | Mapping[str, Any] | Sequence[Agent] | None
    settings: str | os.PathLike[str] | Mapping[str, Any] | None
    tools: Sequence[str] | None
    allowed_tools: Sequence[str] | None
    disallowed_tools: Sequence[str] | None
    permission_mode: Mode | None
    default_mode: Mode | None
    """Holds where neither `permission_mode` nor settings give one. It is `auto`, and `default` for `-p`."""
    isolation: Literal["worktree"] | None
    trust: bool | None
    no_hooks: bool | None
    no_project_hooks: bool | None
    plugin_dirs: Sequence[str | os.PathLike[str]] | None
    mcp_config: Sequence[str | os.PathLike[str] | Mapping[str, Any]] | None
    strict_mcp_config: bool | None
    permission_prompt_tool: str | None
    max_turns: int | None
    max_budget_usd: float | None
    max_tokens: int | None
    timeout: float | None
    concurrency: int | None
    system_prompt: str | None
    append_system_prompt: str | None
    append_subagent_system_prompt: str | None
    setting_sources: Sequence[str] | None
    bare: bool | None
    session_id: str | None
    resume: str | None
    fork_session: bool | None
    cluster: str | None
    store: str | os.PathLike[str] | None
    queue: str | None
    config_dir: str | os.PathLike[str] | None
    """Stands in for the project as the source of agents, settings and instructions. It needs `work_dir`."""
    work_dir: str | os.PathLike[str] | None
    """Where agents work instead. Nothing in it is configuration, and no hook or server starts there."""
    withhold: Sequence[str] | None
    """Variables to take out of this process's environment. Their values are hidden in tools' results."""
    approve: Approver | None
    """Answers True to allow a call. Text refuses it, and goes to the agent as the reason."""
    on_event: Callable[[Event], None] | None
    attendant: Attendant | None
    """Makes the main agent one that converses, as in the interactive interface."""
    stage: "Stage | None"
    """Sets the run in a throwaway folder, as `depute eval` does."""
    host: "Host | None"
    """Makes it one part of a cluster's run, as `depute worker` does."""
