"""The process of a stdio server. It starts without the SDK, so the two load side by side."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from depute.core.interpreter import base_interpreter
from depute.mcp.entry import ServerConfig
from depute.mcp.terms import MAX_MESSAGE_BYTES, Terms

_TAIL_BYTES = 8000
_SECONDS_TO_END = 5


class Tail:
    """The last of what a server wrote that was no message."""

    def __init__(self) -> None:
        self._data = b""

    def add(self, data: bytes) -> None:
        self._data = (self._data + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]

    def __str__(self) -> str:
        return self._data.decode(errors="replace").strip()


@asynccontextmanager
async def running(
    config: ServerConfig, terms: Terms, tail: Tail
) -> AsyncIterator[asyncio.subprocess.Process]:
    """Raises `OSError` or `ValueError` if it cannot start. On the way out, all that it started is ended."""
    if config.data:
        with suppress(OSError):  # Most servers keep nothing there.
            await asyncio.to_thread(config.data.mkdir, mode=0o700, parents=True, exist_ok=True)
    far_end, lifeline = os.pipe()
    try:
        process = await asyncio.create_subprocess_exec(
            *(base_interpreter(), "-I", "-S", Path(__file__).with_name("keeper.py"), str(far_end)),
            *config.command,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            cwd=terms.cwd / config.cwd,
            env=terms.environ_of(config),
            pass_fds=[far_end],
            start_new_session=True,
            limit=MAX_MESSAGE_BYTES,
        )
    except BaseException:
        os.close(lifeline)
        raise
    finally:
        os.close(far_end)
    assert process.stdin
    errors = asyncio.create_task(_drain(process.stderr, tail))
    try:
        yield process
    finally:
        if not process.stdin.is_closing():
            process.stdin.transport.abort()
        os.close(lifeline)
        try:
            async with asyncio.timeout(_SECONDS_TO_END):
                await asyncio.gather(errors, _drain(process.stdout, Tail()), process.wait())
        except TimeoutError:
            if process.returncode is None:
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)


async def _drain(pipe: asyncio.StreamReader | None, tail: Tail) -> None:
    while pipe and (data := await pipe.read(1024 * 1024)):
        tail.add(data)
