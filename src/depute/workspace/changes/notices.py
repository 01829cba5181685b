"""The known changes to a tree, by tools, applying or undoing, which all runs in it tell each other of."""

import json
from contextlib import suppress
from pathlib import Path

import msgspec

from depute.core.replacing import replace_file
from depute.workspace.changes.record import Change

_MOST_BYTES = 2 * 1024 * 1024


class Known(msgspec.Struct, frozen=True, array_like=True):
    time: float
    changes: tuple[Change, ...]


class Notices:
    """Use it only while the tree's store is locked."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def post(self, known: Known) -> None:
        with suppress(OSError):  # At worst, a command is blamed for it too.
            if self._path.exists() and self._path.stat().st_size > _MOST_BYTES:
                replace_file(self._path, self._path.read_bytes()[-_MOST_BYTES // 2 :], 0o600, durable=False)
            with self._path.open("ab") as file:
                file.write(f"\n{json.dumps(msgspec.to_builtins(known))}".encode())

    def since(self, time: float) -> list[Known]:
        found: list[Known] = []
        is_newer = self._path.exists() and self._path.stat().st_mtime > time - 1
        for line in reversed(self._path.read_bytes().splitlines() if is_newer else ()):
            with suppress(ValueError):  # A kill, or trimming, can leave part of a line.
                if (known := msgspec.convert(json.loads(line), Known)).time < time:
                    break
                found.append(known)
        return found[::-1]
