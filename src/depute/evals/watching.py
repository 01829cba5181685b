"""Following one run's events, for what its receipts do not say."""

from collections.abc import Callable
from contextlib import suppress

from depute.core import events
from depute.core.arguments import arguments_in
from depute.core.errors import UsageError
from depute.core.messages import ToolCall
from depute.core.rules import MCP_CALL, current_name
from depute.definitions.roster import Roster
from depute.delegation.tools import DEFAULT_AGENT
from depute.evals.expectations import Expect


class Watch:
    def __init__(self, roster: Roster, expect: Expect | None = None) -> None:
        """With `expect`, the run is settled once it is known where the work goes."""
        self.used: set[str] = set()
        """The tools that worked for any agent. A command did if it ran, whatever its exit."""
        self.called: set[str] = set()
        """With those that were refused, or failed."""
        self.delegates: set[str] = set()
        self.is_settled = False
        self.when_settled: Callable[[], None] = lambda: None
        self._roster = roster
        self._expect = expect
        self._latest_calls: dict[str | None, list[ToolCall]] = {}

    def see(self, event: events.Event) -> None:
        if self.is_settled:
            return
        if isinstance(event, events.Replied):
            self._latest_calls[event.agent_id] = event.reply.calls
            self.called.update(map(_tool_of, event.reply.calls))
        elif isinstance(event, events.ToolFinished) and (event.effects.command or not event.result.is_error):
            calls = self._latest_calls.get(event.agent_id, [])
            self.used.update(_tool_of(each) for each in calls if each.id == event.result.call_id)
        elif isinstance(event, events.Started) and event.parent_id:
            self.delegates.add(event.agent)
            if self._knows_enough():
                self._count_siblings(self._latest_calls.get(event.parent_id, []))
                self.is_settled = True
                self.when_settled()

    def _knows_enough(self) -> bool:
        if not (expect := self._expect):
            return False
        if expect.not_delegates_to:  # That none of them is started is known only at the end.
            return not self.delegates.isdisjoint(expect.not_delegates_to)
        return self.delegates >= set(expect.delegates_to)

    def _count_siblings(self, calls: list[ToolCall]) -> None:
        """They were asked for in the same reply, and which starts first is chance."""
        for call in (each for each in calls if _tool_of(each) == "Agent"):
            with suppress(UsageError):
                name = _argument(call, "subagent_type") or DEFAULT_AGENT
                self.delegates.add(self._roster.find(name).name)


def _tool_of(call: ToolCall) -> str:
    return (call.name == MCP_CALL and _argument(call, "name")) or current_name(call.name)


def _argument(call: ToolCall, name: str) -> str:
    return str(arguments_in(call.arguments).get(name) or "")
