"""Where an agent stands, by its journal."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from depute.core import events
from depute.core.model import Usage
from depute.core.receipt import Bill, Cause, Report

_TASK_CHARS = 300
# An agent that ended for one of these was cut off in the middle of a step.
_TOP_CUT_SHORT: tuple[Cause, ...] = ("stopped", "timeout", "model_error", "storage_error", "internal_error")
_CHILD_CUT_SHORT: tuple[Cause, ...] = ("parent_ended", "parent_timeout")


class Summary(Struct):
    """It is small, so a run keeps one for each agent that it ever had."""

    id: str
    parent: str | None = None
    agent: str = ""
    model: str = ""
    cwd: str = ""
    commission: events.Commission | None = None
    """None in format version 1."""
    errand: events.Errand | None = None
    task: str | None = None
    """Its opening words."""
    began: float = 0
    round: int = 0
    budget: tuple[float | None, int | None] = (None, None)
    """The run's limits when it last worked."""
    bill: Bill = Bill()
    """Of its latest round."""
    known_usd: float = 0
    """The same, without requests to a model that has no price."""
    forfeited_tokens: int = 0
    whole_bill: Bill = Bill()
    """Of all its rounds."""
    reserved: events.Reserved | None = None
    """A request that was under way when the journal ended."""
    keys: set[str] = set()
    answers: dict[str, Report] = {}
    """For a top agent, the report that settled each message that has a key."""
    skills: list[str] = []
    """Those that it has loaded. They restrict it for good."""
    skills_done_with: int = 0
    """How many of those came before its last report, and so no longer grant anything."""
    reports: list[Report] = []
    """Those that are meant for its parent."""
    receipt: Report | None = None
    """None while it works, and after a crash."""

    @classmethod
    def of(cls, agent_id: str, history: Iterable[events.StoredEvent]) -> "Summary":
        summary = cls(agent_id)
        for event in history:
            summary.apply(event)
        return summary

    def field(self, name: str) -> Any:
        """Of the agent's definition. None where that has the default."""
        return self.commission.definition.get(name) if self.commission else None

    @property
    def is_unfinished(self) -> bool:
        """A child that failed has finished: what comes next is for its parent to decide."""
        return self.receipt is None or self.is_cut_short_by(self.receipt.cause)

    def is_cut_short_by(self, cause: Cause | None) -> bool:
        return is_cut_short(cause, is_child=bool(self.parent))

    @property
    def forfeit(self) -> events.Charged | None:
        """The charge for a request that a crash cut off."""
        held = self.reserved
        return events.Charged(Usage(), held.cost_usd, held.tokens) if held else None

    def apply(self, event: events.Event) -> None:
        match event:
            case events.Started():
                self.parent, self.began, self.errand = event.parent_id, event.time, event.errand
                self._begin(event)
            case events.Resumed(started):
                self._begin(started)
            case events.Received(text, key):
                self.task = self.task or text[:_TASK_CHARS]
                self.keys.update(filter(None, [key]))
            case events.Prompted(text, from_caller=True) if self.task is None:
                self.task = text[:_TASK_CHARS]
            case events.Reserved():
                self.reserved = event
            case events.Retrying():  # An attempt that was billed has been charged by now.
                self.reserved = None
            case events.Charged(usage, cost, forfeited):
                self.bill += Bill(usage, cost)
                self.whole_bill += Bill(usage, cost)
                self.known_usd += cost or 0
                self.forfeited_tokens += forfeited
                self.reserved = None
            case events.Ended(report):
                self.receipt, self.reserved = report, None
                self.reports += [] if report.cause == "parent_ended" else [report]
                self.skills_done_with = self.skills_done_with if self.is_unfinished else len(self.skills)
                self._note_answer(report)
        self._note_skills(event)

    def _note_answer(self, report: Report) -> None:
        if not (self.parent or self.is_unfinished or report.awaits_budget):
            self.answers |= dict.fromkeys(self.keys - self.answers.keys(), report)

    def _note_skills(self, event: events.Event) -> None:
        if isinstance(event, events.ToolFinished | events.Prompted) and event.effects.skill:
            self.skills.append(event.effects.skill)
        elif isinstance(event, events.Forked):
            self.skills, self.skills_done_with = list(event.skills), len(event.skills)

    def _begin(self, started: events.Started) -> None:
        if started.round != self.round:
            self.round, self.bill, self.known_usd, self.forfeited_tokens = started.round, Bill(), 0, 0
        self.agent, self.model, self.cwd = started.agent, started.model, started.cwd
        self.commission, self.budget, self.receipt = started.commission, started.budget, None


def is_cut_short(cause: Cause | None, *, is_child: bool) -> bool:
    return cause in (_CHILD_CUT_SHORT if is_child else _TOP_CUT_SHORT)
