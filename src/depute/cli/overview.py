"""The output of `depute tasks list` and `depute tasks show`."""

import shutil
import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec

from depute.cli import stored
from depute.cli.result import answer
from depute.cli.terminal import say, say_fields, say_json, warn
from depute.core.errors import StorageError
from depute.core.receipt import Bill, Report
from depute.core.text import counted, dollars, one_line
from depute.journal.results import Result, result_of
from depute.journal.runs import Run
from depute.journal.summary import Summary
from depute.runtime.finding import find

_AGENTS_LISTED = 8


class Snapshot:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.is_live = run.is_live  # First, so that an agent which ends meanwhile does not look interrupted.
        self.agents = run.summaries(warn)
        self.result = None if self.is_live else _result_of(run)

    @property
    def is_settled(self) -> bool:
        """Whether it has a workflow's result, and no message has begun another round since."""
        return bool(self.result and (manifest := self.run.manifest()) and manifest.steps)

    @property
    def latest(self) -> list[Summary]:
        """The agents of its latest round."""
        latest = max((each.round for each in self.agents), default=0)
        return [each for each in self.agents if each.round == latest]

    @property
    def status(self) -> str:
        if self.result and self.is_settled:  # Its agents can complete work that a workflow rejects.
            return self._shortfall if self.result.error else "completed"
        if self.is_live or not all(each.receipt for each in self.agents):
            return "running" if self.is_live else "interrupted"
        statuses = [self.status_of(each) for each in self.agents if not each.parent]
        if worst := next((each for each in statuses if each != "completed"), None):
            return worst
        return (
            "interrupted" if self.run.was_interrupted(self.agents) else "completed" if statuses else "empty"
        )

    @property
    def _shortfall(self) -> str:
        statuses = {self.status_of(each) for each in self.agents if not each.parent} or {"failed"}
        return statuses.pop() if statuses in ({"failed"}, {"cancelled"}) else "partial"

    def status_of(self, agent: Summary) -> str:
        if agent.receipt:
            return agent.receipt.status
        if not self.is_live:
            return "interrupted"
        return "running" if agent.reserved or agent.bill != Bill() else "queued"

    @property
    def cost_usd(self) -> float | None:
        """Of all its rounds."""
        return sum((each.whole_bill for each in self.agents), Bill()).cost_usd

    def agent_json(self, agent: Summary, *, in_full: bool) -> dict[str, Any]:
        brief = {
            "id": agent.id,
            "parent": agent.parent,
            "run": self.run.id,
            "agent": agent.agent,
            "model": agent.model,
            "status": self.status_of(agent),
            "cause": agent.receipt and agent.receipt.cause,
            "task": agent.task,
            "cost_usd": agent.bill.cost_usd,
            "all_rounds_cost_usd": agent.whole_bill.cost_usd,
            "journal": str(self.run.journal(agent.id)),
        }
        return brief | (msgspec.to_builtins(agent.receipt) if in_full and agent.receipt else {})

    def json(self, *, in_full: bool) -> dict[str, Any]:
        return {
            "id": self.run.id,
            "status": self.status,
            "cwd": next((each.cwd for each in self.agents), None),
            "started": next((each.began for each in self.agents), None),
            "cost_usd": self.cost_usd,
            **(
                answer(self.result.text, self.result.data, self.result.error)
                if self.result and in_full
                else {}
            ),
            "agents": [self.agent_json(each, in_full=in_full) for each in self.agents],
        }

    def lines(self, most: int | None) -> Iterator[str]:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(self.run.last_written))
        yield "  ".join(
            (self.run.id, self.status, when, counted(len(self.agents), "agent"), dollars(self.cost_usd))
        )
        width, depths = shutil.get_terminal_size((140, 24)).columns, dict[str | None, int]({None: 0})
        for agent in self.agents[:most]:
            depths[agent.id] = depths[agent.parent] + 1
            margin = "  " * depths[agent.id]
            start = f"{margin}{agent.id}  {self.status_of(agent):11}  {one_line(agent.agent, 40)}  "
            about = (agent.errand and agent.errand.description) or agent.task or ""
            yield start + one_line(about, max(20, width - len(start)))
        if rest := Counter(map(self.status_of, self.agents[most:] if most else ())):
            yield f"  and {', '.join(f'{count:,} {status}' for status, count in rest.items())}"


def _result_of(run: Run) -> Result | None:
    try:
        return result_of(run)
    except StorageError as error:
        warn(str(error))
        return None


def show_runs(limit: int, *, everywhere: bool, as_json: bool) -> None:
    snapshots = list(map(Snapshot, islice(stored.latest(everywhere=everywhere), limit)))
    if as_json:
        say_json([each.json(in_full=False) for each in snapshots])
    elif snapshots:
        say("\n".join(line for each in snapshots for line in each.lines(_AGENTS_LISTED)))
    else:
        warn("There are no runs." if everywhere else "This project has no runs. --all lists those of others.")


def show_one(prefix: str, *, as_json: bool) -> None:
    run, agent_id = find(prefix)
    snapshot = Snapshot(run)
    agent = next((each for each in snapshot.agents if each.id == agent_id), None)
    if as_json:
        say_json(snapshot.agent_json(agent, in_full=True) if agent else snapshot.json(in_full=True))
        return
    if agent:
        say_fields(_fields(snapshot, agent))
    else:
        say("\n".join(snapshot.lines(None)))
    for text in filter(None, _reports([agent]) if agent else _account_of(snapshot)):
        say(f"\n{text}")


def _account_of(snapshot: Snapshot) -> Iterator[str | None]:
    result = snapshot.result
    if result and result.text:
        yield result.text
    else:
        yield from _reports([each for each in snapshot.agents if not each.parent])
    yield result.error if result else None
    if result and result.text and not snapshot.is_settled:
        yield from _reports([each for each in snapshot.latest if not each.parent])


def _reports(agents: list[Summary]) -> Iterator[str]:
    for each in agents:
        if each.receipt and each.receipt.text:
            if len(agents) > 1:
                yield f"## {each.id}  {one_line(each.task or '', 200)}"
            yield each.receipt.text


def _fields(snapshot: Snapshot, agent: Summary) -> Iterator[tuple[str, str | None]]:
    yield from (("id", agent.id), ("run", snapshot.run.id), ("parent", agent.parent))
    yield from (("agent", agent.agent), ("model", agent.model), ("task", one_line(agent.task or "", 200)))
    yield "status", snapshot.status_of(agent)
    yield "spent", _spent(agent.whole_bill)
    yield "last round", _spent(agent.bill) if agent.bill != agent.whole_bill else None
    yield from _receipt_fields(agent.receipt) if agent.receipt else ()
    yield "journal", str(snapshot.run.journal(agent.id))


def _spent(bill: Bill) -> str:
    return f"{bill.usage.total_tokens:,} tokens, {dollars(bill.cost_usd)}"


def _receipt_fields(report: Report) -> Iterator[tuple[str, str | None]]:
    yield "cause", report.cause and f"{report.cause}: {report.error}"
    yield "work", f"{counted(report.turns, 'turn')}, {report.duration_ms / 1000:.1f} s"
    yield "context", f"{report.tokens_read:,} tokens read, {report.tokens_returned:,} returned"
    exits = (
        (each.command, "cut short" if each.exit is None else f"exit {each.exit}") for each in report.commands
    )
    yield "commands", "\n".join(f"{one_line(command, 100)} ({how})" for command, how in exits)
    yield "changed", "\n".join(report.changed_files)
    yield "overwrote", "\n".join(report.overwritten_files)
    yield "branch", "\n".join(filter(None, (report.branch, *report.other_branches)))
    yield from (
        ("workspace", report.workspace),
        ("to apply", report.apply_command),
        ("to undo", report.undo_command),
    )
    yield "discarded", "\n".join(report.discarded_files)
    yield "denied", "\n".join(f"{each.tool_name}: {each.reason}" for each in report.denials)
    yield "unverified", "\n".join(report.unverified)
