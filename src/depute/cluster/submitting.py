"""Giving a run's jobs to the cluster, and waiting for their answers."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress

from temporalio.client import Client, WorkflowExecutionStatus, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from depute.cluster import closing
from depute.cluster.connecting import PATIENCE, asking
from depute.cluster.flow import Flow, Ticket, first_page
from depute.cluster.following import Follower, pause_after
from depute.cluster.founding import in_the_store
from depute.cluster.papers import Answer, Ending, Job
from depute.cluster.records import Records
from depute.cluster.store import Store
from depute.core.errors import UsageError
from depute.core.events import Event, Notice
from depute.journal.runs import COMMAND_JOB

_TURN_SECONDS, _MOST_TURN_SECONDS = 0.1, 5


class Submitter:
    """Its methods raise `UsageError` or `StorageError`."""

    def __init__(
        self, client: Client, store: Store, queue: str, run: Records, show: Callable[[Event], None]
    ) -> None:
        self.run = run
        self.follower = Follower(run, show, self._notify)
        self._client = client
        self._store = store
        self._queue = queue
        self._show = show
        self._told: set[str] = set()
        self._waiting = 0

    async def find(self, job_id: str) -> Ticket | None:
        """The job's sitting, if the cluster is at work on one."""
        if not (sitting := (await asyncio.to_thread(self.run.open_sittings, job_id)).get(job_id)):
            return None
        ticket = Ticket(self._store.id, self.run.id, job_id, sitting)
        async with asking(self._client):
            if await self._is_running(ticket):
                return ticket
        await self._write_off(ticket)
        return None

    async def submit(self, job: Job, sitting: int) -> Ticket:
        ticket = Ticket(self._store.id, self.run.id, job.id, sitting)
        with in_the_store(self._store):
            page = first_page(ticket, job, await asyncio.to_thread(self.run.charter, sitting))
            await asyncio.to_thread(self._open, job, sitting)
        try:
            async with asking(self._client):
                await self._client.start_workflow(
                    Flow.run,
                    page,
                    id=ticket.workflow_id,
                    task_queue=self._queue,
                    # The sitting is new, so such a one is of a deleted run that had this name.
                    id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING,
                )
        except UsageError:
            await self._write_off(ticket)
            raise
        return ticket

    def _open(self, job: Job, sitting: int) -> None:
        self.run.save_job(job)
        if job.id == COMMAND_JOB and sitting > 1:
            closing.keep_result(self.run, None)
            self.run.mark_steps(are_done=False)
        self.run.open(job.id, sitting)

    async def answers(self, ticket: Ticket) -> AsyncGenerator[Answer]:
        """Each one once, after its agents' events, until the sitting has ended."""
        seen: set[int] = set()
        watch = asyncio.create_task(self._watch(ticket))
        self._waiting += 1
        try:
            is_open = True
            while is_open:
                began = time.monotonic()
                with in_the_store(self._store):
                    is_open, new, troubles = await asyncio.to_thread(self._look, ticket, seen)
                    await self.follower.catch_up()
                # Any job's look brings the events of all, and a job's end wakes it, so many can take turns.
                pause = max(pause_after(began), min(self._waiting * _TURN_SECONDS, _MOST_TURN_SECONDS))
                for trouble in troubles:
                    self._notify(f"A worker could not go on, so it is tried again: {trouble}")
                for answer in new:
                    self.follower.retire(answer.agents)
                    yield answer
                if is_open and watch.done():
                    await self._write_off(ticket)
                elif is_open:
                    await asyncio.wait([watch], timeout=pause)
        finally:
            watch.cancel()
            self._waiting -= 1

    async def ending(self, ticket: Ticket) -> Ending:
        with in_the_store(self._store):
            return await asyncio.to_thread(self.run.ending, ticket.job, ticket.sitting)

    def _look(self, ticket: Ticket, seen: set[int]) -> tuple[bool, list[Answer], list[str]]:
        is_open = self.run.is_open(ticket.job, ticket.sitting)  # First, so that no last answer is missed.
        files = self.run.answer_files(ticket.job, ticket.sitting)
        new = sorted(files.keys() - seen, key=lambda index: (index < 0, index))
        seen.update(new)
        answers = [self.run.read_answer(ticket.job, files[index]) for index in new]
        return is_open, answers, self.run.troubles(ticket.sitting)

    async def _watch(self, ticket: Ticket) -> None:
        """Returns once Temporal has done with the job, or has lost it."""
        while True:
            try:
                with suppress(WorkflowFailureError):
                    await self._client.get_workflow_handle(ticket.workflow_id).result()
                return
            except RPCError as error:
                if error.status == RPCStatusCode.NOT_FOUND:
                    self._notify("The Temporal server no longer knows this run.")
                    return
                self._notify("The Temporal server does not answer. The run goes on once it does.")
                await asyncio.sleep(PATIENCE.total_seconds())

    async def _is_running(self, ticket: Ticket) -> bool:
        try:
            described = await self._client.get_workflow_handle(ticket.workflow_id).describe()
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return False
        return described.status == WorkflowExecutionStatus.RUNNING

    async def _write_off(self, ticket: Ticket) -> None:
        """For a sitting that no workflow will close, unless it has."""

        def close() -> None:
            if self.run.is_open(ticket.job, ticket.sitting):
                self.run.close(ticket.job, ticket.sitting, Ending(was_stopped=True))

        with in_the_store(self._store):
            await asyncio.to_thread(close)

    def _notify(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            self._show(Notice(text))
