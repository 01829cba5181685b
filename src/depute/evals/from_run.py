"""Making a case of a past run."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from depute.core import events
from depute.core.errors import UsageError
from depute.core.globs import literally
from depute.core.receipt import Report
from depute.core.text import first_few, numbered, printable, well_formed
from depute.evals.appending import append_case
from depute.evals.cases import load_suite
from depute.evals.homes import Home, agent_named, file_stem, home_of, own_file
from depute.evals.masking import Mask
from depute.evals.recovering import Recovered, Recovery
from depute.journal.file import read_journal
from depute.journal.runs import Runs
from depute.journal.summary import Summary
from depute.runtime.setup import Setup
from depute.workspace.sandbox.folders import remove_tree

_CITATIONS = 3
_CHANGED_FILES = 10
_INLINE_BYTES = 100_000
_SPARE_TURNS = 5


class Made(Struct, frozen=True, kw_only=True):
    case: str
    file: str
    fixture: str | None
    not_recovered: list[str]


def case_from_run(wanted: str, setup: Setup, *, name: str | None, path: Path | None) -> Made:
    """`wanted` is the id of a run or of one of its agents. Raises `UsageError`."""
    run, agent_id = Runs(setup.places.state).find(wanted)
    summaries = run.summaries()
    chosen = [each for each in summaries if (each.id == agent_id if agent_id else not each.parent)]
    if len(chosen) != 1:
        ids = first_few([each.id for each in chosen], 5)
        raise UsageError(f"Run {run.id} has {len(chosen)} top agents, not one. Name the agent: {ids}.")
    own, history = chosen[0], list(read_journal(run.journal(chosen[0].id)))
    started = next(each for each in history if isinstance(each, events.Started))
    delegates = list(dict.fromkeys(each.agent for each in summaries if each.parent == own.id))
    if (is_request := own.agent == "main") and not delegates:
        raise UsageError(f"The main agent of run {run.id} started no agent, so there is none to test.")
    definition = setup.roster.find(delegates[0] if is_request else own.agent)
    path = path.absolute() if path else own_file(definition, setup)
    home = home_of(path.parent, setup)
    suite = load_suite(path) if home.inside(path).exists() else None
    if suite and agent_named(suite.agent, home, setup) != definition:
        raise UsageError(f"{path} is for {suite.agent}, not {definition.name}. Name another file.")
    taken = {each.name for each in suite.cases} if suite else set()
    if name in taken:
        raise UsageError(f"{path} has a case {name!r} already. Give another name with --case.")
    mask = Mask(setup.environ, ())
    task, *later = map(mask.hide, _messages(history, started))
    stem = "-".join(file_stem(task).lower().split("-")[:5])
    name = name or next(each for each in numbered(stem) if each not in taken)
    others = (event for each in summaries if each is not own for event in read_journal(run.journal(each.id)))
    start = Recovery(run, started, setup).recover({*_files_read([*history, *others], started.cwd)})
    gaps = [*start.gaps, *["Only the first message is kept."] * bool(later)]
    changes = {file: text and mask.hide(text) for file, text in _changes(start, gaps).items()}
    expect = {"delegates_to": delegates} if is_request else _expectations(own, started.cwd, gaps)
    fixture = _write_fixture(start, name, home)
    case = {
        "name": name,
        "folder": fixture and str(fixture.relative_to(home.folder)),
        "changes": changes,
        "request" if is_request else "task": task,
        "expect": expect,
    }
    gaps = [printable(well_formed(each)) for each in gaps]
    remarks = [f"From run {run.id}. Add what the report must say.", *gaps]
    try:
        path = append_case({k: v for k, v in case.items() if v}, remarks, definition.name, path, home)
    except BaseException:
        if fixture:
            remove_tree(fixture)
        raise
    show = setup.places.show
    return Made(case=name, file=show(path), fixture=show(fixture) if fixture else None, not_recovered=gaps)


def _messages(history: Sequence[events.StoredEvent], started: events.Started) -> list[str]:
    """Paths in the project become relative, so that they lead into the copy."""
    texts = [each.text for each in history if isinstance(each, events.Received) and each.from_caller]
    texts = texts or [each.text for each in history if isinstance(each, events.Prompted) and each.from_caller]
    if not texts:
        raise UsageError(f"The journal of {started.agent_id} has no task.")
    return [each.replace(f"{started.cwd}/", "") for each in texts]


def _files_read(history: Sequence[events.StoredEvent], cwd: str) -> Iterator[str]:
    failed = {
        each.result.call_id
        for each in history
        if isinstance(each, events.ToolFinished) and each.result.is_error
    }
    for event in history:
        if isinstance(event, events.ToolStarted) and event.tool == "Read" and event.call_id not in failed:
            yield os.path.relpath(os.path.join(cwd, event.subject), cwd)
        elif isinstance(event, events.Ended):
            yield from (ref.rpartition(":")[0] for ref in _places(event.report, cwd))


def _places(report: Report, cwd: str) -> list[str]:
    refs = (each.ref for each in report.citations if each.verdict == "verified" and each.kind == "line")
    inside = (ref.removeprefix(f"{cwd}/") for ref in refs)
    return [ref for ref in inside if ref.partition(":")[2].replace("-", "").isdecimal() and _is_inside(ref)]


def _is_inside(name: str) -> bool:
    return not os.path.isabs(name) and {"..", ".git"}.isdisjoint(name.split("/"))


def _expectations(own: Summary, cwd: str, gaps: list[str]) -> dict[str, Any]:
    """What the run did that another good one would do too."""
    if not (report := own.receipt) or report.status != "completed":
        gaps.append("The run did not complete, so the case expects only that the next one does.")
        return {"status": "completed"}
    changed = [f"/{literally(each)}" for each in report.changed_files if _is_inside(each)]
    asked = own.commission.schema if own.commission else None
    expect = {
        "schema": asked != own.field("output_schema") and asked,
        "citations": "verified",
        "cites": _places(report, cwd)[:_CITATIONS],
        "changed": changed[:_CHANGED_FILES],
        "unchanged": not changed,
        "max_turns": 2 * report.turns + _SPARE_TURNS,
    }
    return {key: value for key, value in expect.items() if value}


def _changes(start: Recovered, gaps: list[str]) -> dict[str, str | None]:
    """A case file holds only modest text, so any other content goes to the fixture."""
    changes: dict[str, str | None] = {}
    moved = []
    for name, data in start.uncommitted.items():
        text = None if data is None else data.decode(errors="replace")
        if (
            data
            and text
            and (len(data) > _INLINE_BYTES or text.encode() != data or well_formed(name) != name)
        ):
            start.committed[name] = data
            moved.append(name)
        else:
            changes[name] = text
    gaps += [f"These are large or not text, so they start committed: {first_few(moved, 10)}."] * bool(moved)
    return changes


def _write_fixture(start: Recovered, name: str, home: Home) -> Path | None:
    if not start.committed:
        return None
    choices = (home.folder / "fixtures" / each for each in numbered(file_stem(name)))
    folder = next(each for each in choices if not os.path.lexists(each))
    home.inside(folder)
    for file, data in start.committed.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(data)
        (folder / file).chmod(0o755 if file in start.programs else 0o644)
    return folder
