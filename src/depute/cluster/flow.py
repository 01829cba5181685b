"""The workflow that Temporal runs for a job. It sees only ids and numbers.

A history has room for 51,200 events, so each workflow takes one page of the items. Once it has started
its last, the next page begins as its child, and is told how many are still at work above it.
"""

import asyncio
from dataclasses import dataclass, field, replace
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import FailureError

from depute.cluster.papers import REDUCER, Charter, Job
from depute.workflows.brake import Brake

PAGE_SIZE = 1000
FOREVER = timedelta(days=3650)
RETRIES = RetryPolicy(initial_interval=timedelta(seconds=0.2), maximum_interval=timedelta(seconds=30))

_HERE, _ANYWHERE = timedelta(seconds=30), timedelta(minutes=5)


@dataclass(frozen=True)
class Ticket:
    """A job in one sitting of its run."""

    store: str
    """Its id. Two stores may share a server, and have runs of one name."""
    run: str
    job: str
    sitting: int

    @property
    def workflow_id(self) -> str:
        return f"{self.store}/{self.run}/{self.job}/{self.sitting}"


@dataclass(frozen=True)
class Page:
    ticket: Ticket
    size: int
    """Of the whole job."""
    window: int
    has_reducer: bool
    heartbeat_seconds: float
    start: int = 0
    above: int = 0
    """The items of earlier pages that are at work."""
    brake: Brake = field(default_factory=Brake)


@dataclass(frozen=True)
class Verdict:
    cause: str | None = None
    halts: bool = False
    is_news: bool = True


def first_page(ticket: Ticket, job: Job, charter: Charter) -> Page:
    return Page(ticket, job.size, charter.window, bool(job.reducer), charter.heartbeat_seconds)


@workflow.defn(name="depute.job")
class Flow:
    @workflow.init
    def __init__(self, page: Page) -> None:
        self._page = page
        self._above = page.above
        self._brake = page.brake
        self._working = 0
        self._untold: list[Verdict] = []

    @workflow.signal
    def ended_above(self, verdicts: list[Verdict]) -> None:
        self._above -= len(verdicts)
        self._note(verdicts)

    @workflow.run
    async def run(self, page: Page) -> str | None:
        """The cause for which items were left unstarted, if any were."""
        if page.start:
            return await self._work()
        halted_by: str | None = "stopped"
        try:
            halted_by = await self._work()
        finally:
            await chore("close", page.ticket, halted_by)
        return halted_by

    async def _work(self) -> str | None:
        page, end = self._page, min(self._page.start + PAGE_SIZE, self._page.size)
        left = await chore("left", page.ticket, page.start, end) if page.ticket.sitting > 1 else None
        parts = []
        for index in range(page.start, end) if left is None else left:
            await workflow.wait_condition(self._may_decide)
            if self._brake.is_on:
                return self._brake.cause
            self._working += 1
            parts.append(asyncio.create_task(self._work_on(index)))
        if end < page.size:
            return await self._turn_to(end)
        await workflow.wait_condition(lambda: not self._at_work)
        if page.has_reducer and not self._brake.halts:
            await self._perform(REDUCER)
        return None

    @property
    def _at_work(self) -> int:
        return self._working + self._above

    def _may_decide(self) -> bool:
        """Whether there is room for another item, or else no hope of starting one."""
        room = min(self._page.window, PAGE_SIZE)
        return not self._at_work or (self._at_work < room and not self._brake.is_on)

    async def _work_on(self, index: int) -> None:
        try:
            verdict = await self._perform(index)
        except FailureError:  # An operator has ended it.
            verdict = Verdict("stopped", halts=True)
        self._working -= 1
        self._note([verdict])

    async def _perform(self, index: int) -> Verdict:
        verdict: Verdict = await workflow.execute_activity(
            "perform",
            args=[self._page.ticket, index],
            result_type=Verdict,
            start_to_close_timeout=FOREVER,
            heartbeat_timeout=timedelta(seconds=self._page.heartbeat_seconds),
            retry_policy=RETRIES,
        )
        return verdict

    def _note(self, verdicts: list[Verdict]) -> None:
        self._untold += verdicts
        for each in verdicts:
            self._brake.note(each.cause, halts=each.halts, is_news=each.is_news)

    async def _turn_to(self, start: int) -> str | None:
        following = replace(self._page, start=start, above=self._at_work, brake=replace(self._brake))
        self._untold = []
        child = await workflow.start_child_workflow(
            Flow.run, following, id=f"{self._page.ticket.workflow_id}/{start}"
        )
        while self._at_work or self._untold:
            await workflow.wait_condition(lambda: bool(self._untold))
            verdicts, self._untold = self._untold, []
            await child.signal(Flow.ended_above, verdicts)
        return await child


async def chore(name: str, *arguments: object) -> list[int] | None:
    """A short piece of work in the store. Done here, it takes no slot and does not count as a start."""
    try:
        done: list[int] | None = await workflow.execute_local_activity(
            name, args=arguments, start_to_close_timeout=_HERE, retry_policy=RetryPolicy(maximum_attempts=1)
        )
    except FailureError:  # This worker may have lost the store, so any other can try.
        done = await workflow.execute_activity(
            name, args=arguments, start_to_close_timeout=_ANYWHERE, retry_policy=RETRIES
        )
    return done
