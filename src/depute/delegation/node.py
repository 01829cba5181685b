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
from depute.delegation.bell import Bell
from depute.delegation.clock import Clock
from depute.journal.summary import Summary
from depute.loop.outcome import Inbox

StopCause = Literal["stopped", "halted", "dismissed", "parent_ended"]


class Wish(Struct, frozen=True, kw_only=True):
    """The child that a parent asks for."""

    definition: Definition | None
    """None for a fork."""
    errand: Errand
    model: str | None = None
    effort: Effort | None = None
    isolated: bool = False
    owns: tuple[str, ...] | None = None


class Stretch:
    """An agent's work from one start to the next end."""

    def __init__(self) -> None:
        loop = asyncio.get_running_loop()
        self.stop: asyncio.Future[StopCause] = loop.create_future()
        self.outcome: asyncio.Future[Report | None] = loop.create_future()
        """None when a child could not run."""
        self.spares_children = False
        """The user has interrupted it, and those in the background go on."""


class Node(ABC):
    def __init__(self, summary: Summary, parent: Self | None, running: set["asyncio.Task[None]"]) -> None:
        """`running` is shared by the whole run."""
        self.id = summary.id
        self.summary = summary
        self.parent = parent
        self.children: dict[str, Self] = {}
        self.reports = summary.reports[:]
        """Those that are safely in its journal."""
        self.failure: str | None = None
        """Why a child could not be started, or taken up again."""
        self.why_halted = ""
        self.stretch: Stretch | None = None
        """The one that will read its latest message."""
        self.release: asyncio.Future[None] | None = None
        """Set while a call of its parent's waits for it. Settling this sends it to the background."""
        self.clock: Clock | None = None
        """Set while it works."""
        self.stirred = Bell()
        """Rings when it gets a message, or a child of its ends."""
        self.mail: list[Received] = []
        """Messages that wait for it to start."""
        self._running = running
        self._session: tuple[Inbox, Recorder] | None = None
        self._mail_taken = Bell()
        self._task: asyncio.Task[None] | None = None
        self._current: Stretch | None = None
        if parent:
            parent.children[self.id] = self

    @abstractmethod
    async def _work(self, stop: asyncio.Future[StopCause]) -> Report:
        """Runs the agent from where its journal stands to its next end."""

    @abstractmethod
    def adopt(self, child_id: str, wish: Wish) -> Self:
        """A new child, which has not started. Raises `LimitError`."""

    def lineage(self) -> Iterator[Self]:
        """Itself, then each ancestor."""
        yield self
        yield from self.parent.lineage() if self.parent else ()

    @property
    def top(self) -> Self:
        return self.parent.top if self.parent else self

    def subtree(self) -> Iterator[Self]:
        yield self
        for child in self.children.values():
            yield from child.subtree()

    @property
    def is_running(self) -> bool:
        return self._task is not None

    @property
    def is_listening(self) -> bool:
        """Whether it would read a message before it ends."""
        return self.is_running and not self._is_ending

    @property
    def _is_ending(self) -> bool:
        if self._session:
            return self._session[0].closed
        return bool(self._task and (it := self._current) and it.stop.done() and not it.outcome.done())

    @property
    def unread(self) -> list[Received]:
        return [*(self._session[0].unread if self._session else ()), *self.mail]

    def post(self, message: Received) -> None:
        """A running agent reads the message before its next turn. One that has ended goes on from it."""
        if message.key in self.summary.keys:
            return
        if self._session and self.is_listening:
            self._session[1].emit(message)
            self.stirred.ring()
            return
        self.mail.append(message)
        if self._is_ending and self.stretch is self._current:  # It is too near its end to read more.
            self.stretch = Stretch()
        self.launch()

    def listen(self, inbox: Inbox, recorder: Recorder) -> None:
        """From now on, messages go to the agent's journal."""
        inbox.closed = self._is_ending
        self._session = inbox, recorder
        while self.mail:
            recorder.emit(self.mail.pop(0))
        self._mail_taken.ring()

    async def stored(self) -> None:
        """Returns once a crash could not lose what was posted."""
        if self.mail and self.is_running:
            await self._mail_taken.wait()
        if self._session:
            await self._session[1].flush()

    def launch(self) -> None:
        if not self._task:
            self.stretch, self.failure = Stretch(), None
            self._task = asyncio.create_task(self._live())
            self._running.add(self._task)
            self._task.add_done_callback(self._running.discard)

    async def _live(self) -> None:
        try:
            while (stretch := self.stretch) and stretch is not self._current:
                self._current = stretch
                await self._see_through(stretch)
        finally:
            self._task = None
            self.mail.clear()
            self._mail_taken.ring()
            if self.parent:
                self.parent.stirred.ring()

    async def _see_through(self, stretch: Stretch) -> None:
        try:
            stretch.outcome.set_result(await self._work(stretch.stop))
            self.reports = self.summary.reports[:]
        except Exception as error:
            if self.parent is None:
                stretch.outcome.set_exception(error)
            else:
                self.failure = str(error) if isinstance(error, DeputeError) else repr(error)
                self.summary.reports = self.reports[:]
                stretch.outcome.set_result(None)
        finally:
            self._session = None

    def stop(self, cause: StopCause) -> None:
        """Ends it and all beneath it, without waiting."""
        self._stop_alone(cause, spares_children=False)
        for child in self.children.values():
            child.stop("parent_ended")

    def interrupt(self) -> None:
        """Ends it, and only the children that its calls wait for."""
        self._stop_alone("stopped", spares_children=True)
        for child in self.children.values():
            if child.release:
                child.stop("stopped")

    def _stop_alone(self, cause: StopCause, *, spares_children: bool) -> None:
        for stretch in filter(None, (self._current, self.stretch) if self._task else ()):
            stretch.spares_children = spares_children
            if not stretch.stop.done():
                stretch.stop.set_result(cause)
        if self._session:
            self._session[0].closed = True

    async def end_children(self) -> None:
        """For an agent that is ending."""
        children = [child for child in self.children.values() if child.is_running]
        if self._current and self._current.spares_children:
            children = [child for child in children if child.stretch and child.stretch.stop.done()]
        for child in children:
            child.stop("parent_ended")
        for child in children:
            await child.ended()

    def halt(self, reason: str) -> None:
        """A hook ends the whole tree."""
        self.top.why_halted = reason
        self.top.stop("halted")

    async def ended(self) -> None:
        while self._task:
            await asyncio.wait([self._task])

    async def ends_in_foreground(self) -> bool:
        """Waits for its end. False if the user sends it to the background first."""
        self.release = release = asyncio.get_running_loop().create_future()
        try:
            while self._task and not release.done():
                await asyncio.wait([self._task, release], return_when=asyncio.FIRST_COMPLETED)
        finally:
            self.release = None
        return not self._task
