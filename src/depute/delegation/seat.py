"""A place among the agents that run at once."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from depute.delegation.clock import Clock


class Seat:
    """A parent gives its place up while it waits, so no depth of nesting can fill the queue with waiters."""

    def __init__(self, places: asyncio.Semaphore, clock: Clock) -> None:
        self._clock = clock
        self._places = places
        self._is_held = False
        self._waits = 0
        self._taking = asyncio.Lock()

    async def take(self) -> None:
        async with self._taking:
            if not self._is_held:
                with self._clock.queueing():
                    await self._places.acquire()
                self._is_held = True
        if self._waits:  # Another of its calls has begun to wait meanwhile.
            self.leave()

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
