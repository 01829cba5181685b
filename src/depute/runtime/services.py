"""What the agents of one runtime share."""

import asyncio
import logging
import os
import resource
from contextlib import suppress

from depute.core.batching import Batched
from depute.core.calling import call
from depute.core.events import Event, Notice, Progress
from depute.core.model import Model
from depute.core.text import printable
from depute.core.tools import Approval
from depute.delegation.seat import Seating
from depute.journal.runs import Run, Runs
from depute.providers.registry import Choice, Providers
from depute.runtime.setup import Setup
from depute.workspace import git, sandbox

_OBSERVING_COMMANDS = 64
_SEARCHES = min(16, 2 * (os.cpu_count() or 1))
# A running agent may have a connection and a command open. The rest is for the limits above, and for jobs.
_FILES_AN_AGENT = 7
_FILES_A_RUN = 576

_log = logging.getLogger("depute")


class Services:
    def __init__(self, setup: Setup, run: Run | None = None) -> None:
        concurrency = setup.settings.limits.concurrency
        self.setup = setup
        self.run = run or Runs(setup.places.state).new()
        self.providers = Providers(setup.settings, setup.environ, setup.places.cache, self.publish)
        self.seating = Seating(concurrency)
        self.observers = asyncio.Semaphore(_OBSERVING_COMMANDS)
        self.searches = asyncio.Semaphore(_SEARCHES)
        self.jobs: set[asyncio.Task[None]] = set()
        self.git_status = Batched(lambda: git.status_summary(setup.places.root, setup.environ))
        self.roster = Batched(lambda: asyncio.to_thread(setup.library.scan))
        self._sandbox: asyncio.Task[sandbox.Sandbox] | None = None
        self._asking = asyncio.Lock()
        self._logged: set[str] = set()
        _allow_open_files(concurrency * _FILES_AN_AGENT + _FILES_A_RUN)

    async def aclose(self) -> None:
        await self.git_status.drain()
        await self.roster.drain()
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


def _allow_open_files(needed: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < needed:
        with suppress(ValueError, OSError):  # macOS has a ceiling below its hard limit.
            resource.setrlimit(resource.RLIMIT_NOFILE, (needed if hard < 0 else min(needed, hard), hard))
