"""One provider's share of requests in flight: halved when it pushes back, and regained as replies arrive."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from depute.providers.failures import AttemptError, Kind

_GROWTH_PER_REPLY = 0.25


class Limiter:
    def __init__(self, retry_seconds: float) -> None:
        self._retry_seconds = retry_seconds
        self._width = math.inf
        self._active = 0
        self._narrowings = 0
        self._paused_until = 0.0
        self._throttled_since: float | None = None
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        """Waits for a turn, first come first served, and learns from how the attempt inside it ends."""
        await self._enter()
        narrowings = self._narrowings
        try:
            yield
        except AttemptError as failure:
            if failure.kind is Kind.THROTTLED:
                self._pause(failure.retry_after or 0)
                # Requests that were sent together fail together, and count as one signal.
                if narrowings == self._narrowings:
                    self._narrowings += 1
                    self._width = max(1, min(self._width, self._active) / 2)
            raise
        else:
            self._throttled_since = None
            self._width += _GROWTH_PER_REPLY
        finally:
            self._active -= 1
            self._freed.set()

    async def _enter(self) -> None:
        async with self._queue:
            while True:
                if (pause := self._paused_until - time.monotonic()) > 0:
                    await asyncio.sleep(pause)
                elif self._active + 1 > self._width:
                    self._freed.clear()
                    await self._freed.wait()
                else:
                    self._active += 1
                    return

    def _pause(self, seconds: float) -> None:
        """Holds every request back, until an outage outlasts the retries and the queue must drain."""
        now = time.monotonic()
        if self._throttled_since is None:
            self._throttled_since = now
        if now + seconds <= self._throttled_since + self._retry_seconds:
            self._paused_until = max(self._paused_until, now + seconds)
