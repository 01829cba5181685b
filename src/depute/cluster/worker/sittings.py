"""What the parts of one run share on a worker, kept for as long as they keep coming."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache
from pathlib import Path

from depute.cluster.flow import Ticket
from depute.cluster.records import Records
from depute.cluster.store import Store
from depute.cluster.worker.capping import Capper
from depute.cluster.worker.grounds import Ground
from depute.cluster.worker.pooling import Pool
from depute.core.calling import to_the_end
from depute.runtime.setup import Setup

_IDLE_SECONDS = 60

_Key = tuple[Path, int]
"""The charter, and when it was written: a run may be deleted, and another be given its name."""


class Sitting:
    def __init__(self, run: Records, capper: Capper, quarters: Path) -> None:
        self.run = run
        self.capper = capper
        self.quarters = quarters
        self.pool = Pool(run.purse, capper.limits, capper.unpriced_tokens)
        self.job = lru_cache(maxsize=64)(run.job)
        """Blocks."""
        self._snapshot: Ground | None = None
        self._unpacking = asyncio.Lock()

    async def snapshot(self) -> Ground:
        """Raises `StorageError`."""
        async with self._unpacking:
            if not self._snapshot:
                ground = Ground(self.quarters, self.capper, None)
                try:
                    await to_the_end(ground.unpack, self.run.snapshot)
                except BaseException:
                    await ground.aclose()
                    raise
                self._snapshot = ground
        return self._snapshot

    async def aclose(self) -> None:
        await self.pool.aclose()
        if self._snapshot:
            await self._snapshot.aclose()


class Sittings:
    def __init__(self, store: Store, own: Setup, quarters: Path) -> None:
        self._store = store
        self._own = own
        self._quarters = quarters
        self._open: dict[_Key, Sitting] = {}
        self._timers: dict[_Key, asyncio.TimerHandle] = {}
        self._closing: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def joined(self, ticket: Ticket) -> AsyncIterator[Sitting]:
        run = self._store.run(ticket.run)
        key = (file := run.charter_file(ticket.sitting)), (await asyncio.to_thread(file.stat)).st_mtime_ns
        if key not in self._open:
            charter = await asyncio.to_thread(run.charter, ticket.sitting)
            capper = Capper(own=self._own, charter=charter, store=self._store.folder)
            self._open[key] = self._open.get(key) or Sitting(run, capper, self._quarters)
        sitting = self._open[key]
        if timer := self._timers.pop(key, None):
            timer.cancel()
        sitting.pool.parts += 1
        try:
            yield sitting
        finally:
            sitting.pool.parts -= 1
            if not sitting.pool.parts:
                self._timers[key] = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._close, key)

    def _close(self, key: _Key) -> None:
        self._timers.pop(key).cancel()
        self._closing.add(closing := asyncio.create_task(self._open.pop(key).aclose()))
        closing.add_done_callback(self._closing.discard)

    async def aclose(self) -> None:
        for key in list(self._timers):
            self._close(key)
        await asyncio.gather(*self._closing)
