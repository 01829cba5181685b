"""`--input-format stream-json`: a user's message on each line of standard input."""

import asyncio
import sys
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from typing import BinaryIO, Literal

import msgspec

from depute.core.errors import UsageError
from depute.core.text import size_in_words


class _Text(msgspec.Struct):
    type: Literal["text"]
    text: str


class _Message(msgspec.Struct):
    content: str | list[_Text]


class _Line(msgspec.Struct):
    type: Literal["user"]
    message: _Message


async def user_messages(most_bytes: int) -> AsyncIterator[str]:
    # Not `sys.stdin` itself, whose lock the interpreter would want at exit.
    stream, number = open(sys.stdin.fileno(), "rb", closefd=False), 0  # noqa: ASYNC230, SIM115
    is_empty = True
    while line := await _read_line(stream, most_bytes):
        number += 1
        if len(line) > most_bytes:
            raise UsageError(f"Line {number} of the input is longer than {size_in_words(most_bytes)}.")
        if not line.strip():
            continue
        try:
            content = msgspec.json.decode(line.decode("utf-8-sig"), type=_Line).message.content
        except (ValueError, RecursionError) as error:
            raise UsageError(f"Line {number} of the input is not a user's text message: {error}.") from None
        is_empty = False
        yield content if isinstance(content, str) else "\n\n".join(block.text for block in content)
    if is_empty:
        raise UsageError("The input has no message.")


async def _read_line(stream: BinaryIO, most_bytes: int) -> bytes:
    """On a thread that does not hold up the exit, as one of the loop's own would."""
    line = Future[bytes]()
    line.set_running_or_notify_cancel()
    threading.Thread(target=lambda: line.set_result(stream.readline(most_bytes + 1)), daemon=True).start()
    return await asyncio.wrap_future(line)
