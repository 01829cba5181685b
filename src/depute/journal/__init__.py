"""The only durable state: one append-only JSON Lines file for each agent."""

import asyncio
import os
import threading
from collections.abc import Iterator
from pathlib import Path

import msgspec

from depute.core.errors import StorageError
from depute.core.events import StoredEvent

FORMAT_VERSION = 1

_encoder = msgspec.json.Encoder()


class _Header(msgspec.Struct, tag="journal"):
    version: int


class Journal:
    """Holds no file open between writes, so any number of agents fit under the open-file limit."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._pending = [_encoder.encode(_Header(FORMAT_VERSION))]
        self._size = 0
        # A write outlives the cancellation of the task that awaits it.
        self._writing = threading.Lock()

    def append(self, event: StoredEvent) -> None:
        self._pending.append(_encoder.encode(event))

    async def flush(self) -> None:
        if self._pending:
            await asyncio.to_thread(self._write_pending)

    def _write_pending(self) -> None:
        with self._writing:
            lines = self._pending[:]
            try:
                self._write(b"".join(line + b"\n" for line in lines))
            except OSError as error:
                raise StorageError(
                    f"The journal {self.path} cannot be written: {error.strerror}. "
                    "Mend that, or point XDG_STATE_HOME somewhere else."
                ) from None
            del self._pending[: len(lines)]

    def _write(self, data: bytes) -> None:
        if not self._size:
            _make_private_folder(self.path.parent)
        descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        try:
            remaining = memoryview(data)
            while remaining:
                remaining = remaining[os.write(descriptor, remaining) :]
        except OSError:
            os.ftruncate(descriptor, self._size)  # Leave no half of a line.
            raise
        finally:
            os.close(descriptor)
        self._size += len(data)


def _make_private_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def read_journal(path: str | os.PathLike[str]) -> Iterator[StoredEvent]:
    """The events of one agent. A last line that a crash tore is passed over."""
    decoder: msgspec.json.Decoder[StoredEvent] = msgspec.json.Decoder(StoredEvent)
    with open(path, "rb") as file:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                return
            try:
                if number > 1:
                    yield decoder.decode(line)
                elif (version := msgspec.json.decode(line, type=_Header).version) > FORMAT_VERSION:
                    raise StorageError(f"{path} has format version {version}. Upgrade depute to read it.")
            except ValueError as error:
                raise StorageError(f"{path}:{number}: not a journal entry: {error}.") from None
