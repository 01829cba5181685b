"""The output of `depute tasks list` and `depute tasks show`."""

import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec

from depute.cli import stored
from depute.cli.result import answer
from depute.cli.terminal import say, say_fields, say_json, warn, width
from depute.core.receipt import Bill, Report
from depute.core.text import counted, dollars, one_line
from depute.journal.summary import Summary
from depute.runtime.finding import find
from depute.views.columns import filled
from depute.views.snapshot import Snapshot

_AGENTS_LISTED = 8


def show_runs(limit: int, *, everywhere: bool, as_json: bool) -> None:
    snapshots = [Snapshot(run, warn) for run in islice(stored.latest(everywhere=everywhere), limit)]
    if as_json:
        say_json([_run_json(each, in_full=False) for each in snapshots])
    elif snapshots:
        say("\n".join(line for each in snapshots for line in _lines(each, _AGENTS_LISTED)))
    else:
        warn("There are no runs." if everywhere else "This project has no runs. --all lists those of others.")


def show_one(prefix: str, *, as_json: bool) -> None:
    run, agent_id = find(prefix)
    snapshot = Snapshot(run, warn)
    agent = next((each for each in snapshot.agents if each.id == agent_id), None)
    if as_json:
        say_json(_agent_json(snapshot, agent, in_full=True) if agent else _run_json(snapshot, in_full=True))
        return
    if agent:
        say_fields(_fields(snapshot, agent))
    else:
        say("\n".join(_lines(snapshot, None)))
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


def _agent_json(snapshot: Snapshot, agent: Summary, *, in_full: bool) -> dict[str, Any]:
    brief = {
        "id": agent.id,
        "parent": agent.parent,
        "run": snapshot.run.id,
        "agent": agent.agent,
        "model": agent.model,
        "status": snapshot.status_of(agent),
        "cause": agent.receipt and agent.receipt.cause,
        "task": agent.task,
        "cost_usd": agent.bill.cost_usd,
        "all_rounds_cost_usd": agent.whole_bill.cost_usd,
        "journal": str(snapshot.run.journal(agent.id)),
    }
    return brief | (msgspec.to_builtins(agent.receipt) if in_full and agent.receipt else {})


def _run_json(snapshot: Snapshot, *, in_full: bool) -> dict[str, Any]:
    return {
        "id": snapshot.run.id,
        "status": snapshot.status,
        "cwd": next((each.cwd for each in snapshot.agents), None),
        "started": next((each.began for each in snapshot.agents), None),
        "cost_usd": snapshot.cost_usd,
        **(
            answer(snapshot.result.text, snapshot.result.data, snapshot.result.error)
            if snapshot.result and in_full
            else {}
        ),
        "agents": [_agent_json(snapshot, each, in_full=in_full) for each in snapshot.agents],
    }


def _lines(snapshot: Snapshot, most: int | None) -> Iterator[str]:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(snapshot.run.last_written))
    yield "  ".join(
        (
            snapshot.run.id,
            snapshot.status,
            when,
            counted(len(snapshot.agents), "agent"),
            dollars(snapshot.cost_usd),
        )
    )
    room, depths = width(), dict[str | None, int]({None: 0})
    for agent in snapshot.agents[:most]:
        depths[agent.id] = depths[agent.parent] + 1
        margin = "  " * depths[agent.id]
        start = f"{margin}{agent.id}  {snapshot.status_of(agent):11}  {one_line(agent.agent, 40)}  "
        about = (agent.errand and agent.errand.description) or agent.task or ""
        yield filled(start, about, room)
    if rest := Counter(map(snapshot.status_of, snapshot.agents[most:] if most else ())):
        yield f"  and {', '.join(f'{count:,} {status}' for status, count in rest.items())}"
