"""Ceilings on cost and tokens. A request holds its worst case before it is sent."""

import asyncio
import math
from collections.abc import Iterable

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

    def times_in(self, room: "Spend") -> float:
        return min(room.tokens / self.tokens, room.usd / self.usd if self.usd > 0 else math.inf)


class Budget:
    """What is spent from a budget is spent from its parent too."""

    def __init__(self, usd: float | None, tokens: int | None, parent: "Budget | None" = None) -> None:
        self._unspent = Spend(math.inf if usd is None else usd, math.inf if tokens is None else tokens)
        self._holds: list[Spend] = []
        self._chain: list[Budget] = [self, *(parent._chain if parent else ())]
        self._settled: asyncio.Event = parent._settled if parent else asyncio.Event()

    @property
    def unspent(self) -> Spend:
        """Counting what other requests hold, most of which comes back."""
        return _least(budget._unspent for budget in self._chain)

    def try_to_hold(self, worst: Spend) -> bool:
        if not worst.fits(_least(each._unspent - sum(each._holds, Spend()) for each in self._chain)):
            return False
        for budget in self._chain:
            budget._holds.append(worst)
        return True

    def settle(self, held: Spend, spent: Spend) -> None:
        for budget in self._chain:
            budget._holds.remove(held)
            budget._unspent -= spent
        self._settled.set()
        self._settled.clear()

    async def next_settlement(self) -> None:
        await self._settled.wait()


def _least(amounts: Iterable[Spend]) -> Spend:
    usd, tokens = zip(*((each.usd, each.tokens) for each in amounts), strict=True)
    return Spend(min(usd), min(tokens))
