"""Collects a command's output in bounded memory."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Self

from depute.core.shell import CommandResult
from depute.core.text import byte_size, clip_middle

MOST_KEPT = 64 * 1024 * 1024
"""Bytes of one command's output that are kept on disk."""


class Output:
    """Keeps both ends in memory and, once there is more than `limit`, the whole in a file in `folder`.

    With `path`, the whole goes there from the start.
    """

    def __init__(self, limit: int, folder: Path, path: Path | None = None) -> None:
        self.exit_code: int | None = None
        self._limit = limit
        self._folder = folder
        self._size = 0
        self._head = bytearray()
        self._tail = bytearray()
        self._file: BinaryIO | None = None
        self._path: Path | None = None
        if path:
            self._file, self._path = path.open("wb", buffering=0), path

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._size <= self._limit < byte_size(_text(self._head)):
            self._start_file()  # Bytes that are not text grow when they are decoded.
        if self._size > MOST_KEPT:
            self._keep(f"\n[Only the first {MOST_KEPT:,} of {self._size:,} bytes are kept.]\n".encode())
        if self._file:
            self._file.close()

    def write(self, data: bytes) -> None:
        before, self._size = self._size, self._size + len(data)
        if before <= self._limit < self._size:
            self._start_file()
        self._keep(data[: max(0, MOST_KEPT - before)])
        room = self._limit - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[: max(0, len(self._tail) - self._limit)]

    def text(self) -> str:
        marker = f"\n[... middle of {self._size:,} bytes left out ...]\n"
        return clip_middle(_text(self._head + self._tail), self._limit, marker)

    def result(self, discarded: tuple[str, ...] = ()) -> CommandResult:
        return CommandResult(
            exit_code=self.exit_code, output=self.text(), full_output=self._path, discarded=discarded
        )

    def _start_file(self) -> None:
        if self._file:
            return
        with suppress(OSError):
            descriptor, name = tempfile.mkstemp(prefix="command-", suffix=".txt", dir=self._folder)
            self._file, self._path = open(descriptor, "wb", buffering=0), Path(name)  # noqa: SIM115
            self._keep(bytes(self._head))

    def _keep(self, data: bytes) -> None:
        """On a full disk the command goes on, and its result names no file."""
        if not (self._file and self._path and data):
            return
        with suppress(OSError):
            if self._file.write(data) == len(data):
                return
        self._file.close()
        self._path.unlink(missing_ok=True)
        self._file = self._path = None


def _text(data: bytearray) -> str:
    return data.decode(errors="replace")
