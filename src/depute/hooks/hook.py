"""A hook, and the set of them that binds an agent."""

import re
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from depute.core.plugin import Plugin
from depute.core.rules import PlacedRule, Rule, current_name, fold

GUARD = "PreToolUse"
TOOL_EVENTS = (GUARD, "PermissionRequest", "PostToolUse", "PostToolUseFailure")
STOP_EVENTS = ("Stop", "SubagentStop")
EVENTS = (*TOOL_EVENTS, *STOP_EVENTS, "SessionStart", "SubagentStart", "UserPromptSubmit", "PreCompact")

_NAMES = re.compile(r"[\w\s,|-]*")

Seconds = Annotated[float, Meta(gt=0, le=1e9)]
Words = Annotated[str, Meta(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")]


class _Handler(Struct, frozen=True, kw_only=True, rename="camel"):
    timeout: Seconds = 600
    on_failure: Literal["continue", "block"] | None = None
    once: bool = False


class CommandHandler(_Handler, frozen=True, tag="command"):
    command: Words
    args: tuple[str, ...] | None = None
    """With these, no shell reads `command`."""
    detached: bool = field(default=False, name="async")

    def __str__(self) -> str:
        return " ".join((self.command, *(self.args or ())))


class HttpHandler(_Handler, frozen=True, tag="http"):
    url: Annotated[str, Meta(pattern="^(?i:https?)://")]
    headers: dict[str, str] = {}
    allowed_env_vars: tuple[str, ...] = ()

    def __str__(self) -> str:
        return re.sub(r"(?<=//)[^/]*@|\?.*", "", self.url)


class PromptHandler(_Handler, frozen=True, kw_only=True, tag="prompt"):
    prompt: Words
    model: str | None = None
    timeout: Seconds = 30

    def __str__(self) -> str:
        return self.prompt


Handler = CommandHandler | HttpHandler | PromptHandler


class Hook(Struct, frozen=True, kw_only=True):
    event: str
    matcher: str
    handler: Handler
    condition: tuple[PlacedRule, ...] = ()
    """It runs only for a call that one of these covers."""
    place: str
    """Where it is written."""
    plugin: Plugin | None = None
    folder: Path | None = None
    """For a project's: the folder whose `.claude` it came from, where its relative paths start."""

    def __str__(self) -> str:
        return f"the {self.event} hook in {self.place}"

    @property
    def blocks_on_failure(self) -> bool:
        """A guard that could not judge has not agreed."""
        return (self.handler.on_failure or ("block" if self.event == GUARD else "continue")) == "block"

    def matches(self, name: str) -> bool:
        if self.matcher in ("", "*") or self.event in ("Stop", "UserPromptSubmit"):
            return True
        if not _NAMES.fullmatch(self.matcher):
            return any(re.search(self.matcher, each) for each in (name, *["Task"] * (name == "Agent")))
        listed = [each.strip() for each in re.split("[,|]", self.matcher)]
        if self.event in TOOL_EVENTS:
            return any(Rule(current_name(word)).names(name) for each in listed for word in each.split())
        return bool({fold(name), fold(name.rpartition(":")[2])} & set(map(fold, listed)))


class Hooks(Struct, frozen=True):
    all: tuple[Hook, ...] = ()

    def __add__(self, other: "Hooks") -> "Hooks":
        return Hooks(self.all + other.all)

    def matching(self, event: str, name: str) -> list[Hook]:
        return [hook for hook in self.all if hook.event == event and hook.matches(name)]

    def in_a_subagent(self, name: str) -> "Hooks":
        """An agent's own `Stop` hooks are about its own end."""
        own_end = {"event": "SubagentStop", "matcher": f"^{re.escape(name)}$"}
        return Hooks(tuple(replace(hook, **own_end) if hook.event == "Stop" else hook for hook in self.all))
