"""What the record says that an agent did, since the user last reopened its run."""

import re
from collections.abc import Iterable

from depute.core import events
from depute.core.events import Effects, ToolStarted
from depute.core.receipt import Bill, CommandRecord, Denial
from depute.core.text import estimate_tokens
from depute.reports.sights import Sight, written_by

REPORT_PREFIX = "report-"
"""Begins the name of a file that holds a whole report."""

_A_NOTE = re.compile(r"/agent-memory(-local)?/")


class Tally:
    def __init__(self) -> None:
        self.sights: list[Sight] = []
        self.written: set[str] = set()
        """Like the sights, these last from round to round."""
        self._doubted: set[str] = set()
        self._running: dict[str, ToolStarted] = {}
        self._model = ""
        self._begin_round(0)

    def _begin_round(self, number: int) -> None:
        self._round = number
        self._has_changed = False
        self.bills: dict[str, Bill] = {}
        self.turns = self.calls = self.tokens_read = self.api_ms = 0
        self.seconds = 0.0
        """At work before its latest start."""
        self.commands: list[CommandRecord] = []
        self.denials: list[Denial] = []
        self.changed: set[str] = set()
        self.discarded: set[str] = set()
        self._refused_tools: set[str] = set()
        self._effective_tools: set[str] = set()
        """Bash and MCP tools, which can do their job without changing a file."""
        self._is_closing = self._has_ended = False
        self._began = self._latest = 0.0

    def every_change_was_refused(self, by_commands: Iterable[str]) -> bool:
        """A command that ran may have done its job, but not the refused edit. A note is no change."""
        refused = self._refused_tools - self._effective_tools
        return bool(refused) and all(map(_A_NOTE.search, self.changed.union(by_commands)))

    @property
    def may_have_changed(self) -> bool:
        return self._has_changed or bool(self._running)

    @property
    def interrupted_commands(self) -> list[CommandRecord]:
        return [CommandRecord(call.subject, None) for call in self._running.values() if call.tool == "Bash"]

    def apply(self, event: events.Event) -> None:
        match event:
            case events.Started() | events.Resumed():
                self._start(event.started, event.time)
            case events.Charged(usage, cost, duration_ms=took, model=other):
                model = other or self._model
                self.bills[model] = self.bills.get(model, Bill()) + Bill(usage, cost)
                self.api_ms += took
            case events.Replied():
                self.turns += not self._is_closing
            case events.Closing() | events.Received() | events.Ended():
                self._follow_request(event)
            case events.ToolFinished(result, effects):
                self.calls += 1
                call = self._running.get(result.call_id)
                if call and call.tool.startswith("mcp__") and effects.may_change and not result.is_error:
                    self._effective_tools.add(call.tool)
                self._add(result.content, effects)
            case events.Prompted(text, effects=effects) if effects.reports or effects.skill_commands:
                self._add(text, effects)
            case events.JobEnded(text=text, effects=effects):
                self._add(text, effects)
        self._see(event)
        if not isinstance(event, events.Charged):  # After a crash, the last charge is written much later.
            self._latest = event.time

    def _follow_request(self, event: events.Closing | events.Received | events.Ended) -> None:
        if isinstance(event, events.Received) and self._has_ended:  # A new request is judged by itself.
            self._refused_tools, self._effective_tools = set(), set()
        self._is_closing, self._has_ended = isinstance(event, events.Closing), isinstance(event, events.Ended)

    def _start(self, started: events.Started, time: float) -> None:
        if started.round != self._round:
            self._begin_round(started.round)
        self.seconds += max(0, self._latest - self._began)
        self._model, self._began = started.model, time

    def _see(self, event: events.Event) -> None:
        match event:
            case events.Prompted(text, from_caller, effects=effects) if from_caller or effects.reports:
                self._add_sight(Sight("", "", text), effects)
            case events.Forked(history):
                for past in history:
                    self._see(past)
                self._running.clear()
            case ToolStarted():
                self._running[event.call_id] = event
            case events.ToolFinished(result, effects):
                call = self._running.pop(result.call_id, None)
                # The error of a call that did not run may only echo what the model sent.
                if effects.reports:
                    self._add_sight(Sight("", "", result.content), effects)
                elif call and (effects.command or not result.is_error):
                    self._add_sight(Sight(call.tool, call.subject, result.content), effects)
            case events.JobEnded(text=text, effects=effects) if effects.command:
                self._add_sight(Sight("Bash", effects.command.command, text), effects)

    def _add_sight(self, sight: Sight, effects: Effects) -> None:
        self.written.update(effects.changed)
        if effects.command and effects.command.exit == 0 and effects.may_change and not effects.discarded:
            self.written.update(written_by(effects.command.command))
        self._doubted.update(effects.doubted)
        doubted = self._doubted if f"/{REPORT_PREFIX}" in sight.subject else effects.doubted
        if doubted:
            pattern = "|".join(map(re.escape, sorted(doubted, key=len, reverse=True)))
            sight = Sight(sight.tool, sight.subject, re.sub(rf"(?:{pattern})(?!\d)", " ", sight.text))
        self.sights.append(sight)

    def _add(self, text: str, effects: Effects) -> None:
        self.tokens_read += estimate_tokens(text)
        self._has_changed |= effects.may_change or bool(effects.changed)
        self.changed.update(effects.changed)
        self.discarded.update(effects.discarded)
        self.commands += effects.skill_commands
        if effects.command:
            self.commands.append(effects.command)
            self._effective_tools.update(["Bash"] * effects.may_change)
        if effects.denial:
            self.denials.append(effects.denial)
            if effects.may_change:
                self._refused_tools.add(effects.denial.tool_name)
