"""How another process reaches a run that is under way: by a file, which the run removes once it has acted."""

import math
import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from depute.core.replacing import replace_file
from depute.journal.runs import ClusterRun, Run

POLL_SECONDS = 0.2

_WORKER_SECONDS = 10


class Letter(msgspec.Struct, frozen=True):
    agent_id: str | None
    """None means every agent."""
    message: str | None
    """None stops the agent."""


def deliver(run: Run, letter: Letter) -> bool:
    """Blocks. False if the run is not under way, or ends without reading the letter.

    A cluster's run can be under way while no worker has the agent, so there it waits only so long.
    """
    deadline = time.monotonic() + (_WORKER_SECONDS if isinstance(run, ClusterRun) else math.inf)
    if not run.is_live:
        return False
    path = run.folder / "letters" / f"{time.time_ns()}-{os.getpid()}.json"
    path.parent.mkdir(exist_ok=True)
    replace_file(path, msgspec.json.encode(letter), 0o600, durable=False)
    try:
        while path.exists() and run.is_live and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS / 10)
        return not path.exists()
    finally:
        path.unlink(missing_ok=True)


def waiting(run: Run) -> dict[Path, Letter]:
    """Blocks."""
    letters = {}
    for path in sorted(run.folder.glob("letters/*.json")):
        with suppress(OSError, ValueError):  # Its sender may have taken it back.
            letters[path] = msgspec.json.decode(path.read_bytes(), type=Letter)
    return letters
