"""Where every agent stands, live or by the journals."""

from collections.abc import Callable, Iterator
from typing import Literal

from msgspec import Struct

from depute.core import events
from depute.core.agent import Color
from depute.core.receipt import Bill, Report, Status
from depute.journal.file import Reader
from depute.journal.runs import Run

Standing = Literal["queued", "running", "interrupted"] | Status

_TASK_CHARS = 300


class Stretch(Struct):
    """From one start of an agent to its next end, in seconds of the epoch."""

    began: float
    ended: float | None = None


class Signing(Struct, frozen=True):
    """One of an agent's receipts. Those of one round are cumulative."""

    time: float
    round: int
    report: Report


class Activity(Struct, kw_only=True):
    """One agent, through every time that it starts and ends. It holds no transcript."""

    id: str
    parent: str | None
    run_id: str = ""
    name: str = ""
    model: str = ""
    mode: str = ""
    color: Color | None = None
    depth: int = 0
    is_main: bool = False
    errand: events.Errand = events.Errand()
    task: str = ""
    """Its opening words."""
    status: Standing = "queued"
    calls: dict[str, events.ToolStarted] = {}
    """Those under way, by id."""
    streamed: list[str] = []
    """What has arrived of the reply under way."""
    has_spoken: bool = False
    """Its latest reply called nothing. If it is still at work, it waits for its children."""
    bill: Bill = Bill()
    by_model: dict[str, Bill] = {}
    context_tokens: int = 0
    """The size of its conversation at its latest reply."""
    stretches: list[Stretch] = []
    receipt: Report | None = None
    signings: list[Signing] = []
    round: int = 0
    last_heard: float = 0
    stored_events: int = 0
    """How many events its journal has, once it is written."""
    children: "list[Activity]" = []

    @property
    def about(self) -> str:
        return self.errand.description or self.task

    @property
    def is_at_work(self) -> bool:
        return self.status in ("queued", "running")

    @property
    def is_busy(self) -> bool:
        """At work, and not merely waiting for its children's reports."""
        return self.is_at_work and not self.has_spoken

    def seconds(self, now: float) -> float:
        return sum((each.ended or now) - each.began for each in self.stretches)

    def subtree(self) -> Iterator["Activity"]:
        yield self
        for child in self.children:
            yield from child.subtree()

    def apply(self, event: events.Event) -> None:
        if isinstance(event, events.TextDelta):
            self.streamed.append(event.text)
        elif not isinstance(event, events.Progress):
            self._apply_stored(event)
            self.stored_events += 1
            if not isinstance(event, events.Charged):  # After a crash, the last charge is written much later.
                self.last_heard = event.time

    def _apply_stored(self, event: events.StoredEvent) -> None:
        match event:
            case events.Started() | events.Resumed():
                self._begin(event.started, event.time)
            case events.Received(text) | events.Prompted(text, from_caller=True) if not self.task:
                self.task = text[:_TASK_CHARS]
            case events.Reserved() | events.Retrying() | events.Compacted():
                self.status, self.streamed, self.has_spoken = "running", [], False
            case events.Charged(usage, cost):
                self.bill += Bill(usage, cost)
                model = event.model or self.model
                self.by_model[model] = self.by_model.get(model, Bill()) + Bill(usage, cost)
            case events.Replied(reply):
                self.status, self.streamed, self.has_spoken = "running", [], not reply.calls
                self.context_tokens = reply.usage.total_tokens if reply.usage else self.context_tokens
            case events.ToolStarted(call_id):
                self.status, self.calls[call_id] = "running", event
            case events.ToolFinished(result):
                self.calls.pop(result.call_id, None)
            case events.Ended(report):
                self.receipt = report
                self.signings.append(Signing(event.time, self.round, report))
                self.end(report.status, event.time)

    def _begin(self, started: events.Started, time: float) -> None:
        self.run_id, self.name, self.model = started.run_id, started.agent, started.model
        self.mode, self.depth = started.permission_mode, started.depth
        self.errand, self.round = started.errand or self.errand, started.round
        if commission := started.commission:
            self.color, self.is_main = commission.definition.get("color"), commission.role == "main"
        self.end("queued", self.last_heard)  # A crash, or a change of model, left the last stretch open.
        self.receipt = None
        self.stretches.append(Stretch(time))

    def end(self, status: Standing, time: float) -> None:
        self.status, self.calls, self.streamed, self.has_spoken = status, {}, [], False
        for stretch in self.stretches[-1:]:
            stretch.ended = stretch.ended or time


class Board:
    def __init__(self) -> None:
        self.agents: dict[str, Activity] = {}
        self.tops: list[Activity] = []
        self.bill = Bill()
        """Of all agents. It is kept up, since each frame shows it."""

    @classmethod
    def of(cls, run: Run, warn: Callable[[str], None]) -> "Board":
        """Blocks."""
        is_live, found = run.is_live, []
        for path in run.journals():
            activity = Activity(id=path.stem, parent=None)
            for event in Reader(path, warn).new_events():
                activity.parent = event.parent_id
                activity.apply(event)
            if activity.is_at_work and not is_live:
                activity.end("interrupted", activity.last_heard)
            found += [activity] if activity.stretches else []
        board = cls()
        for activity in sorted(found, key=lambda each: (each.depth, each.stretches[0].began)):
            board._add(activity)
        return board

    def _add(self, activity: Activity) -> Activity:
        parent = self.agents.get(activity.parent or "")
        (parent.children if parent else self.tops).append(activity)
        self.agents[activity.id] = activity
        self.bill += activity.bill
        return activity

    def apply(self, event: events.Event) -> None:
        if event.agent_id:
            known = self.agents.get(event.agent_id)
            (known or self._add(Activity(id=event.agent_id, parent=event.parent_id))).apply(event)
        if isinstance(event, events.Charged):
            self.bill += Bill(event.usage, event.cost_usd)

    def __iter__(self) -> Iterator[Activity]:
        """Each parent, then its descendants."""
        return (each for top in self.tops for each in top.subtree())
