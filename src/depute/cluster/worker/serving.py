"""A worker, from its start until it has drained."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from datetime import timedelta
from pathlib import Path

from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from depute.cluster.connecting import connect, has_workers, secret_variables
from depute.cluster.flow import FOREVER, Flow
from depute.cluster.schedules.beginning import Beginner
from depute.cluster.schedules.firing import Firing
from depute.cluster.store import Store
from depute.cluster.worker.activities import Activities
from depute.cluster.worker.quarters import quarters
from depute.cluster.worker.sittings import Sittings
from depute.core.errors import DeputeError, UsageError
from depute.core.text import counted
from depute.core.withholding import withhold
from depute.runtime import redaction
from depute.runtime.options import Options
from depute.runtime.places import find_places
from depute.runtime.services import allow_open_files, providers_for
from depute.runtime.setup import Setup, as_flag, load_setup
from depute.workspace import sandbox

SLOTS_A_CORE = 4

_WATCH_SECONDS = 5
_CLOSING_SECONDS = 1
"""For the runs whose last agents ended in a drain to be closed, since no other worker may be there."""


async def serve(
    options: Options,
    *,
    slots: int | None,
    rate: float | None,
    tell: Callable[[str], None],
    until: Callable[[], Awaitable[object]],
) -> None:
    """After `until`, it takes no more parts, and ends once those that it has are done."""
    slots, places = slots or SLOTS_A_CORE * (os.cpu_count() or 1), find_places()
    store = await asyncio.to_thread(Store.open, options.get("store"), places)
    queue, client = store.queue(options.get("queue")), await connect(options.get("cluster") or "")
    await has_workers(client, queue)  # A wrong namespace or key shows here.
    withhold(secret_variables())
    async with AsyncExitStack() as stack:
        folder = stack.enter_context(quarters(places.state))
        own = await asyncio.to_thread(_own_setup, options, folder)
        providers = await stack.enter_async_context(aclosing(providers_for(own)))
        redaction.remember(own.environ, providers.key_variables)
        allow_open_files(slots + own.settings.limits.concurrency)
        activities = Activities(
            store=store,
            sittings=await stack.enter_async_context(aclosing(Sittings(store, own, folder))),
            providers=providers,
            sandbox=await sandbox.detect(own.settings.sandbox, own.environ),
            tell=tell,
        )
        beginner = Beginner(store=store, own=own, quarters=folder, tell=tell)
        planner = Worker(
            client,
            task_queue=queue,
            workflows=[Flow, Firing],
            activities=[activities.left, activities.close],
            no_remote_activities=True,
            workflow_runner=UnsandboxedWorkflowRunner(),
            debug_mode=True,  # Otherwise a busy machine is taken for a deadlock.
            disable_eager_activity_execution=True,  # It would pass the queue, and so the rate.
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
            graceful_shutdown_timeout=FOREVER,
        )
        worker = Worker(
            client,
            task_queue=queue,
            activities=[activities.perform, activities.left, activities.close, beginner.begin],
            max_concurrent_activities=slots,
            max_task_queue_activities_per_second=rate,
            max_heartbeat_throttle_interval=timedelta(seconds=own.settings.limits.heartbeat_seconds / 6),
            graceful_shutdown_timeout=FOREVER,
        )
        model = providers.main(
            flag if isinstance(flag := options.get("model"), str) else None, own.claude.model
        )
        manner = f"{counted(slots, 'slot')}, sandbox {activities.sandbox.backend}, default model {model.name}"
        tell(f"Working for the queue {queue} ({manner}).")
        stack.callback(asyncio.create_task(_watch(client, queue, tell)).cancel)
        async with _running(planner) as planning, _running(worker) as working:
            asked = asyncio.ensure_future(until())
            await asyncio.wait([planning, working, asked], return_when=asyncio.FIRST_COMPLETED)
            if not asked.cancel():
                tell(f"Draining, with {counted(activities.at_work, 'agent')} at work.")
                await worker.shutdown()
                await asyncio.sleep(_CLOSING_SECONDS)


def _own_setup(options: Options, folder: Path) -> Setup:
    """No project counts. Paths in the flags are made absolute, since each checkout reads them again."""
    own: Options = options | {"cwd": folder, "store": None, "queue": None, "cluster": None}
    if settings := options.get("settings"):
        own["settings"] = _absolute(as_flag(settings) or "")
    own["mcp_config"] = [_absolute(as_flag(each) or "") for each in options.get("mcp_config") or ()]
    own["plugin_dirs"] = [os.path.abspath(each) for each in options.get("plugin_dirs") or ()]
    own["add_dirs"] = [os.path.abspath(each) for each in options.get("add_dirs") or ()]
    return load_setup(own)


def _absolute(json_or_file: str) -> str:
    return os.path.abspath(json_or_file) if os.path.exists(json_or_file) else json_or_file


@asynccontextmanager
async def _running(worker: Worker) -> AsyncIterator["asyncio.Task[None]"]:
    running = asyncio.create_task(worker.run())
    try:
        yield running
    except DeputeError:  # The other one has failed.
        running.cancel()
        raise
    if not running.done():
        await worker.shutdown()
    try:
        await running
    except RuntimeError as error:
        raise DeputeError(f"The worker has lost its queue: {error.__cause__ or error}.") from None


async def _watch(client: Client, queue: str, tell: Callable[[str], None]) -> None:
    """Temporal's client goes on trying in silence."""
    is_down = False
    while True:
        await asyncio.sleep(_WATCH_SECONDS)
        try:
            await has_workers(client, queue)
        except UsageError as error:
            if not is_down:
                tell(f"{error} Agents that have begun go on.")
            is_down = True
        else:
            if is_down:
                tell("The Temporal server answers again.")
            is_down = False
