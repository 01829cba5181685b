"""Agents as the rows of a tree."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Self

from depute.views.board import Activity


class Outline:
    def __init__(self, tops: Iterable[Activity], below: Callable[[Activity], Sequence[Activity]]) -> None:
        """`below` gives the children to show."""
        self.rows: list[Activity] = []
        self._below = below
        self._add(tops)
        self.places = {agent.id: place for place, agent in enumerate(self.rows)}

    @classmethod
    def of_only(cls, agents: Sequence[Activity]) -> Self:
        ids, children = {each.id for each in agents}, defaultdict[str | None, list[Activity]](list)
        for agent in agents:
            children[agent.parent if agent.parent in ids else None].append(agent)
        return cls(children[None], lambda agent: children[agent.id])

    def _add(self, agents: Iterable[Activity]) -> None:
        for agent in agents:
            self.rows.append(agent)
            if agent.children:
                self._add(self._below(agent))

    def parent(self, agent: Activity) -> Activity | None:
        return self.rows[self.places[agent.parent]] if agent.parent in self.places else None

    def guides(self, agent: Activity) -> str:
        guides = ""
        while parent := self.parent(agent):
            last, other = ("  ", "\u2502 ") if guides else ("\u2514 ", "\u251c ")
            guides, agent = (last if self._below(parent)[-1] is agent else other) + guides, parent
        return guides
