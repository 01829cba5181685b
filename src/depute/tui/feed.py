"""The events of the agents' thread, folded for the screen at the screen's own pace."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from itertools import islice
from pathlib import Path

from depute.core import events
from depute.journal.file import Reader
from depute.journal.runs import Run
from depute.views.board import Activity, Board
from depute.views.transcript import Transcript

FRAME_SECONDS = 1 / 15
_JOURNAL_SECONDS = 0.02
_JOURNAL_TRIES = 100


class Feed:
    """One conversation's. Only the main agent's transcript is kept, and those that are being read."""

    def __init__(self) -> None:
        self.board = Board()
        self.conversation = Transcript()
        self.main: Activity | None = None
        self.progress: events.Progress | None = None
        """A slow step before the model can answer."""
        self._arrived: deque[events.Event] = deque()
        self._watched: dict[str, list[events.Event] | Transcript] = {}
        """A list holds what arrives while the journal is read."""

    def receive(self, event: events.Event) -> None:
        """From any thread."""
        self._arrived.append(event)

    def recall(self, run: Run, inherited: Iterable[events.Event] = ()) -> None:
        """Blocks. For a run that goes on, before any of its agents does. A new fork has only `inherited`."""
        warnings: list[str] = []
        self.board = Board.of(run, warnings.append)
        tops = self.board.tops
        self.main = next((each for each in tops if each.is_main), tops[0] if len(tops) == 1 else None)
        for agent in filter(lambda each: each.is_at_work, self.board):  # This process has the run's lock.
            agent.end("interrupted", agent.last_heard)
        past = Reader(run.journal(self.main.id), lambda _: None).new_events() if self.main else inherited
        for event in past:
            for each in event.history if isinstance(event, events.Forked) else [event]:
                self.conversation.apply(each)
        for warning in warnings:
            self.conversation.warn(warning)

    def catch_up(self) -> list[events.Event]:
        """Applies what has arrived, and gives it."""
        arrived = [self._arrived.popleft() for _ in range(len(self._arrived))]
        for event in arrived:
            self._apply(event)
        return arrived

    def _apply(self, event: events.Event) -> None:
        self.board.apply(event)
        if (agent := self.board.agents.get(event.agent_id)) and agent.is_main:
            self.main = agent
        is_mains = agent and agent is self.main and not isinstance(event, events.Forked)  # See `recall`.
        if is_mains or isinstance(event, events.Notice):
            self.conversation.apply(event)
        if isinstance(event, events.Progress | events.Reserved | events.TextDelta | events.Ended):
            self.progress = event if isinstance(event, events.Progress) else None
        match self._watched.get(event.agent_id):
            case list() as held:
                held.append(event)
            case Transcript() as transcript:
                transcript.apply(event)

    @asynccontextmanager
    async def watching(self, agent: Activity, journal: Path) -> AsyncIterator[Transcript]:
        """The agent's transcript from its beginning, which follows its events meanwhile."""
        held: list[events.Event] = [events.TextDelta(text) for text in ["".join(agent.streamed)] if text]
        self._watched[agent.id] = held
        try:
            transcript = await _read(journal, agent.stored_events)
            for event in held:
                transcript.apply(event)
            self._watched[agent.id] = transcript
            yield transcript
        finally:
            self._watched.pop(agent.id, None)


async def _read(journal: Path, count: int) -> Transcript:
    """Its first `count` events. The last few may still be on their way to the disk."""
    transcript = Transcript()
    reader = Reader(journal, transcript.warn)

    def read_on() -> int:
        found = list(islice(reader.new_events(), count)) if journal.exists() else []
        for event in found:
            transcript.apply(event)
        return len(found)

    for _ in range(_JOURNAL_TRIES):
        if not (count := count - await asyncio.to_thread(read_on)):
            return transcript
        await asyncio.sleep(_JOURNAL_SECONDS)
    transcript.warn(f"Part of this is missing from {journal}.")
    return transcript
