"""Running one of depute's own short programs, which may be given up at any moment."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any


@asynccontextmanager
async def running(*command: str, **options: Any) -> AsyncIterator[asyncio.subprocess.Process]:
    """The process has gone when the block is left. Raises `OSError` if it cannot start."""
    # asyncio's own kill, which a cancelled start also uses, may reap the child. Its watcher then warns.
    starting = asyncio.create_task(asyncio.create_subprocess_exec(*command, **options))
    try:
        yield await asyncio.shield(starting)
    finally:
        with suppress(OSError):  # A failed start has been raised, or must not hide a cancellation.
            await _end(await starting)


async def _end(process: asyncio.subprocess.Process) -> None:
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGKILL)
    await process.communicate()
