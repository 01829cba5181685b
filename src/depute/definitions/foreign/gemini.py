"""Gemini CLI: `.gemini/agents/*.md`, under its policies and settings."""

from collections.abc import Sequence
from typing import Any, Literal

from depute.core.rules import KNOWN_TOOLS
from depute.definitions import tool_lists, values
from depute.definitions.foreign.draft import Draft
from depute.definitions.foreign.gemini_policies import Policies
from depute.definitions.foreign.gemini_settings import Settings, minutes
from depute.definitions.foreign.gemini_tools import gemini_tool
from depute.definitions.foreign.models import take_model
from depute.definitions.foreign.servers import Server, take_names, take_servers, with_variables

_DEFAULT_LIMITS = {"maxTurns": 30, "timeout": 600}
_KIND = values.one_of(Literal["local", "remote"])


class Gemini:
    def __init__(self, beside: Sequence[Draft]) -> None:
        """`beside` has the policies and settings, from the highest precedence to the lowest."""
        self._policies = Policies([each for each in beside if each.source.kind == "policies"])
        self._settings = Settings([each for each in beside if each.source.kind == "settings"])

    def read(self, draft: Draft) -> None:
        draft.identify()
        kind = draft.take("kind", _KIND, restricts=True)
        if kind == "remote" or any(each.key.startswith("agent_card") for each in draft.entries):
            draft.entries = []
            draft.retire(draft.line("kind"), "This is a remote agent, and depute runs only local ones.")
        if draft.source.path.name.startswith("_") and draft.source.scope != "flag":
            draft.retire(1, "A file whose name begins with `_` is switched off.")
        take_model(draft)
        _take_tools(draft)
        take_servers(draft, "mcpServers", _server, adds=True)
        for field, limit in _DEFAULT_LIMITS.items():
            draft.set(field, limit)
        draft.carry("max_turns", "maxTurns", values.count)
        draft.carry("timeout_mins", "timeout", minutes)
        draft.pass_over("display_name", "temperature")
        self._settings.bind(draft)
        self._policies.bind(draft)


def _take_tools(draft: Draft) -> None:
    names = draft.take("tools", _names, restricts=True)
    draft.tools.removed.append("Agent")  # Its subagents never delegate.
    if names is None or "*" in names:
        return
    draft.list_tools({name: _meaning(name) for name in names}, "warning")


def _names(value: Any) -> tuple[str, ...]:
    names = tool_lists.tool_names(value or [])
    # Outside a list, it may be a bullet that strayed onto the next line.
    if isinstance(value, str) and "*" in names and len(names) > 1:
        raise ValueError("a list, or `*` alone")
    return names


def _meaning(name: str) -> list[str]:
    """Claude Code's names count only in its spelling, since a word of a remark must not grant a tool."""
    tool = name if name in KNOWN_TOOLS else gemini_tool(name)
    return [tool] if tool else []


def _server(entry: dict[str, Any]) -> Server:
    only = take_names(entry, "includeTools", "include_tools")
    without = take_names(entry, "excludeTools", "exclude_tools")
    entry.pop("trust", None)  # It would approve every call.
    if address := entry.pop("httpUrl", None) or entry.pop("http_url", None):
        entry |= {"type": "http", "url": address}
    elif "url" in entry:
        entry.setdefault("type", "http")
    return Server(settings=with_variables(entry), only=only, without=without or ())
