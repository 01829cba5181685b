"""How many agents stand where, and which matter most. It is kept up by events, so no frame counts them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from depute.views.board import Activity, Board, Standing

_AT_WORK: tuple[Standing, ...] = ("running", "queued")


class Census:
    """The main agent is not counted: the conversation tells of it."""

    def __init__(self, board: Board) -> None:
        self._arrival: dict[str, int] = {}
        self._board = board
        self._status: dict[str, Standing] = {}
        self._with = defaultdict[Standing, dict[str, Activity]](dict)
        self._ended: dict[str, Activity] = {}
        """The latest last."""
        self._ended_lately: set[str] = set()
        """Since the last time that none was at work."""
        self.note(board.agents)

    def note(self, ids: Iterable[str]) -> None:
        """Of the agents that may have changed."""
        for agent in filter(None, map(self._board.agents.get, ids)):
            self._arrival.setdefault(agent.id, len(self._arrival))
            if not agent.is_main and (was := self._status.get(agent.id)) != agent.status:
                if was:
                    del self._with[was][agent.id]
                self._status[agent.id], self._with[agent.status][agent.id] = agent.status, agent
                self._ended.pop(agent.id, None)
                if not agent.is_at_work:
                    self._ended[agent.id] = agent
                    self._ended_lately.add(agent.id)
        if not self.is_any_at_work:
            self._ended_lately.clear()

    def __len__(self) -> int:
        return len(self._status)

    @property
    def counts(self) -> Counter[Standing]:
        return Counter({status: len(agents) for status, agents in self._with.items() if agents})

    @property
    def is_any_at_work(self) -> bool:
        return any(self._with[status] for status in _AT_WORK)

    def foremost(self, asking: Iterable[str], room: int, *, only_lately: bool) -> list[Activity]:
        """At most `room`, with their ancestors, by arrival: who asks, then who works, then who ended last."""
        chosen: dict[str, Activity] = {}
        for agent in islice(self._by_urgency(asking, room, only_lately), 2 * room):
            lacking = [each for each in lineage(agent, self._board) if each.id not in chosen]
            if not chosen or len(chosen) + len(lacking) <= room:
                chosen |= {each.id: each for each in lacking[:room]}
        return sorted(chosen.values(), key=lambda each: self._arrival[each.id])

    def _by_urgency(self, asking: Iterable[str], room: int, only_lately: bool) -> Iterator[Activity]:
        askers = sorted(filter(self._status.__contains__, asking), key=self._arrival.__getitem__)
        ended = islice(reversed(self._ended.values()), room)
        return chain(
            (self._board.agents[each] for each in askers),
            *(self._with[status].values() for status in _AT_WORK),
            (each for each in ended if not only_lately or each.id in self._ended_lately),
        )


def lineage(agent: Activity | None, board: Board) -> Iterator[Activity]:
    """Itself, then its ancestors."""
    while agent:
        yield agent
        agent = board.agents.get(agent.parent or "")
