"""A place among the agents that run at once."""

import asyncio
import heapq
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from itertools import count

from depute.delegation.clock import Clock


class Seating:
    """Finishes what has begun before it begins more: a parent's time runs on while its children queue."""

    def __init__(self, places: int) -> None:
        self._free = places
        self._queue: list[tuple[float, int, asyncio.Future[None]]] = []
        self._tickets = count()
        self._door = asyncio.Lock()

    async def arrive(self) -> None:
        """Agents come in one by one, each behind the work that the loop and its threads already have.

        So a process that is busy takes in no more than it can serve, and they wait while they are small.
        """
        async with self._door:
            await asyncio.to_thread(lambda: None)

    async def acquire(self, rank: float) -> None:
        """The highest rank goes first, and within it the earliest."""
        if self._free:
            self._free -= 1
            return
        turn = asyncio.get_running_loop().create_future()
        heapq.heappush(self._queue, (-rank, next(self._tickets), turn))
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.release()
            raise

    def release(self) -> None:
        while self._queue:
            *_, turn = heapq.heappop(self._queue)
            if not turn.cancelled():
                turn.set_result(None)
                return
        self._free += 1


class Seat:
    """A parent gives its place up while it waits, so no depth of nesting can fill the queue with waiters."""

    def __init__(self, places: Seating, clock: Clock, depth: int) -> None:
        self._rank: float = depth
        self._clock = clock
        self._places = places
        self._is_held = False
        self._waits = 0
        self._taking = asyncio.Lock()

    async def take(self) -> None:
        async with self._taking:
            if not self._is_held:
                with self._clock.queueing():
                    await self._places.acquire(self._rank)
                self._is_held, self._rank = True, math.inf
        if self._waits:  # Another of its calls has begun to wait meanwhile.
            self.leave()

    @property
    def is_given_up(self) -> bool:
        return bool(self._waits)

    def leave(self) -> None:
        if self._is_held:
            self._is_held = False
            self._places.release()

    @asynccontextmanager
    async def given_up(self, rest: Callable[[], None]) -> AsyncIterator[None]:
        """The last of several waits to end queues for a place again."""
        self._waits += 1
        self.leave()
        rest()
        try:
            yield
        finally:
            self._waits -= 1
        if not self._waits:
            await self.take()
