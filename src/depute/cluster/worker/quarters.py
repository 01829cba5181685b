"""A worker's own folder, for checkouts and copies. Nothing there outlasts it. All of it blocks."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from depute.workspace.locking import exclusively
from depute.workspace.sandbox.folders import remove_tree


@contextmanager
def quarters(state: Path) -> Iterator[Path]:
    """Clears away those of workers that were killed."""
    folder = state / "workers" / os.urandom(4).hex()
    with exclusively(folder.with_suffix(".lock")):
        for other in folder.parent.glob("*/"):
            with suppress(OSError), other.with_suffix(".lock").open("ab") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _clear(other)
        folder.mkdir(mode=0o700)
        try:
            yield folder
        finally:
            _clear(folder)


def _clear(folder: Path) -> None:
    remove_tree(folder)
    folder.with_suffix(".lock").unlink(missing_ok=True)
