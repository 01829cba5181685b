"""The public API."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterable
from types import TracebackType
from typing import Any, Self, Unpack

from depute.core.agent import Agent
from depute.core.errors import UsageError
from depute.core.model import Effort, Model
from depute.core.receipt import Report
from depute.runtime.blueprint import Order
from depute.runtime.options import Options
from depute.runtime.services import Services
from depute.runtime.setup import load_setup
from depute.runtime.task import Task

# How many agents `map` keeps started for each that may run, so that a slow one does not idle the rest.
_MAP_LOOKAHEAD = 4


class Runtime:
    """Runs agents under one budget. Use it with `async with`, which waits for them all at its end."""

    def __init__(self, **options: Unpack[Options]) -> None:
        self._options = options
        self._services: Services | None = None

    async def __aenter__(self) -> Self:
        self._services = Services(await asyncio.to_thread(load_setup, self._options))
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            await self._open().aclose(stop=error is not None)
        finally:
            self._services = None

    def _open(self) -> Services:
        if self._services is None:
            raise UsageError("This Runtime is not open. Use `async with depute.Runtime() as runtime:`.")
        return self._services

    def start(
        self,
        agent: Agent | str,
        task: str,
        *,
        output: Any = None,
        model: str | Model | None = None,
        effort: Effort | None = None,
    ) -> Task:
        """Starts an agent. `output` is a type or a JSON Schema; `model` and `effort` beat the agent's own."""
        if not isinstance(task, str) or not task.strip():
            raise UsageError("The task is empty. Say what the agent should do.")
        return Task(Order(agent=agent, output=output, model=model, effort=effort), task, self._open())

    async def run(
        self,
        agent: Agent | str,
        task: str,
        *,
        output: Any = None,
        model: str | Model | None = None,
        effort: Effort | None = None,
    ) -> Report:
        """Runs an agent to its end. One that fails gives a report too; only wrong usage raises."""
        return await self.start(agent, task, output=output, model=model, effort=effort)

    async def map(
        self, agent: Agent | str, tasks: Iterable[str], *, output: Any = None
    ) -> AsyncIterator[Report]:
        """Runs the agent on each task, side by side, and yields the reports in the order of the tasks."""
        if isinstance(tasks, str):
            raise UsageError("Give tasks as a list, not as one string.")
        ahead = self._open().setup.settings.limits.concurrency * _MAP_LOOKAHEAD
        started: deque[Task] = deque()
        try:
            for task in tasks:
                started.append(self.start(agent, task, output=output))
                if len(started) == ahead:
                    yield await started.popleft()
            while started:
                yield await started.popleft()
        finally:
            for unwanted in started:
                unwanted.stop()


def run(agent: Agent | str, task: str, *, output: Any = None, **options: Unpack[Options]) -> Report:
    """Runs one agent, from code that is not async. `model` and `effort` beat the agent's own."""

    async def run_once() -> Report:
        async with Runtime(**options) as runtime:
            return await runtime.run(
                agent, task, output=output, model=options.get("model"), effort=options.get("effort")
            )

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        raise UsageError(
            "depute.run() would block the running event loop. Use `async with depute.Runtime()`."
        )
    return asyncio.run(run_once())
