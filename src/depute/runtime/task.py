"""A running agent, as a program holds it."""

import asyncio
from collections.abc import AsyncIterator, Callable, Generator
from typing import Any

from depute.core.errors import UsageError
from depute.core.events import Event
from depute.core.receipt import Report
from depute.core.text import well_formed
from depute.runtime.member import Member


def checked(text: str, what: str = "message") -> str:
    if not isinstance(text, str) or not text.strip():
        raise UsageError(f"The {what} is empty. Say what the agent should do.")
    return well_formed(text)


def follow(
    followers: list[Callable[[Event], None]], until: "asyncio.Future[Any] | None"
) -> AsyncIterator[Event]:
    queue: asyncio.Queue[Event | None] = asyncio.Queue()
    followers.append(queue.put_nowait)
    if until:
        until.add_done_callback(lambda _: queue.put_nowait(None))
    else:
        queue.put_nowait(None)

    async def each() -> AsyncIterator[Event]:
        try:
            while event := await queue.get():
                yield event
        finally:
            followers.remove(queue.put_nowait)

    return each()


class Task:
    """Await it for the report."""

    def __init__(self, member: Member, answer: Report | None = None) -> None:
        """`answer` is the stored report of a step that has finished."""
        self.id = member.id
        self._member = member
        self._answer = answer
        self._running = member.stretch.outcome if member.stretch and not answer else None

    def events(self) -> AsyncIterator[Event]:
        """The agent's own events from this call on. Called straight after `start`, that is all of them."""
        return follow(self._member.followers, self._running)

    def send(self, text: str) -> None:
        """Gives the agent a message, which it reads before its next turn."""
        if not self._member.is_listening:
            raise UsageError(f"Agent {self.id} has ended, so it cannot read a message. Use `runtime.send`.")
        self._member.post(self._member.message(checked(text)))

    def stop(self) -> None:
        """Ends the agent and all that it started. Awaiting it then gives a `cancelled` report."""
        if not self._answer:
            self._member.stop("stopped")

    def __await__(self) -> Generator[Any, None, Report]:
        return self._result().__await__()

    async def _result(self) -> Report:
        if self._answer:
            return self._answer
        try:
            report = await asyncio.shield(self._running) if self._running else self._member.summary.receipt
        except asyncio.CancelledError:
            self.stop()
            await self._member.ended()
            if self._running and self._running.done():
                self._running.exception()  # Whoever cancelled wants no news, nor a log that none was fetched.
            raise
        if report is None:
            raise UsageError(self._member.failure)
        return report
