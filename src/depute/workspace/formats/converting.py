"""Each conversion has a process of its own, so a file that crashes or hangs its parser fails one call."""

import asyncio
import os
import sys
from pathlib import Path
from subprocess import PIPE
from weakref import WeakValueDictionary

import msgspec
from msgspec import Struct

from depute.core.errors import ToolError
from depute.core.workspace import Content
from depute.workspace.running import running

MAX_SECONDS = 30
MAX_AT_ONCE = max(4, os.cpu_count() or 1)

# What Python needs to find its packages. A parser sees no key.
_PASSED_ON = ("HOME", "PYTHON", "LD_LIBRARY_PATH")

_slots: WeakValueDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakValueDictionary()


class ImageJob(Struct, frozen=True, tag=True):
    pass


class PdfJob(Struct, frozen=True, tag=True, kw_only=True):
    pages: str | None
    """As the model wrote it. None is the whole document."""
    max_bytes: int
    max_images: int


class HtmlJob(Struct, frozen=True, tag=True):
    url: str


Job = ImageJob | PdfJob | HtmlJob


async def convert(job: Job, source: Path | bytes, name: str) -> Content:
    """Raises `ToolError`, with a message that begins with `name`."""
    path, data = ([str(source)], b"") if isinstance(source, Path) else ([], source)
    command = [sys.executable, "-P", "-m", f"{__package__}.child", msgspec.json.encode(job).decode(), *path]
    environ = {key: value for key, value in os.environ.items() if key.startswith(_PASSED_ON)}
    try:
        async with (
            _slots.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(MAX_AT_ONCE)),
            running(
                *command, cwd="/", env=environ, stdin=PIPE, stdout=PIPE, stderr=PIPE, start_new_session=True
            ) as process,
            asyncio.timeout(MAX_SECONDS),
        ):
            output, complaint = await process.communicate(data)
    except TimeoutError:
        raise ToolError(f"{name} took more than {MAX_SECONDS} s to convert.") from None
    except OSError as error:
        raise ToolError(f"{name} cannot be converted: {error.strerror}.") from None
    if process.returncode:
        last_words = complaint.decode(errors="replace").strip().rpartition("\n")[2][:200]
        raise ToolError(f"{name} cannot be converted: {last_words or 'its parser crashed'}.")
    outcome: Content | str = msgspec.json.decode(output, type=Content | str)
    if isinstance(outcome, str):
        raise ToolError(f"{name} {outcome}")
    return outcome
