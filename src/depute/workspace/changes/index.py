"""Which steps mention an agent, a tree or another step, so that no question costs a reading of them all."""

import json
import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

_Entry = tuple[Literal[1], str, list[str]]
"""The format's version, a step's id, and all that the step mentions."""


class Index:
    """One line a step, so a crash leaves a step listed either whole or not at all.

    Any number of threads and processes may add to it. It may list a step that is gone.
    """

    def __init__(self, file: Path) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._bytes_read = 0
        self._listed: set[str] = set()
        self._by_name: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, step_id: str, names: list[str]) -> None:
        """Raises `OSError`, and even then the step is listed for this process."""
        with self._lock:
            self._note(step_id, names)
        self._file.parent.mkdir(parents=True, exist_ok=True)
        with self._file.open("a") as file:
            # A full disk may have left part of the line before.
            file.write(f"\n{json.dumps([1, step_id, names])}\n")

    def under(self, names: Iterable[str]) -> set[str]:
        with self._lock:
            self._read_on()
            return {step_id for name in names for step_id in self._by_name.get(name, ())}

    def lacking(self, ids: set[str]) -> set[str]:
        with self._lock:
            self._read_on()
            return ids - self._listed

    def _read_on(self) -> None:
        with suppress(FileNotFoundError), self._file.open("rb") as file:
            file.seek(self._bytes_read)
            for line in file:
                if not line.endswith(b"\n"):  # It may still be being written.
                    break
                self._bytes_read += len(line)
                with suppress(ValueError):
                    if line.startswith(b"["):
                        self._note(*msgspec.convert(json.loads(line), _Entry)[1:])

    def _note(self, step_id: str, names: list[str]) -> None:
        self._listed.add(step_id)
        for name in names:
            self._by_name[name].add(step_id)
