"""Where one agent's events go, and the state that follows from them."""

import time
from collections.abc import Callable, Iterable

from depute.core.events import Event, Preamble, Progress, StoredEvent, TextDelta
from depute.delegation.dealings import Dealings
from depute.journal.file import Journal
from depute.loop.conversation import Conversation
from depute.loop.outcome import Draft, Inbox
from depute.reports.tally import Tally


class State:
    """All that an agent knows and has done. Replaying its journal gives the same as living it."""

    def __init__(self, history: Iterable[StoredEvent]) -> None:
        self.conversation = Conversation(Preamble("", ()))
        self.draft = Draft()
        self.inbox = Inbox()
        self.tally = Tally()
        self.dealings = Dealings()
        for event in history:
            self.apply(event)

    def apply(self, event: StoredEvent) -> None:
        for part in (self.conversation, self.draft, self.inbox, self.tally, self.dealings):
            part.apply(event)


class AgentRecorder:
    def __init__(
        self,
        ids: tuple[str, str | None],
        journal: Journal,
        keepers: list[Callable[[StoredEvent], None]],
        followers: list[Callable[[Event], None]],
    ) -> None:
        """`ids` are the agent's and its parent's. `keepers` get only what the journal gets."""
        self._ids = ids
        self._journal = journal
        self._keepers = [journal.append, *keepers]
        self._followers = followers

    def emit(self, event: Event) -> None:
        event.agent_id, event.parent_id = self._ids
        event.time = round(time.time(), 3)
        if not isinstance(event, TextDelta | Progress):
            for keep in self._keepers:
                keep(event)
        for follow in self._followers:
            follow(event)

    async def flush(self) -> None:
        await self._journal.flush()
