"""One agent for each item of a list, side by side, with each result as soon as it is known."""

import asyncio
import uuid
from collections.abc import AsyncGenerator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from depute import DeputeError, Report, Runtime
from depute.core.calling import end_tasks
from depute.core.text import with_input
from depute.workflows.brake import Brake, is_a_fault
from depute.workflows.placeholders import command_for, task_for
from depute.workflows.refine import Failure, Standard, see_through


class Result(Struct, frozen=True):
    index: int
    item: str
    report: Report
    rounds: int
    failure: Failure | None


class SweepError(DeputeError):
    """Items were left unstarted, since they would have met the same failure."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.summary)
        self.failure = failure


async def each(
    runtime: Runtime,
    agent: str,
    task: str,
    items: Sequence[str],
    *,
    shared: str = "",
    standard: Standard | None = None,
    **terms: Any,
) -> AsyncGenerator[Result]:
    """Yields each result as it comes. Raises `SweepError` after the last, if items are left.

    `{}` is the item, in the task and in the standard's command. `shared` is input for every agent, and
    `terms` are those of `runtime.start`. A resumed run must be given the same items in the same order.
    """
    standard = standard or Standard()
    for command in (
        dict.fromkeys(command_for(standard.until, item) for item in items) if standard.until else ()
    ):
        await runtime.vet_check(command)

    async def is_news(result: Result) -> bool:
        if not result.failure or result.failure.halts or not is_a_fault(result.failure.cause):
            return False
        return await runtime.step(f"item {result.index}: failed", lambda: sitting) == sitting

    brake, started, sitting = Brake(), 0, uuid.uuid4().hex
    failures: dict[str | None, Failure] = {}
    working: set[asyncio.Task[Result]] = set()
    ended: asyncio.Queue[asyncio.Task[Result]] = asyncio.Queue()
    try:
        while True:
            while started < len(items) and len(working) < runtime.concurrency and not brake.is_on:
                one = work_on(runtime, agent, task, started, items[started], shared, standard, **terms)
                working.add(work := asyncio.create_task(one))
                work.add_done_callback(ended.put_nowait)
                started += 1
            if not working:
                break
            working.remove(work := await ended.get())
            failure = (result := work.result()).failure
            cause = failure.cause if failure else None
            brake.note(cause, halts=bool(failure and failure.halts), is_news=await is_news(result))
            failures |= {cause: failure} if failure else {}
            yield result
    finally:
        await end_tasks(*working)
    if brake.is_on and started < len(items):
        raise SweepError(failures[brake.cause])


async def work_on(
    runtime: Runtime,
    agent: str,
    task: str,
    index: int,
    item: str,
    shared: str,
    standard: Standard,
    **terms: Any,
) -> Result:
    """One item of a sweep."""
    text = with_input(task_for(task, item), shared)
    standard = replace(standard, until=standard.until and command_for(standard.until, item))
    terms = {**runtime.terms_for(item), **terms}
    last = await see_through(runtime, agent, text, standard, key=f"item {index}", **terms)
    return Result(index, item, last.report, last.rounds, last.failure)
