"""One agent's journal, in JSON Lines."""

import asyncio
import mmap
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from depute.core.batching import Batched
from depute.core.errors import StorageError
from depute.core.events import StoredEvent

FORMAT_VERSION = 5
"""Each version adds kinds of event, and fields with defaults, so one reader serves them all."""

_encoder = msgspec.json.Encoder()
_decoder: msgspec.json.Decoder[StoredEvent] = msgspec.json.Decoder(StoredEvent)


class _Header(msgspec.Struct, tag="journal"):
    version: int


class Scribe:
    """Writes a run's journals as their events come, in one trip to a thread for all that are due."""

    def __init__(self, prepare: Callable[[Path], None]) -> None:
        """`prepare` makes a journal's place. It blocks, and is called before each write."""
        self.prepare = prepare
        self.due: set[Journal] = set()
        self.write = Batched(self._write_due)

    async def _write_due(self) -> None:
        due, self.due = self.due, set()

        def write() -> None:
            for journal in due:
                journal.write_pending()

        await asyncio.to_thread(write)


class Journal:
    """Holds no file open between writes, so any number of agents fit under the open-file limit."""

    def __init__(self, path: Path, scribe: Scribe, *, goes_on: bool = False) -> None:
        """`goes_on` adds to the file that is there."""
        self.path = path
        self._scribe = scribe
        self._pending = [] if goes_on else [_encoder.encode(_Header(FORMAT_VERSION))]
        self._size: int | None = None if goes_on else 0
        self._fault: OSError | None = None

    def append(self, event: StoredEvent) -> None:
        self._pending.append(_encoder.encode(event))
        self._scribe.due.add(self)
        self._scribe.write.request()

    async def flush(self) -> None:
        if not self._pending:
            return
        self._scribe.due.add(self)
        await self._scribe.write()
        if self._fault:
            raise StorageError(
                f"The journal {self.path} cannot be written: {self._fault.strerror}. "
                "Mend that, or point XDG_STATE_HOME somewhere else."
            )

    def write_pending(self) -> None:
        """Blocks. Lines that cannot be written wait for the next try."""
        if not (lines := self._pending[:]):
            return
        try:
            self._scribe.prepare(self.path)
            self._write(b"\n".join([*lines, b""]))
        except OSError as error:
            self._fault = error
        else:
            self._fault = None
            del self._pending[: len(lines)]

    def _write(self, data: bytes) -> None:
        descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        try:
            if not self._size:
                self._size = 0 if self._size == 0 else _end_of_whole_lines(descriptor)
                os.ftruncate(descriptor, self._size)
            remaining = memoryview(data)
            while remaining:
                remaining = remaining[os.write(descriptor, remaining) :]
            self._size += len(data)
        except OSError:
            if self._size is not None:
                os.ftruncate(descriptor, self._size)  # Leave no half of a line.
            raise
        finally:
            os.close(descriptor)


def _end_of_whole_lines(descriptor: int) -> int:
    with mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) as content:
        return content.rfind(b"\n") + 1


class Reader:
    """Follows a journal that may still be growing. A last line that a crash tore is passed over."""

    def __init__(self, path: str | os.PathLike[str], warn: Callable[[str], None] | None = None) -> None:
        """With `warn`, a line that cannot be read ends the journal, and raises nothing."""
        self._path = path
        self._warn = warn
        self._offset = self._lines = 0
        self._is_damaged = False

    def new_events(self) -> Iterator[StoredEvent]:
        try:
            yield from () if self._is_damaged else self._read_on()
        except StorageError as error:
            if not self._warn:
                raise
            self._is_damaged = True
            self._warn(str(error))

    def _read_on(self) -> Iterator[StoredEvent]:
        with open(self._path, "rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                self._offset, self._lines = self._offset + len(line), self._lines + 1
                try:
                    if self._lines > 1:
                        yield _decoder.decode(line)
                    elif (version := msgspec.json.decode(line, type=_Header).version) > FORMAT_VERSION:
                        raise StorageError(
                            f"{self._path} has format version {version}. Upgrade depute to read it."
                        )
                except (ValueError, RecursionError) as error:
                    raise StorageError(f"{self._path}:{self._lines}: not a journal entry: {error}.") from None


def read_journal(path: str | os.PathLike[str]) -> Iterator[StoredEvent]:
    """The events of one agent."""
    return Reader(path).new_events()
