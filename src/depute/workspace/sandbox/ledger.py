"""Changes to a project that overlapping commands share, and that the last of them undoes.

Each is written down before it is made, so it is also undone after a depute that was killed.
"""

import fcntl
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from depute.workspace.locking import exclusively


class Ledger:
    """One command's part in the changes to `subject`, among all processes. Every method blocks."""

    def __init__(self, folder: Path, subject: Path) -> None:
        self._path = folder / hashlib.sha256(os.fsencode(subject)).hexdigest()[:32]
        self._turn = folder / "turn"
        self._file: BinaryIO | None = None

    def exists(self) -> bool:
        return self._path.exists()

    @contextmanager
    def joining(self) -> Iterator[None]:
        """Counts the command in until it leaves. Nobody else makes or undoes a change inside this block."""
        with exclusively(self._turn):
            if self._file is None:
                self._file = self._path.open("a+b", buffering=0)
                fcntl.flock(self._file, fcntl.LOCK_SH)
            yield

    def names(self) -> list[str]:
        return list(dict.fromkeys(os.fsdecode(self._path.read_bytes()).split("\0")[:-1]))

    def add(self, names: Iterable[str]) -> None:
        assert self._file
        self._file.write(b"".join(os.fsencode(name) + b"\0" for name in names))

    def leave(self, undo: Callable[[list[str]], bool]) -> bool:
        """False if this was the last command and `undo` failed. The record then stays."""
        with exclusively(self._turn):
            if self._file:
                # Closing is not enough while a process that was just forked holds a copy.
                fcntl.flock(self._file, fcntl.LOCK_UN)
                self._file.close()
                self._file = None
            try:
                with self._path.open("r+b") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    fcntl.flock(file, fcntl.LOCK_UN)
            except (BlockingIOError, FileNotFoundError):
                return True
            if is_undone := undo(self.names()):
                self._path.unlink()
            return is_undone
