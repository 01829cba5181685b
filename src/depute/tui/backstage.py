"""The thread on which agents run, so that neither they nor the screen wait for the other's turn."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager
from typing import Any, TypeVar, overload

from depute.core.calling import to_the_end

_T = TypeVar("_T")


class Bridge:
    """Calls a function on another thread's event loop. Cancelling the call cancels it there."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop

    def soon(self, function: Callable[[], object]) -> None:
        self._loop.call_soon_threadsafe(function)

    @overload
    async def __call__(self, function: Callable[..., Awaitable[_T]], /, *arguments: Any) -> _T: ...
    @overload
    async def __call__(self, function: Callable[..., _T], /, *arguments: Any) -> _T: ...
    async def __call__(self, function: Callable[..., Any], /, *arguments: Any) -> Any:
        async def call() -> Any:
            result = function(*arguments)
            return await result if inspect.isawaitable(result) else result

        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call(), self._loop))


@asynccontextmanager
async def backstage() -> AsyncIterator[Bridge]:
    opened: Future[tuple[Bridge, asyncio.Event]] = Future()

    async def serve() -> None:
        opened.set_result((Bridge(asyncio.get_running_loop()), closing := asyncio.Event()))
        await closing.wait()

    thread = asyncio.create_task(to_the_end(asyncio.run, serve()))
    bridge, closing = await asyncio.wrap_future(opened)
    try:
        yield bridge
    finally:
        bridge.soon(closing.set)
        await thread
