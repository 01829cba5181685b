"""A runtime, joined to a terminal: its progress, its questions and its signals."""

import asyncio
import signal
import sys
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from depute.cli import stored
from depute.cli.detaching import Detached, detach
from depute.cli.progress import ProgressView
from depute.cli.questions import Approver, can_ask, choose_first_model, is_interactive
from depute.cli.signals import on_signals
from depute.cli.stream import Stream
from depute.core.events import Event, Reserved
from depute.journal.runs import Run
from depute.runtime.api import Runtime
from depute.runtime.options import Options


class Manner(Struct, frozen=True, kw_only=True):
    output_format: str
    detached: bool
    agent: str | None = None
    forgets: bool = False
    partial_messages: bool = False
    subagent_text: bool = False
    names_tops: bool = False
    """Several top agents work at once, so each line of progress says whose it is."""


def open_process(options: Options, manner: Manner) -> "Process | int":
    """With `--bg`, the process that stays behind gets the status to exit with."""
    if is_interactive() and manner.output_format == "text":
        choose_first_model(manner.agent, options)
    detached = detach(as_json="json" in manner.output_format) if manner.detached else None
    return detached if isinstance(detached, int) else Process(options, manner, detached)


class Process:
    def __init__(self, options: Options, manner: Manner, detached: Detached | None) -> None:
        self.view = ProgressView(is_moving=not detached and sys.stderr.isatty(), names_tops=manner.names_tops)
        self._readers: list[Callable[[Event], None]] = [self.view.show]
        if detached:
            self._readers.append(detached.show)
        elif manner.output_format == "stream-json":
            stream = Stream(partial_messages=manner.partial_messages, subagent_text=manner.subagent_text)
            self._readers.append(stream.show)
        if can_ask() and not detached:
            options["approve"] = Approver(self.view).ask
        options["on_event"] = self._show
        self.runtime = Runtime(**options)
        self._is_a_workflow = manner.names_tops
        self.signal = 0
        self.is_resumed = bool(options.get("resume"))
        self.has_begun = False
        self.has_asked_a_model = False
        self.is_forgotten = False
        self._waiting: asyncio.Future[Any] | None = None

    def _show(self, event: Event) -> None:
        self.has_asked_a_model |= isinstance(event, Reserved)
        try:
            for read in self._readers:
                read(event)
        except BrokenPipeError:  # Nobody is reading, as after `| head`.
            self.signal, self._readers = self.signal or signal.SIGPIPE, []
            asyncio.get_running_loop().call_soon(self.interrupt, signal.SIGPIPE)

    def handle_signals(self, waiting: "asyncio.Future[Any] | None" = None) -> None:
        """A signal stops every agent, and cancels `waiting`."""
        self._waiting = waiting
        on_signals(self.interrupt)
        if waiting and self._is_a_workflow:
            self.runtime.on_stop(waiting.cancel)

    def interrupt(self, number: int) -> None:
        self.signal = self.signal or number
        self.runtime.stop()
        if self._waiting:
            self._waiting.cancel()

    @property
    def run(self) -> Run:
        return Run(stored.runs().folder / self.runtime.id)

    def forget(self) -> None:
        self.is_forgotten |= forget(self.run)


def forget(run: Run) -> bool:
    """False if it holds work that must be kept."""
    from depute.cli.pruning import may_go
    from depute.runtime.deleting import delete

    if goes := may_go(run):
        delete([run], keeps_snapshots=True)
    return goes
