"""Calling functions that may block, and seeing tasks to their end."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

_T = TypeVar("_T")


async def call(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """An ordinary function gets a thread of its own, so that it holds up no other agent and no timeout."""
    if inspect.iscoroutinefunction(function):
        return await function(*arguments, **keywords)
    outcome: Future[Any] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(function(*arguments, **keywords))
        except BaseException as error:
            # A future refuses StopIteration, and would raise SystemExit in the event loop.
            passes = isinstance(error, Exception) and not isinstance(error, StopIteration)
            outcome.set_exception(error if passes else RuntimeError(repr(error)))

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    result = await asyncio.wrap_future(outcome)
    return await result if inspect.isawaitable(result) else result


async def to_the_end(function: Callable[..., _T], /, *arguments: Any) -> _T:
    """Runs on a thread of its own. Cancelling waits for it, since it must not be left half done."""
    executor = ThreadPoolExecutor(1, "depute-work")
    work = asyncio.get_running_loop().run_in_executor(executor, function, *arguments)
    executor.shutdown(wait=False)
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        while not work.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([work])
        work.exception()
        raise


async def together(calls: Iterable[Coroutine[Any, Any, _T]]) -> list[_T]:
    """Their results, in order. The first error ends the rest, and is raised as itself once they have gone."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(each) for each in calls]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]


async def end_tasks(*tasks: "asyncio.Future[Any]") -> None:
    """Cancels them and waits until they have gone. Their errors are dropped."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
