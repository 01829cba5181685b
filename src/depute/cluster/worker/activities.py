"""What Temporal asks of a worker."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress

from msgspec import Struct, field
from temporalio import activity
from temporalio.exceptions import ApplicationError

from depute.cluster import closing
from depute.cluster.flow import Ticket, Verdict
from depute.cluster.records import Records
from depute.cluster.store import Store, named
from depute.cluster.worker.fence import SupersededError
from depute.cluster.worker.parts import Part
from depute.cluster.worker.sittings import Sittings
from depute.core.calling import end_tasks
from depute.core.errors import DeputeError
from depute.core.text import well_formed
from depute.providers.registry import Providers
from depute.runtime.redaction import redact
from depute.workspace.sandbox import Sandbox

_LOOK_SECONDS = 0.25
_STOPPED = Verdict("stopped", halts=True)

_log = logging.getLogger("depute")


class Activities(Struct, kw_only=True):
    store: Store
    sittings: Sittings
    providers: Providers
    sandbox: Sandbox
    tell: Callable[[str], None]
    at_work: int = 0
    lookout: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(4))
    """Heartbeats wait for it, so it is not the pool that agents' calls can fill."""

    @activity.defn
    async def perform(self, ticket: Ticket, index: int) -> Verdict:
        self.at_work += 1
        work = asyncio.create_task(self._perform(ticket, index))
        try:
            while True:
                try:
                    return await asyncio.shield(work)
                except asyncio.CancelledError:
                    # The server may only be down. If another try has begun, the fence will say so.
                    why = activity.cancellation_details()
                    if work.done() or not (why and (why.timed_out or why.not_found)):
                        raise
        finally:
            await end_tasks(work)
            self.at_work -= 1

    @activity.defn
    async def left(self, ticket: Ticket, start: int, end: int) -> list[int]:
        """The items of a page that have no answer."""
        async with self._privately(ticket):
            if not await self._goes_on(ticket):
                return [start]  # That will say so.
            answered = await asyncio.to_thread(self._run(ticket).answer_files, ticket.job, ticket.sitting)
            return [index for index in range(start, end) if index not in answered]

    @activity.defn
    async def close(self, ticket: Ticket, halted_by: str | None) -> None:
        async with self._privately(ticket):
            await asyncio.to_thread(self.store.check_is_there)
            await asyncio.to_thread(closing.sum_up, self._run(ticket), ticket.job, ticket.sitting, halted_by)

    async def _perform(self, ticket: Ticket, index: int) -> Verdict:
        async with self._privately(ticket):
            if not await self._goes_on(ticket):
                return _STOPPED
            async with self.sittings.joined(ticket) as sitting:
                part = Part(
                    ticket=ticket,
                    index=index,
                    job=await asyncio.to_thread(sitting.job, ticket.job),
                    sitting=sitting,
                    providers=self.providers,
                    sandbox=self.sandbox,
                    tell=self.tell,
                )
                try:
                    return await self._watch_over(part)
                except SupersededError:
                    if await asyncio.to_thread(lambda: sitting.run.last_sitting) > ticket.sitting:
                        return _STOPPED
                    raise

    async def _watch_over(self, part: Part) -> Verdict:
        work = asyncio.create_task(part.perform(activity.info().attempt))
        try:
            # A worker that cannot see the store falls silent here, so that another takes over.
            while not (await asyncio.wait([work], timeout=_LOOK_SECONDS))[0]:
                activity.heartbeat()
                if not await self._goes_on(part.ticket, part):
                    return _STOPPED
            return work.result()
        finally:
            await end_tasks(work)

    async def _goes_on(self, ticket: Ticket, part: Part | None = None) -> bool:
        def look() -> bool:
            if not self._run(ticket).goes_on(ticket.job, ticket.sitting):
                self.store.check_is_there()  # A share that has dropped off stops no run.
                return False
            if part:
                part.check_is_current()
            return True

        return await asyncio.get_running_loop().run_in_executor(self.lookout, look)

    def _run(self, ticket: Ticket) -> Records:
        named(ticket.job, "job")
        return self.store.run(ticket.run)

    @asynccontextmanager
    async def _privately(self, ticket: Ticket) -> AsyncIterator[None]:
        """Temporal keeps an error's words, so it hears only that there was one."""
        try:
            yield
        except Exception as error:
            _log.debug("A part of run %s failed", ticket.run, exc_info=True)
            trouble = redact(well_formed(str(error)))
            self.tell(f"Leaving a part of run {ticket.run} for another try: {trouble}")
            if not isinstance(error, SupersededError):
                with suppress(OSError, DeputeError):
                    await asyncio.to_thread(self._run(ticket).note_trouble, ticket.sitting, trouble)
            raise ApplicationError("The worker's log says why.", type=type(error).__name__) from None
