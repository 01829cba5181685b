"""An agent that a worker runs, as a program holds it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import Any

from msgspec.structs import replace

from depute.cluster import closing
from depute.cluster.opening import Session
from depute.cluster.papers import Answer, Job, report_without_agent
from depute.core.calling import call
from depute.core.errors import UsageError
from depute.core.events import Event
from depute.core.receipt import Report
from depute.reports.shape import build_output
from depute.runtime.receipts import STOPPINGS
from depute.runtime.task import Task, follow


class RemoteTask(Task):
    def __init__(self, job: Job, output: Any, session: Session, seats: asyncio.Semaphore) -> None:
        self.id = job.id
        self.followers: list[Callable[[Event], None]] = []
        self.is_settled = False
        self._job = job
        self._output = output
        self._session = session
        self._stopping = asyncio.Event()
        self.outcome = asyncio.create_task(self._see_through(seats))

    def events(self) -> AsyncIterator[Event]:
        """Those that its journal has, and so no `TextDelta`."""
        return follow(self.followers, self.outcome)

    def send(self, text: str) -> None:
        raise UsageError(f"On a cluster, steer an agent with `depute tasks send {self.id}`.")

    def stop(self) -> None:
        self._stopping.set()

    async def _result(self) -> Report:
        try:
            return await asyncio.shield(self.outcome)
        except asyncio.CancelledError:
            self.stop()
            await asyncio.wait([self.outcome])
            raise

    async def _see_through(self, seats: asyncio.Semaphore) -> Report:
        async with seats:
            answer = None if self._stopping.is_set() else await self._ask()
        if answer:
            self.is_settled, report = answer.is_settled, answer.result.report
            return replace(report, output=build_output(self._output, report.output))
        stopped = report_without_agent(self.id, self._job.agent, "stopped", STOPPINGS["stopped"])
        return self._session.submitter.follower.receipt(self.id) or stopped

    async def _ask(self) -> Answer | None:
        submitter, sitting = self._session.submitter, self._session.sitting
        if sitting > 1 and (settled := await asyncio.to_thread(submitter.run.answer, self.id, 0, sitting)):
            await submitter.follower.catch_up()
            return settled
        if await asyncio.to_thread(submitter.run.stop_marker(sitting).exists):
            return None
        earlier = await submitter.find(self.id) if sitting > 1 else None
        ticket = earlier or await submitter.submit(self._job, sitting)
        stopper = asyncio.create_task(self._stop_when_asked())
        try:
            return next(iter([each async for each in submitter.answers(ticket)]), None)
        finally:
            stopper.cancel()

    async def _stop_when_asked(self) -> None:
        await self._stopping.wait()
        await call(closing.stop, self._session.submitter.run, self.id)
