"""A run's search processes: few at once, and one for all the agents that wait for the same search."""

import asyncio
import os
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from depute.core.calling import end_tasks
from depute.core.errors import ToolError

MAX_OUTPUT_BYTES = 8 * 1024 * 1024
MAX_SECONDS = 60

_AT_ONCE = min(16, 2 * (os.cpu_count() or 1))


class _Wanted(Struct):
    search: "asyncio.Task[tuple[bytes, bool]]"
    askers: int = 0


class SearchQueue:
    """Nobody joins a search that has begun: it may have passed a file that the newcomer has changed."""

    def __init__(self, at_once: int = _AT_ONCE) -> None:
        self._places = asyncio.Semaphore(at_once)
        self._unbegun: dict[Hashable, _Wanted] = {}

    async def run(self, command: list[str], folder: Path, environ: dict[str, str]) -> tuple[bytes, bool]:
        """The output, and whether it is all there is. Raises `ToolError`."""
        key = folder, *command, *environ.items()

        async def take_turn() -> tuple[bytes, bool]:
            async with self._places:
                del self._unbegun[key]
                return await _run(command, folder, environ)

        if not (wanted := self._unbegun.get(key)):
            wanted = self._unbegun[key] = _Wanted(asyncio.create_task(take_turn()))
        wanted.askers += 1
        try:
            return await asyncio.shield(wanted.search)
        finally:
            wanted.askers -= 1
            if not wanted.askers and not wanted.search.done():
                if self._unbegun.get(key) is wanted:
                    del self._unbegun[key]
                await end_tasks(wanted.search)


async def _run(command: list[str], folder: Path, environ: dict[str, str]) -> tuple[bytes, bool]:
    """The output, and whether it is all there is."""
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *command, cwd=folder, env=environ, stdin=asyncio.subprocess.DEVNULL, stdout=pipe, stderr=pipe
        )
    except OSError as error:
        raise ToolError(f"The search could not start: {error.strerror}.") from None
    assert process.stdout
    output, complete = bytearray(), False
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(MAX_SECONDS):
                while len(output) < MAX_OUTPUT_BYTES and not complete:
                    output += (chunk := await process.stdout.read(1024 * 1024))
                    complete = not chunk
    finally:
        if not complete and process.returncode is None:
            process.kill()
        _, complaint = await process.communicate()
    if complete and process.returncode and complaint and not output:
        raise ToolError(complaint.decode(errors="replace").strip())
    return bytes(output), complete
