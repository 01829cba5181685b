"""Letting one request write a shared prefix to the server's cache before the others ask for it.

An entry can be read only once the reply that wrote it has begun. Siblings that all start together
would each pay for the whole prefix.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from depute.core.model import Request

# Servers cache no less than 512 to 1,024 tokens, which take about four bytes each.
_LEAST_BYTES = 3500
_CACHE_SECONDS = 240
_PATIENCE_SECONDS = 10


class Warmer:
    def __init__(self) -> None:
        self._prefixes: dict[int, tuple[asyncio.Event, float]] = {}

    @asynccontextmanager
    async def turn(self, request: Request) -> AsyncIterator[Callable[[], None]]:
        """Gives the function to call when the reply begins. A failure frees those who wait too."""
        size = len(request.system) + sum(len(tool.description) for tool in request.tools)
        if len(request.messages) > 1 or size < _LEAST_BYTES:
            yield lambda: None
            return
        now, key = time.monotonic(), hash((request.system, *(tool.name for tool in request.tools)))
        self._prefixes = {each: entry for each, entry in self._prefixes.items() if entry[1] > now}
        if key in self._prefixes:
            warm = self._prefixes[key][0]
            with suppress(TimeoutError):
                await asyncio.wait_for(warm.wait(), _PATIENCE_SECONDS)
        else:
            warm = asyncio.Event()
        self._prefixes[key] = warm, now + _CACHE_SECONDS
        try:
            yield warm.set
        finally:
            warm.set()
