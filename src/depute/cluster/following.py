"""A run's events as the workers write them, and the receipts among them."""

import asyncio
import os
import time
from collections.abc import Callable, Iterable
from itertools import chain

from depute.core.batching import Batched
from depute.core.events import Ended, Event, Resumed, Started, StoredEvent
from depute.core.receipt import Report
from depute.journal.file import Reader
from depute.journal.runs import Run

_JOURNALS_AT_ONCE = 256
_LEAST_PAUSE_SECONDS = 0.1
_IDLE_SHARE = 10


class Follower:
    def __init__(self, run: Run, show: Callable[[Event], None], warn: Callable[[str], None]) -> None:
        self._run = run
        self._show = show
        self._warn = warn
        self._readers: dict[str, Reader] = {}
        self._retired: set[str] = set()
        self._began: dict[str, float] = {}
        self._receipts: dict[str, Report] = {}
        self.catch_up = Batched(self._read_on)

    @property
    def reports(self) -> list[Report]:
        """Each parent before its children."""
        return sorted(self._receipts.values(), key=lambda each: self._began.get(each.id, 0))

    def receipt(self, agent_id: str) -> Report | None:
        return self._receipts.get(agent_id)

    def retire(self, agents: Iterable[str]) -> None:
        """Their journals were whole when they were last read."""
        for name in (f"{each}.jsonl" for each in agents):
            self._retired.add(name)
            self._readers.pop(name, None)

    async def _read_on(self) -> None:
        for name in await asyncio.to_thread(os.listdir, self._run.folder):
            if name.endswith(".jsonl") and name not in self._retired and name not in self._readers:
                self._readers[name] = Reader(self._run.folder / name, self._warn)
        readers = list(self._readers.values())
        for start in range(0, len(readers), _JOURNALS_AT_ONCE):
            for event in await asyncio.to_thread(_new_events, readers[start : start + _JOURNALS_AT_ONCE]):
                self._note(event)
                self._show(event)

    def _note(self, event: StoredEvent) -> None:
        match event:
            case Started():
                self._began[event.agent_id] = event.time
            case Resumed():
                self._receipts.pop(event.agent_id, None)
            case Ended(report):
                self._receipts[event.agent_id] = report


def pause_after(began: float) -> float:
    """A look at a large run takes longer, so looks are spaced to keep the share nearly idle."""
    return max(_LEAST_PAUSE_SECONDS, (time.monotonic() - began) * _IDLE_SHARE)


def _new_events(readers: list[Reader]) -> list[StoredEvent]:
    return sorted(chain.from_iterable(each.new_events() for each in readers), key=lambda event: event.time)
