"""Ceilings on cost and tokens. A request holds its worst case before it is sent."""

import asyncio
import math
from collections.abc import Iterator

from msgspec import Struct


class Spend(Struct, frozen=True):
    usd: float = 0
    tokens: float = 0

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(self.usd + other.usd, self.tokens + other.tokens)

    def __sub__(self, other: "Spend") -> "Spend":
        return Spend(self.usd - other.usd, self.tokens - other.tokens)

    def fits(self, room: "Spend") -> bool:
        return self.usd <= room.usd and self.tokens <= room.tokens


class Budget:
    """What is spent from a budget is spent from its parent too."""

    def __init__(self, usd: float | None, tokens: int | None, parent: "Budget | None" = None) -> None:
        self._left = Spend(math.inf if usd is None else usd, math.inf if tokens is None else tokens)
        self._unspent = self._left
        self._parent = parent
        self._holds = 0
        self._settled: asyncio.Event = parent._settled if parent else asyncio.Event()

    def _chain(self) -> Iterator["Budget"]:
        budget: Budget | None = self
        while budget:
            yield budget
            budget = budget._parent

    @property
    def room(self) -> Spend:
        """What is neither spent nor held."""
        return _least([budget._left for budget in self._chain()])

    @property
    def unspent(self) -> Spend:
        return _least([budget._unspent for budget in self._chain()])

    def hold(self, worst: Spend) -> None:
        for budget in self._chain():
            budget._left -= worst
            budget._holds += 1

    def settle(self, held: Spend, spent: Spend) -> None:
        for budget in self._chain():
            budget._left += held - spent
            budget._unspent -= spent
            budget._holds -= 1
        self._settled.set()
        self._settled.clear()

    async def wait_for_room(self) -> bool:
        """Waits until another request settles. False at once if none is under way."""
        if not any(budget._holds for budget in self._chain()):
            return False
        return await self._settled.wait()


def _least(amounts: list[Spend]) -> Spend:
    return Spend(min(each.usd for each in amounts), min(each.tokens for each in amounts))
