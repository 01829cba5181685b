"""Opening a run on a cluster, new or stored. Each function raises `UsageError` or `StorageError`."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager

from msgspec import Struct
from temporalio.client import Client

from depute.cluster import founding
from depute.cluster.chartering import check_options, draw_charter
from depute.cluster.connecting import connect, has_workers
from depute.cluster.flow import Ticket
from depute.cluster.papers import Job
from depute.cluster.preferences import notices_on_settings
from depute.cluster.records import Records
from depute.cluster.store import Store
from depute.cluster.submitting import Submitter
from depute.core.calling import to_the_end
from depute.core.errors import UsageError
from depute.core.events import Event, Notice
from depute.journal.runs import COMMAND_JOB, Run
from depute.runtime.options import Options
from depute.runtime.places import find_places
from depute.runtime.setup import Setup, load_setup
from depute.workspace.locking import exclusively

Show = Callable[[Event], None]

_ADDRESSING = ("cluster", "store", "queue", "resume")


class Session(Struct, frozen=True):
    submitter: Submitter
    setup: Setup
    sitting: int


async def open_for_program(options: Options, show: Show) -> Session:
    if (wanted := options.get("resume")) is None:
        return await _open_new(options, None, show)
    check_options(options)
    store = await asyncio.to_thread(Store.open, options.get("store"), find_places(), may_found=False)
    run = store.run(wanted)
    submitter = await _reconnect(run, store, options, show)
    setup = await asyncio.to_thread(founding.set_up_again, run, options)
    async with _alone_on(run, store):
        return Session(submitter, setup, await to_the_end(founding.renew, run, store, setup))


async def submit_command(job: Job, options: Options, show: Show) -> tuple[Submitter, Ticket]:
    session = await _open_new(options, job, show)
    return session.submitter, await session.submitter.submit(job, session.sitting)


async def resume_command(found: Run, options: Options, show: Show) -> tuple[Submitter, Ticket, Job]:
    """Attaches to the job if the cluster has it, and otherwise begins another sitting."""
    check_options(options)
    store = await asyncio.to_thread(Store.open, found.folder.parents[1], find_places())
    run, flags = store.run(found.id), [name for name in options if name not in _ADDRESSING]
    if not await asyncio.to_thread(lambda: run.last_sitting):
        raise UsageError(f"Run {run.id} never began. `depute tasks show {run.id}` says why.")
    if not await asyncio.to_thread(lambda: run.is_of_a_command):
        how = f"depute.Runtime(cluster=..., store=..., resume={run.id!r})"
        raise UsageError(f"A program began this run, and only it can go on, with {how}.")
    job = await asyncio.to_thread(run.job, COMMAND_JOB)
    submitter = await _reconnect(run, store, options, show)
    async with _alone_on(run, store):
        if ticket := await submitter.find(COMMAND_JOB):
            if flags:
                raise UsageError(
                    f"Run {run.id} is under way, so it cannot take new flags ({', '.join(flags)}). "
                    "Drop them, or stop it first."
                )
            return submitter, ticket, job
        setup = await asyncio.to_thread(founding.set_up_again, run, options) if flags else None
        if setup:
            founding.vet(job, setup)
        sitting = await to_the_end(founding.renew, run, store, setup)
        return submitter, await submitter.submit(job, sitting), job


@asynccontextmanager
async def _alone_on(run: Records, store: Store) -> AsyncIterator[None]:
    """Of two that resume a run at once, the second must find the first one's sitting."""
    with ExitStack() as stack:
        with founding.in_the_store(store):
            await to_the_end(stack.enter_context, exclusively(run.folder / "resuming.lock"))
        yield


async def _open_new(options: Options, job: Job | None, show: Show) -> Session:
    check_options(options)
    setup = await asyncio.to_thread(load_setup, options)
    charter = draw_charter(setup)
    if job:
        await asyncio.to_thread(founding.vet, job, setup)
    store = await asyncio.to_thread(founding.store_for, setup, job)
    queue, client = store.queue(options.get("queue")), await connect(options.get("cluster") or "")
    notices = [
        *setup.notices,
        *notices_on_settings(setup),
        *await _on_workers(client, store, options.get("queue")),
    ]

    def fill(draft: Records) -> None:
        notices.extend(founding.take_snapshot(setup, draft.snapshot, job))

    manifest = founding.manifest_for(setup, store)
    run = await to_the_end(founding.found, store, options.get("session_id"), manifest, charter, fill)
    for notice in notices:
        show(Notice(notice))
    return Session(Submitter(client, store, queue, run, show), setup, 1)


async def _reconnect(run: Records, store: Store, given: Options, show: Show) -> Submitter:
    if not (manifest := await asyncio.to_thread(run.manifest)):
        raise UsageError(f"The store {store.folder} has no run {run.id}.")
    queue = given.get("queue") or manifest.options.get("queue")
    client = await connect(given.get("cluster") or manifest.options["cluster"])
    for notice in await _on_workers(client, store, queue):
        show(Notice(notice))
    return Submitter(client, store, store.queue(queue), run, show)


async def _on_workers(client: Client, store: Store, queue: str | None) -> list[str]:
    if await has_workers(client, store.queue(queue)):
        return []
    advice = "Start `depute worker` with the same --cluster, --store and --queue."
    return [f"{store.lacks_worker(queue)}, so the run waits for one. {advice}"]
