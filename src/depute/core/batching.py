"""One piece of work for all who ask at the same time."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

_T = TypeVar("_T")


class Batched(Generic[_T]):
    """Callers share a run of `work`, but never one that began before they asked."""

    def __init__(self, work: Callable[[], Awaitable[_T]]) -> None:
        self._work = work
        self._current: asyncio.Task[_T] | None = None
        self._next: asyncio.Task[_T] | None = None

    async def __call__(self) -> _T:
        return await asyncio.shield(self.request())

    def request(self) -> asyncio.Task[_T]:
        if self._next is None:
            self._next = asyncio.create_task(self._run())
        return self._next

    async def _run(self) -> _T:
        if self._current and not self._current.done():
            await asyncio.wait([self._current])
        self._current, self._next = self._next, None
        return await self._work()

    async def drain(self) -> None:
        if last := self._next or self._current:
            await asyncio.wait([last])
