"""One store's schedules, as Temporal and the store have them. Raises `UsageError` or `StorageError`."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TypeVar

from msgspec import Struct
from temporalio.client import (
    Client,
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleAlreadyRunningError,
    ScheduleDescription,
    ScheduleHandle,
    ScheduleOverlapPolicy,
    SchedulePolicy,
    ScheduleSpec,
)
from temporalio.service import RPCError, RPCStatusCode

from depute.cluster.connecting import asking, has_workers
from depute.cluster.founding import in_the_store
from depute.cluster.records import Records
from depute.cluster.schedules import templates
from depute.cluster.schedules.drawing import Draft, in_use
from depute.cluster.schedules.firing import Call, Firing
from depute.cluster.schedules.templates import Shelf, Template
from depute.cluster.store import Store
from depute.core.calling import to_the_end
from depute.core.errors import StorageError, UsageError, did_you_mean

_T = TypeVar("_T")

# Firings that were missed come due together, so the first of them runs and the rest are skipped.
_POLICY = SchedulePolicy(overlap=ScheduleOverlapPolicy.SKIP, catchup_window=timedelta(days=365))
_ADD_AGAIN = "Remove it, and add it again."


class Entry(Struct, frozen=True, kw_only=True):
    name: str
    temporal_id: str
    template: Template | None
    next: datetime | None
    skipped: int
    """Firings that came while an earlier one was under way."""
    last_run: Records | None
    problem: str | None
    """Why it will not run."""


class Timetable(Struct, frozen=True):
    client: Client
    store: Store

    async def add(self, draft: Draft, tell: Callable[[str], None], *, fires_now: bool) -> Entry:
        queue = self.store.queue(draft.setup.options.get("queue"))
        notices = await to_the_end(draft.shelve)
        try:
            await self._create(draft.name, draft.template, queue)
        except BaseException:
            await to_the_end(Shelf.of(self.store, draft.name).remove)
            raise
        for notice in (*draft.notices, *notices):
            tell(notice)
        if fires_now:
            await self._ask(self._handle(draft.name).trigger())
        return await self._entry(draft.name)

    async def _create(self, name: str, template: Template, queue: str) -> None:
        timing, handle = template.timing, self._handle(name)
        call = Call(name, template.id, template.charter.heartbeat_seconds)
        schedule = Schedule(
            action=ScheduleActionStartWorkflow(Firing.run, call, id=handle.id, task_queue=queue),
            spec=ScheduleSpec(cron_expressions=[timing.cron], time_zone_name=timing.zone),
            policy=_POLICY,
        )
        async with asking(self.client):
            try:
                await self.client.create_schedule(handle.id, schedule)
            except ScheduleAlreadyRunningError:
                raise in_use(name) from None
            except RPCError as error:
                if error.status != RPCStatusCode.INVALID_ARGUMENT:
                    raise
                raise UsageError(f"Temporal refuses {timing.cron!r} in {timing.zone}: {error}.") from None
        try:
            if not ((found := await self._ask(handle.describe())) and found.info.next_action_times):
                raise UsageError(f"--cron {timing.cron!r} would never fire: no date fits it.")
        except BaseException:
            with suppress(UsageError):
                await self._ask(handle.delete())
            raise

    async def remove(self, name: str) -> bool:
        """Whether the server had it. That goes first, so that nothing is lost if it does not answer."""
        shelf, handle = Shelf.of(self.store, name), self._handle(name)
        if was_known := bool(await self._ask(handle.describe())):
            await self._ask(handle.delete())
        with in_the_store(self.store):
            if not (await to_the_end(shelf.remove) or was_known):
                hint = did_you_mean(name, await asyncio.to_thread(templates.names_in, self.store))
                raise UsageError(f"There is no schedule {name}.{hint} `depute schedule list` shows them.")
        return was_known

    async def entries(self) -> list[Entry]:
        """The server's listing lags, so it only suggests names to ask about."""
        stored, ending = set(await asyncio.to_thread(templates.names_in, self.store)), self._handle("").id
        async with asking(self.client):
            ids = [each.id async for each in await self.client.list_schedules()]
        others = {each.removesuffix(ending) for each in ids if each.endswith(ending)} - stored
        strays = [name for name in others if await self._ask(self._handle(name).describe())]
        return [await self._entry(name) for name in sorted([*stored, *strays])]

    async def _entry(self, name: str) -> Entry:
        handle = self._handle(name)
        found, template, problem = await self._ask(handle.describe()), None, None
        try:
            with in_the_store(self.store):
                template = await asyncio.to_thread(Shelf.of(self.store, name).template)
        except StorageError as error:
            problem = str(error)
        will_fire = found and template and not found.schedule.state.paused
        return Entry(
            name=name,
            temporal_id=handle.id,
            template=template,
            next=next(iter(found.info.next_action_times), None) if found and will_fire else None,
            skipped=found.info.num_actions_skipped_overlap if found else 0,
            last_run=await asyncio.to_thread(templates.last_run, self.store, name),
            problem=problem or await self._problem(found, template),
        )

    async def _problem(self, found: ScheduleDescription | None, template: Template | None) -> str | None:
        if not found:
            return (
                "This server does not have it, so it will not fire. A development server without "
                f"--db-filename forgets its schedules. {_ADD_AGAIN}"
            )
        if not template:
            return f"Only the server has it, so its firings run nothing. {_ADD_AGAIN}"
        if found.schedule.state.paused:
            return "It is paused in Temporal."
        queue = template.manifest.options.get("queue")
        if not await has_workers(self.client, self.store.queue(queue)):
            return f"{self.store.lacks_worker(queue)}, so a firing waits for one."
        return None

    def _handle(self, name: str) -> ScheduleHandle:
        return self.client.get_schedule_handle(f"{name}-{self.store.id}")

    async def _ask(self, request: Awaitable[_T]) -> _T | None:
        """None if the server has no such schedule."""
        async with asking(self.client):
            try:
                return await request
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:
                    raise
        return None
