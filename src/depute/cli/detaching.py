"""`--bg`: the run goes on in a process of its own, once it is sure to have begun."""

import os
import sys

from depute.cli.terminal import say, say_json, silence, warn
from depute.core import events


class Detached:
    """Keeps the terminal until the first request, so that a wrong setting is reported there."""

    def __init__(self, signal: int, *, as_json: bool) -> None:
        self._signal: int | None = signal
        self._as_json = as_json
        self._ids: tuple[str, str] | None = None

    def show(self, event: events.Event) -> None:
        if isinstance(event, events.Started | events.Resumed):
            self._ids = self._ids or (event.started.run_id, event.agent_id)
        elif self._signal and self._ids and isinstance(event, events.Reserved | events.Progress):
            self._leave(self._signal, *self._ids)
            self._signal = None

    def _leave(self, signal: int, run_id: str, agent_id: str) -> None:
        if self._as_json:
            say_json({"type": "detached", "session_id": run_id, "id": agent_id, "pid": os.getpid()}, indent=0)
        else:
            say(run_id)
        warn(f"Running in the background. See `depute tasks show {run_id}`.")
        silence(0, 1, 2)
        os.write(signal, b".")


def detach(*, as_json: bool) -> Detached | int:
    """In the new process, its link to the old. In the old, the status to exit with."""
    sys.stdout.flush()
    reading, writing = os.pipe()
    if not (child := os.fork()):
        os.close(reading)
        os.setsid()
        return Detached(writing, as_json=as_json)
    os.close(writing)
    return 0 if os.read(reading, 1) else os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
