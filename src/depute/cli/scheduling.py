"""What `depute schedule` does and prints."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from depute.cli.terminal import say, say_json, warn
from depute.cluster.connecting import connect
from depute.cluster.founding import needs_tree
from depute.cluster.records import Records
from depute.cluster.schedules.drawing import Wish, draw
from depute.cluster.schedules.templates import Template, last_run
from depute.cluster.schedules.timetable import Entry, Timetable
from depute.cluster.store import Store
from depute.core.errors import StorageError
from depute.core.text import one_line, well_formed
from depute.runtime.options import Options
from depute.runtime.places import find_places
from depute.views.columns import table
from depute.views.snapshot import Snapshot

_T = TypeVar("_T")

_HEADINGS = ("NAME", "CRON", "ZONE", "NEXT", "LAST RUN", "STATUS", "AGENT", "TASK")
_TASK_WIDTH = 50


def add(wish: Wish, options: Options, *, fires_now: bool) -> None:
    draft = draw(wish, options)
    entry = _with_timetable(
        options.get("cluster") or "", draft.store, lambda it: it.add(draft, warn, fires_now=fires_now)
    )
    say(f"Added {wish.name}, in the zone {wish.timing.zone}. It next fires on {_next(entry)}.")
    say(_on_the_tree(draft.template, wish))
    if fires_now:
        say("It also fires now. `depute schedule list` shows the run once a worker has begun it.")
    if entry.problem:
        warn(entry.problem)


def _on_the_tree(template: Template, wish: Wish) -> str:
    if template.remote:
        return f"Each firing fetches {template.remote}, and sees only the files and hooks that are there."
    if not needs_tree(template.job):
        return "Each firing fetches the repositories that the items name."
    why = "" if wish.wants_snapshot else ", since this project has no remote. --repo names one"
    return f"Each firing works on the files as they are now{why}."


def remove(name: str, address: str, folder: str | None) -> None:
    store = Store.open(folder, find_places(), may_found=False)
    was_known = _with_timetable(address, store, lambda it: it.remove(name))
    say(f"Removed {name}." if was_known else f"Removed {name} from the store. This server did not have it.")
    if (run := last_run(store, name)) and run.is_live:
        warn(f"Its last run goes on. To stop it: depute tasks stop {run.id}")


def show(address: str, folder: str | None, *, as_json: bool) -> None:
    store = Store.open(folder, find_places(), may_found=False)
    entries = _with_timetable(address, store, Timetable.entries)
    listed = list(map(_as_json, entries))
    if as_json:
        say_json(listed)
    elif not entries:
        warn("This store has no schedules. `depute schedule add` makes one.")
    else:
        say("\n".join(table([_HEADINGS, *map(_row, entries, listed)])))
        for each in listed:
            if each["problem"]:
                say(f"{each['name']}: {each['problem']}")
            if (last := each["last_run"]) and last["error"]:
                say(f"{last['id']}: {one_line(last['error'], 1000)}")


def _with_timetable(address: str, store: Store, use: Callable[[Timetable], Awaitable[_T]]) -> _T:
    async def reach() -> _T:
        return await use(Timetable(await connect(address), store))

    return asyncio.run(reach())


def _as_json(entry: Entry) -> dict[str, Any]:
    template = entry.template
    return {
        "name": entry.name,
        "cron": template and template.timing.cron,
        "timezone": template and template.timing.zone,
        "next": template and entry.next and template.timing.local(entry.next).isoformat(),
        "agent": template and template.job.agent,
        "task": template and template.job.task,
        "repository": template and template.remote and well_formed(str(template.remote)),
        "last_run": entry.last_run and _outcome(entry.last_run),
        "skipped": entry.skipped,
        "problem": entry.problem and well_formed(entry.problem),
        "temporal_id": entry.temporal_id,
    }


def _outcome(run: Records) -> dict[str, str | None]:
    try:
        snapshot = Snapshot(run, warn)
        status = snapshot.status
    except StorageError as error:  # One that is damaged must not hide the rest.
        return {"id": run.id, "status": "unknown", "error": well_formed(str(error))}
    return {"id": run.id, "status": status, "error": snapshot.result.error if snapshot.result else None}


def _row(entry: Entry, fields: dict[str, Any]) -> list[str]:
    last, task = fields["last_run"] or {}, one_line(fields["task"] or "", _TASK_WIDTH)
    when = (fields["cron"], fields["timezone"], _next(entry))
    return [
        each or "-" for each in (entry.name, *when, last.get("id"), last.get("status"), fields["agent"], task)
    ]


def _next(entry: Entry) -> str:
    template = entry.template
    return f"{template.timing.local(entry.next):%a %Y-%m-%d %H:%M %Z}" if template and entry.next else "never"
