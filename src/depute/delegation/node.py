"""One agent's place in the tree. It lasts through every time that the agent starts and ends."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Literal, Self

from msgspec import Struct

from depute.core.errors import DeputeError
from depute.core.events import Errand, Received, Recorder
from depute.core.model import Effort
from depute.core.receipt import Report
from depute.definitions.definition import Definition
from depute.journal.summary import Summary
from depute.loop.outcome import Inbox

StopCause = Literal["stopped", "dismissed", "parent_ended"]


class Wish(Struct, frozen=True, kw_only=True):
    """The child that a parent asks for."""

    definition: Definition | None
    """None for a fork."""
    errand: Errand
    model: str | None = None
    effort: Effort | None = None
    isolated: bool = False


class Node(ABC):
    def __init__(
        self, summary: Summary, parent: Self | None, running: set["asyncio.Task[Report | None]"]
    ) -> None:
        """`running` is shared by the whole run."""
        self.id = summary.id
        self.summary = summary
        self.parent = parent
        self.children: dict[str, Self] = {}
        self.reports = summary.reports[:]
        """Those that are safely in its journal."""
        self.failure: str | None = None
        """Why a child could not be started, or taken up again."""
        self.task: asyncio.Task[Report | None] | None = None
        self.stirred = asyncio.Event()
        """Set when it gets a message, or a child of its ends."""
        self.mail: list[Received] = []
        """Messages that wait for it to start."""
        self._running = running
        self._session: tuple[Inbox, Recorder] | None = None
        self._mail_taken = asyncio.Event()
        self._stop: asyncio.Future[StopCause] | None = None
        if parent:
            parent.children[self.id] = self

    @abstractmethod
    async def _work(self, stop: asyncio.Future[StopCause]) -> Report:
        """Runs the agent from where its journal stands to its next end."""

    @abstractmethod
    def adopt(self, child_id: str, wish: Wish) -> Self:
        """A new child, which has not started. Raises `LimitError`."""

    def subtree(self) -> Iterator[Self]:
        yield self
        for child in self.children.values():
            yield from child.subtree()

    @property
    def is_running(self) -> bool:
        return self.task is not None and not self.task.done()

    @property
    def is_listening(self) -> bool:
        """Whether it would read a message before it ends."""
        return self.is_running and not (self._session and self._session[0].closed)

    @property
    def unread(self) -> list[Received]:
        return [*(self._session[0].unread if self._session else ()), *self.mail]

    def post(self, message: Received) -> None:
        """A running agent reads the message before its next turn. One that has ended goes on from it."""
        if message.key in self.summary.keys:
            return
        if self._session and self.is_listening:
            self._session[1].emit(message)
            self.stirred.set()
            return
        self.mail.append(message)
        self._mail_taken.clear()
        self.launch()

    def listen(self, inbox: Inbox, recorder: Recorder) -> None:
        """From now on, messages go to the agent's journal."""
        self._session = inbox, recorder
        while self.mail:
            recorder.emit(self.mail.pop(0))
        self._mail_taken.set()

    async def stored(self) -> None:
        """Returns once a crash could not lose what was posted."""
        if self.mail and self.is_running:
            await self._mail_taken.wait()
        if self._session:
            await self._session[1].flush()

    def launch(self) -> None:
        if self._stop is None or self._stop.done():
            self._stop = asyncio.get_running_loop().create_future()
        if not self.is_running:
            self.failure = None
            self.task = asyncio.create_task(self._live())
            self._running.add(self.task)
            self.task.add_done_callback(self._running.discard)

    async def _live(self) -> Report | None:
        try:
            while True:
                assert self._stop
                report = await self._work(self._stop)
                self.reports, self._session = self.summary.reports[:], None
                if not self.mail:
                    return report
        except Exception as error:
            if self.parent is None:
                raise
            self.reports = self.summary.reports[:]
            self.failure = str(error) if isinstance(error, DeputeError) else repr(error)
            return None
        finally:
            self._session = None
            self.mail.clear()
            self._mail_taken.set()
            if self.parent:
                self.parent.stirred.set()

    def stop(self, cause: StopCause) -> None:
        """Ends it and all beneath it, without waiting."""
        if self.is_running and self._stop and not self._stop.done():
            self._stop.set_result(cause)
            if self._session:
                self._session[0].closed = True
        for child in self.children.values():
            child.stop("parent_ended")

    async def ended(self) -> None:
        while self.task and not self.task.done():
            await asyncio.wait([self.task])
