"""Where one agent's events go."""

import time
from collections.abc import Callable

from depute.core.events import Event, Progress, TextDelta
from depute.journal import Journal


class AgentRecorder:
    def __init__(self, agent_id: str, journal: Journal, readers: list[Callable[[Event], None]]) -> None:
        self.journal = journal
        self._agent_id = agent_id
        self._readers = readers

    def emit(self, event: Event) -> None:
        event.agent_id, event.time = self._agent_id, round(time.time(), 3)
        if not isinstance(event, TextDelta | Progress):
            self.journal.append(event)
        for read in self._readers:
            read(event)

    async def flush(self) -> None:
        await self.journal.flush()
