"""An agent's time limit."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

# Of what a parent has left, it keeps this much to hear its children and answer.
_LAST_TURN_SHARE = 0.2
_LAST_TURN_SECONDS = 60


class Clock:
    """A child's stands still while it queues, and runs out before its parent's. A top agent's never stops."""

    def __init__(self, seconds: float | None, parent: "Clock | None") -> None:
        self._now = asyncio.get_running_loop().time
        self._left = seconds or math.inf
        self._since: float | None = None
        self._is_childs = parent is not None
        self._cut_off = parent._end_for_child() if parent else math.inf
        self._timeout = asyncio.timeout(None)

    @asynccontextmanager
    async def enforced(self) -> AsyncIterator[None]:
        """Raises `TimeoutError`."""
        async with self._timeout:
            self._schedule()
            yield

    @property
    def has_run_out(self) -> bool:
        return self._timeout.expired()

    @property
    def was_cut_short(self) -> bool:
        """Its parent's time was the shorter."""
        return self._timeout.when() == self._cut_off

    def start(self) -> None:
        if self._since is None:
            self._since = self._now()
            self._schedule()

    @contextmanager
    def queueing(self) -> Iterator[None]:
        if not self._is_childs or self._since is None:
            yield
            return
        self._left, self._since = self._left - (self._now() - self._since), None
        self._schedule()
        try:
            yield
        finally:
            self.start()

    def _end_for_child(self) -> float:
        now = self._now()
        end = min(self._cut_off, (self._since or now) + self._left)
        return end - min(_LAST_TURN_SECONDS, (end - now) * _LAST_TURN_SHARE)

    def _schedule(self) -> None:
        end = min(self._cut_off, math.inf if self._since is None else self._since + self._left)
        if not self.has_run_out:
            self._timeout.reschedule(end if end < math.inf else None)
