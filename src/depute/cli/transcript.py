"""The output of `depute tasks logs`."""

import heapq
import textwrap
import time
from collections.abc import Iterator
from itertools import islice

from depute.cli.terminal import say, say_json, warn
from depute.core import events
from depute.journal.file import Reader
from depute.journal.letters import POLL_SECONDS
from depute.journal.runs import Run
from depute.runtime.finding import find

_BATCH = 16


def show_logs(prefix: str, *, follow: bool, as_json: bool) -> None:
    run, found = find(prefix)
    agent_id = found if found and run.journal(found).exists() else None  # A worktree has no journal.
    for event in _events(run, agent_id, follow=follow):
        if as_json:
            say_json(event, indent=0)
            continue
        when = time.strftime("%H:%M:%S", time.localtime(event.time))
        for title, text in _entries(event):
            head = f"{when} {title}" if agent_id else f"{when} {event.agent_id[:6]} {title}"
            # Indented, so that no line of a model's or a file's can pass for a heading.
            say(f"{head}\n{textwrap.indent(text.rstrip(), '    ')}" if text.strip() else head)


def _events(run: Run, agent_id: str | None, *, follow: bool) -> Iterator[events.StoredEvent]:
    readers: dict[str, Reader] = {}
    while True:
        goes_on, last = follow and run.is_live, None
        for path in run.folder.glob(f"{agent_id or '*'}.jsonl"):
            readers.setdefault(path.name, Reader(path, warn))
        for last in heapq.merge(*map(_in_batches, readers.values()), key=_time):
            yield last
        if not goes_on or (agent_id and isinstance(last, events.Ended)):
            return
        time.sleep(POLL_SECONDS)


def _in_batches(reader: Reader) -> Iterator[events.StoredEvent]:
    """The file is closed between them, since a run can have more journals than a process can have open."""
    while batch := list(islice(reader.new_events(), _BATCH)):
        yield from batch


def _time(event: events.StoredEvent) -> float:
    return event.time


def _entries(event: events.StoredEvent) -> Iterator[tuple[str, str]]:
    match event:
        case events.Started():
            yield f"{event.agent} starts on {event.model}", ""
        case events.Resumed(started):
            yield f"{started.agent} goes on with {started.model}", ""
        case events.Prompted(text, from_caller):
            yield "is asked:" if from_caller else "is told:", text
        case events.Replied(reply):
            yield from [("says:", reply.text)] if reply.text else ()
            yield from (("calls:", f"{call.name} {call.arguments}") for call in reply.calls)
        case events.ToolFinished(result):
            yield "gets an error:" if result.is_error else "gets:", result.content
        case events.Compacted(opening):
            yield "starts afresh from:", opening
        case events.Notice(text) | events.Retrying(reason=text) | events.TurnedAway(text):
            yield "note:", text
        case events.Ended(report):
            yield f"ends {report.status}", report.error or ""
