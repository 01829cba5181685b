"""Turns for agents that own overlapping paths."""

import asyncio
from pathlib import Path


class Claim:
    """It takes its place in the queue at once, and learns its paths a little later."""

    def __init__(self, queue: list["Claim"]) -> None:
        self._queue = queue
        self._earlier = queue[:]
        self._paths: tuple[Path, ...] = ()
        self._is_known = asyncio.Event()
        self._is_released = asyncio.Event()
        queue.append(self)

    async def take(self, paths: tuple[Path, ...]) -> None:
        """It waits only for claims that came before it, so no two can wait for each other."""
        self._paths = paths
        self._is_known.set()
        while self._earlier and paths:
            other = self._earlier.pop()
            await other._is_known.wait()
            if any(
                one.is_relative_to(two) or two.is_relative_to(one) for one in paths for two in other._paths
            ):
                await other._is_released.wait()

    def release(self) -> None:
        self._queue.remove(self)
        self._earlier = []
        self._is_known.set()
        self._is_released.set()


class Claims:
    def __init__(self) -> None:
        self._queues: dict[str | None, list[Claim]] = {}

    def file(self, within: str | None) -> Claim:
        """`within` is the ancestor whose own claim, or own copy of the project, takes this one in."""
        return Claim(self._queues.setdefault(within, []))
