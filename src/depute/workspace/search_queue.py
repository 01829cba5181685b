"""A run's search processes: few at once, and one for all the agents that wait for the same search."""

import asyncio
import os
from collections.abc import Hashable
from pathlib import Path
from subprocess import DEVNULL, PIPE

from msgspec import Struct

from depute.core.calling import end_tasks
from depute.core.errors import ToolError
from depute.workspace.running import running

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
    output = bytearray()
    try:
        async with (
            running(*command, cwd=folder, env=environ, stdin=DEVNULL, stdout=PIPE, stderr=PIPE) as process,
            asyncio.timeout(MAX_SECONDS),
        ):
            assert process.stdout
            assert process.stderr
            while chunk := await process.stdout.read(1024 * 1024):
                output += chunk
                if len(output) >= MAX_OUTPUT_BYTES:
                    return bytes(output), False
            complaint = await process.stderr.read()
            await process.wait()
    except TimeoutError:
        return bytes(output), False
    except OSError as error:
        raise ToolError(f"The search could not start: {error.strerror}.") from None
    if process.returncode and complaint and not output:
        raise ToolError(complaint.decode(errors="replace").strip())
    return bytes(output), True
