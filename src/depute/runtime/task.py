"""A running agent, as a program holds it."""

import asyncio
import os
from collections.abc import AsyncIterator, Generator
from typing import Any

from depute.core.errors import UsageError
from depute.core.events import Event
from depute.core.receipt import Report
from depute.core.text import well_formed
from depute.loop.outcome import Inbox
from depute.runtime.blueprint import Order, draw_up
from depute.runtime.execution import Execution
from depute.runtime.services import Services


def new_agent_id() -> str:
    return os.urandom(6).hex()


class Task:
    """Await it for the report."""

    def __init__(self, order: Order, text: str, services: Services) -> None:
        self.id = new_agent_id()
        self._inbox = Inbox()
        self._followers: list[asyncio.Queue[Event | None]] = []
        self._stop: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._running = asyncio.create_task(self._run(order, text, services))
        self._running.add_done_callback(lambda _: self._broadcast(None))
        services.running[self._running] = self.stop
        self._running.add_done_callback(services.running.pop)

    async def _run(self, order: Order, text: str, services: Services) -> Report:
        blueprint = await draw_up(order, services, self.id)
        if blueprint.refusal:
            raise UsageError(blueprint.refusal)
        return await Execution(self.id, blueprint, services, self._inbox, self._broadcast).run(
            text, self._stop
        )

    def _broadcast(self, event: Event | None) -> None:
        for queue in self._followers:
            queue.put_nowait(event)

    def events(self) -> AsyncIterator[Event]:
        """The agent's events from this call on. Called straight after `start`, that is all of them."""
        queue: asyncio.Queue[Event | None] = asyncio.Queue()
        self._followers.append(queue)
        if self._running.done():
            queue.put_nowait(None)

        async def follow() -> AsyncIterator[Event]:
            try:
                while event := await queue.get():
                    yield event
            finally:
                self._followers.remove(queue)

        return follow()

    def send(self, text: str) -> None:
        """Gives the agent a message, which it reads before its next turn."""
        if self._inbox.closed or self._running.done():
            raise UsageError(f"Agent {self.id} has ended, so it cannot read a message.")
        self._inbox.unread.append(well_formed(text))

    def stop(self) -> None:
        """Ends the agent and its processes. Awaiting it then gives a `cancelled` report."""
        if not self._stop.done():
            self._stop.set_result(None)

    def __await__(self) -> Generator[Any, None, Report]:
        return self._result().__await__()

    async def _result(self) -> Report:
        try:
            return await asyncio.shield(self._running)
        except asyncio.CancelledError:
            self.stop()
            await asyncio.wait([self._running])
            raise
