"""What the agents of one runtime share."""

import asyncio
import logging
import os
import time
from collections.abc import Callable

from depute.core.calling import call
from depute.core.events import Event, Notice, Progress
from depute.core.model import Model
from depute.core.receipt import Report
from depute.core.text import printable
from depute.core.tools import Approval
from depute.loop.budget import Budget
from depute.providers.registry import Choice, Providers
from depute.runtime.setup import Setup
from depute.workspace import git, sandbox

_log = logging.getLogger("depute")


class Services:
    def __init__(self, setup: Setup) -> None:
        limits = setup.settings.limits
        self.setup = setup
        self.run_id = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
        self.folder = setup.places.state / "runs" / self.run_id
        self.providers = Providers(setup.settings, setup.environ, setup.places.cache, self.publish)
        self.budget = Budget(limits.max_budget_usd, limits.max_tokens)
        self.places_to_run = asyncio.Semaphore(limits.concurrency)
        self.running: dict[asyncio.Task[Report], Callable[[], None]] = {}
        """Each agent that has not ended, with the function that stops it."""
        self._sandbox: asyncio.Task[sandbox.Sandbox] | None = None
        self._git_status: asyncio.Task[str | None] | None = None
        self._asking = asyncio.Lock()
        self._logged: set[str] = set()

    async def aclose(self, *, stop: bool) -> None:
        """Waits for every agent to end, or with `stop` ends them."""
        try:
            while self.running and not stop:
                await asyncio.wait(self.running)
        finally:
            for stop_agent in self.running.values():
                stop_agent()
            if self.running:
                await asyncio.wait(self.running)
            await self.providers.aclose()

    def main_model(self) -> Choice | Model:
        chosen = self.setup.options.get("model")
        if chosen is None or isinstance(chosen, str):
            return self.providers.main(chosen, self.setup.claude.model)
        return chosen

    async def sandbox(self) -> sandbox.Sandbox:
        if self._sandbox is None:
            self._sandbox = asyncio.create_task(
                sandbox.detect(self.setup.settings.sandbox, self.setup.environ)
            )
        return await asyncio.shield(self._sandbox)

    async def git_status(self) -> str | None:
        """Agents that start together share one look at the repository."""
        if self._git_status is None or self._git_status.done():
            self._git_status = asyncio.create_task(
                git.status_summary(self.setup.places.root, self.setup.environ)
            )
        return await asyncio.shield(self._git_status)

    async def ask(self, approval: Approval) -> bool | str:
        approve = self.setup.options.get("approve")
        assert approve
        async with self._asking:
            answer = await call(approve, approval)
        return answer if isinstance(answer, str) else answer is True

    def publish(self, event: Event) -> None:
        """A program that does not follow events still hears each warning once, through `logging`."""
        if on_event := self.setup.options.get("on_event"):
            on_event(event)
        elif isinstance(event, Notice | Progress):
            text = event.text if isinstance(event, Notice) else event.label
            if text not in self._logged and (isinstance(event, Notice) or event.total):
                self._logged.add(text)
                _log.warning("%s", printable(text))
