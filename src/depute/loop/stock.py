"""The tools that an agent has, and which of them a call means."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from depute.core.arguments import parse_arguments
from depute.core.errors import ToolError
from depute.core.events import Effects
from depute.core.receipt import Denial
from depute.core.rules import KNOWN_TOOLS, MCP_CALL, current_name, fold
from depute.core.tools import Output, Proposal, Tool


class Stock:
    def __init__(
        self, tools: Sequence[Tool], find_more: Callable[[str], Tool | None], withheld: Mapping[str, str]
    ) -> None:
        """`find_more` has the MCP tools. `withheld` says why the agent lacks a tool that it might expect."""
        self._tools = {tool.spec.name: tool for tool in tools}
        self._by_folded = {fold(current_name(name)): tool for name, tool in self._tools.items()}
        self._find_more = find_more
        self._withheld = withheld

    def propose(self, call_id: str, name: str, arguments: dict[str, Any]) -> Proposal | Output:
        """Raises `ToolError` when the arguments are wrong."""
        if name == MCP_CALL and name not in self._tools:  # Rules and hooks must see the tool behind it.
            name, arguments = _unwrapped(arguments)
        tool = self._tools.get(name) or self._find_more(name) or self._by_folded.get(fold(current_name(name)))
        return Proposal.of(call_id, tool, arguments) if tool else self._missing(call_id, name, arguments)

    def _missing(self, call_id: str, name: str, arguments: dict[str, Any]) -> Output:
        meant = current_name(name)
        why = f": {self._withheld[meant]}" if meant in self._withheld else ""
        denial = Denial(name, call_id, arguments, f"this agent has no {name} tool{why}")
        if name.startswith("mcp__"):
            return Output(f"You have no tool {name!r}.", is_error=True, effects=Effects(denial=denial))
        text = f"You have no tool {name!r}{why}. You have {', '.join(self._tools) or 'none'}."
        return Output(text, is_error=True, effects=Effects(denial=denial if meant in KNOWN_TOOLS else None))


def _unwrapped(wrapper: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    name, inner = wrapper.get("name"), wrapper.get("arguments") or {}
    if (
        not isinstance(name, str)
        or not isinstance(inner, dict | str)
        or wrapper.keys() - {"name", "arguments"}
    ):
        raise ToolError(f"{MCP_CALL} takes a tool's `name`, and its `arguments` as one object.")
    return name, parse_arguments(inner) if isinstance(inner, str) else inner
