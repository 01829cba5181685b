"""A wake-up that holds nothing while nobody waits, since a run keeps each agent that it ever had."""

import asyncio


class Bell:
    __slots__ = ("_rung",)

    def __init__(self) -> None:
        self._rung: asyncio.Event | None = None

    async def wait(self) -> None:
        """For the next ring."""
        self._rung = self._rung or asyncio.Event()
        await self._rung.wait()

    def ring(self) -> None:
        if self._rung:
            self._rung.set()
        self._rung = None
