"""What the agents are doing, for progress notifications and for the user."""

import asyncio
from collections.abc import Callable

from depute.core import events
from depute.core.text import clip_middle, printable

_LINE_BYTES = 200


class Activity:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._tops: dict[str, str] = {}
        """The id of each agent's top agent."""
        self._names: dict[str, str] = {}
        self._lines: dict[str, str] = {}
        self._noted: set[str] = set()
        self._untold: list[str] = []
        self._changes: dict[str, asyncio.Future[None]] = {}

    def show(self, event: events.Event) -> None:
        match event:
            case events.Started() | events.Resumed():
                self._tops[event.agent_id] = self._tops.get(event.parent_id or "", event.agent_id)
                self._names[event.agent_id] = event.started.agent
                self._doing(event, f"started on {event.started.model}")
            case events.ToolStarted(tool=tool, subject=subject):
                self._doing(event, f"{tool} {subject}")
            case events.Retrying(delay=delay, reason=reason):
                self._doing(event, f"retrying in {delay:.1f} s: {reason}")
            case events.Progress(label, done, total):
                amount = f": {done * 100 // total}%" if total else ""
                self._lines[""] = f"{label}{amount}" if done != total else ""
            case events.Charged():
                self._lines[""] = ""
            case events.Notice(text) if text not in self._noted:
                self._noted.add(text)
                self._untold.append(text)
                self._warn(text)

    def _doing(self, event: events.Event, what: str) -> None:
        line = " ".join(f"{self._names[event.agent_id]}: {clip_middle(what, _LINE_BYTES, ' ... ')}".split())
        top_id = self._tops[event.agent_id]
        self._lines[top_id] = printable(line)
        if change := self._changes.pop(top_id, None):
            change.set_result(None)

    def latest(self, top_id: str) -> str:
        """A model's download holds up every agent, so that comes first."""
        return self._lines.get("") or self._lines.get(top_id, "starting")

    def take_notices(self) -> list[str]:
        """Few users see a server's log, so each warning also goes to the client, once."""
        untold, self._untold = self._untold, []
        return untold

    def next_change(self, top_id: str) -> "asyncio.Future[None]":
        return self._changes.setdefault(top_id, asyncio.get_running_loop().create_future())

    def stir(self) -> None:
        """Wakes every call that waits."""
        while self._changes:
            self._changes.popitem()[1].set_result(None)
