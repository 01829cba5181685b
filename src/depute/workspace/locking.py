"""Taking turns with other threads and processes."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def exclusively(path: Path) -> Iterator[int]:
    """Blocks until it holds the lock file at `path`, and yields its descriptor."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with path.open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield lock.fileno()
        finally:
            # Closing is not enough while a process that was just forked holds a copy.
            fcntl.flock(lock, fcntl.LOCK_UN)
