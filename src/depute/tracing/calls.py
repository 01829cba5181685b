"""The `execute_tool` spans of one agent."""

import re

from msgspec import Struct
from opentelemetry.trace import Span, SpanKind

from depute.core import events
from depute.core.messages import ToolCall
from depute.core.rules import KNOWN_TOOLS
from depute.tracing import conventions
from depute.tracing.scope import Scope

_OF_A_SERVER = re.compile(r"mcp__[\w-]{1,128}")


class _Running(Struct, frozen=True):
    span: Span
    addressee: str | None


class Calls:
    def __init__(self, scope: Scope, started: events.Started) -> None:
        self._scope = scope
        self._tools = {tool.name for tool in started.tools}
        self._asked: dict[str, ToolCall] = {}
        self._running: dict[str, _Running] = {}

    def awaiting(self, child_id: str, child: events.Started) -> Span | None:
        """The call that starts this child, or the message that continues it."""
        errand = child.errand or events.Errand()
        if call := self._running.get(errand.call_id or ""):
            return call.span
        names = (child_id, errand.label or child_id, child.agent)
        return next((each.span for each in self._running.values() if each.addressee in names), None)

    def apply(self, event: events.StoredEvent) -> None:
        match event:
            case events.Replied(reply):
                self._asked = {call.id: call for call in reply.calls}
            case events.ToolStarted(call_id, tool, subject):
                span = self._start(call_id, tool, event.time)
                addressee = subject.partition(": ")[0] if tool == "SendMessage" else None
                self._running[call_id] = _Running(span, addressee)
            case events.ToolFinished(result) if running := self._running.pop(result.call_id, None):
                error = "denied" if event.effects.denial else "tool_error" if result.is_error else None
                self._finish(running.span, event, error)
            case events.ToolFinished(result) if call := self._asked.get(result.call_id):
                self._finish(self._start(call.id, call.name, event.time), event, "not_run")
            case events.Prompted():  # The user's `/skill` has this for its result.
                self.end(event.time, None)
            case events.TurnedAway():
                self.end(event.time, "tool_error")

    def end(self, time: float, error: str | None) -> None:
        while self._running:
            conventions.end(self._running.popitem()[1].span, time, error)

    def _start(self, call_id: str, tool: str, time: float) -> Span:
        is_a_servers = _OF_A_SERVER.fullmatch(tool)
        # A name that the model made up could hold anything.
        name = tool if tool in self._tools or tool in KNOWN_TOOLS or is_a_servers else "unknown"
        call = self._asked.pop(call_id, None)
        facts: conventions.Attributes = {
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.type": "extension" if is_a_servers else "function",
            **self._scope.content.text("gen_ai.tool.call.arguments", call.arguments if call else None),
        }
        return self._scope.start("execute_tool", name, SpanKind.INTERNAL, facts, time)

    def _finish(self, span: Span, event: events.ToolFinished, error: str | None) -> None:
        span.set_attributes(self._scope.content.text("gen_ai.tool.call.result", event.result.content))
        if (command := event.effects.command) and command.exit is not None:
            span.set_attribute("process.exit.code", command.exit)
        conventions.end(span, event.time, error)
