"""`depute.Runtime(cluster=...)`: each agent that the program starts is a job for the workers."""

import asyncio
import logging
import os
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import Any, NoReturn, Self, Unpack

from depute.cluster.chartering import check_model, fields_of
from depute.cluster.opening import open_for_program
from depute.cluster.papers import Job, SentAgent
from depute.cluster.shipping.remotes import check_item, remote_in, repository_at
from depute.cluster.tasks import RemoteTask
from depute.core.agent import Agent
from depute.core.errors import UsageError
from depute.core.events import Event, Notice
from depute.core.receipt import Report
from depute.core.text import printable, well_formed
from depute.journal.runs import COMMAND_JOB
from depute.journal.steps import digest
from depute.reports.shape import Shape
from depute.runtime import casting
from depute.runtime.api import Runtime
from depute.runtime.notebook import Notebook, checked_key
from depute.runtime.task import Task, checked
from depute.runtime.terms import Terms, order_for

_log = logging.getLogger("depute")


class ClusterRuntime(Runtime):
    async def __aenter__(self) -> Self:
        self._tasks: dict[str, RemoteTask] = {}
        self._warned: set[str] = set()
        self._session = await open_for_program(self._options, self._publish)
        self._run, self._setup = self._session.submitter.run, self._session.setup
        self._stored = await asyncio.to_thread(lambda: list(map(self._run.job, self._run.job_ids())))
        self._notebook = Notebook(self._run, lambda: None)
        self._seats = asyncio.Semaphore(self.concurrency)
        await asyncio.to_thread(self._run.mark_steps, are_done=False)
        self._is_open = True
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            while not error and (running := self._running()):
                await asyncio.wait(running)
        finally:
            self._is_open = False
            self.stop()
            await asyncio.gather(*self._running(), return_exceptions=True)
        are_done = not error and all(each.is_settled for each in self._tasks.values())
        await asyncio.to_thread(self._run.mark_steps, are_done=are_done)

    def _running(self) -> list["asyncio.Task[Report]"]:
        return [each.outcome for each in self._tasks.values() if not each.outcome.done()]

    def _open(self, *, or_closed: bool = False) -> NoReturn:
        self._check_is_open()
        raise UsageError("On a cluster, a Runtime can only run, start, map, step, resume and stop.")

    def _check_is_open(self) -> None:
        if not self._is_open:
            super()._open()

    @property
    def id(self) -> str:
        return self._run.id

    @property
    def reports(self) -> list[Report]:
        return self._session.submitter.follower.reports

    @property
    def cwd(self) -> Path:
        return self._setup.places.cwd

    @property
    def root(self) -> Path:
        return self._setup.places.root

    @property
    def concurrency(self) -> int:
        return self._setup.settings.limits.concurrency

    @property
    def agents(self) -> dict[str, str]:
        return {each.name: each.description for each in self._setup.roster.active}

    def find(self, name: str) -> str:
        return casting.full_name(name, self._setup)

    def notify(self, text: str) -> None:
        self._publish(Notice(well_formed(text)))

    def stop(self) -> None:
        for task in self._tasks.values():
            task.stop()

    async def step(self, key: str, work: Callable[[], Any], kind: Any = Any) -> Any:
        self._check_is_open()
        return await self._notebook.once(key, work, kind)

    def start(self, agent: Agent | str, task: str, **terms: Unpack[Terms]) -> Task:
        self._check_is_open()
        task, order = checked(task, "task"), order_for(agent, terms | {"repository": None})
        key = os.urandom(8).hex() if (given := terms.get("key")) is None else checked_key(given)
        name, repository = agent if isinstance(agent, str) else agent.name, terms.get("repository")
        if isinstance(agent, str):
            self.find(agent)
        if isinstance(order.owns, str):
            raise UsageError("Give `owns` as a list, not as one string.")
        job = Job(
            id=digest(self.id, key, name, task, size=6),  # As the worker's runtime will name the agent.
            agent=name,
            own_agent=None if isinstance(agent, str) else SentAgent(fields=fields_of(agent), is_trusted=True),
            task=task,
            remote=None if repository is None else repository_at(repository, "`repository`"),
            key=key,
            schema=None if order.output is None else Shape(order.output).schema,
            model=check_model(order.model),
            effort=order.effort,
            read_only=order.read_only,
            owns=None if order.owns is None else tuple(order.owns),
        )
        return self._task_for(job, order.output)

    def terms_for(self, item: str) -> Terms:
        check_item(item)
        return {"repository": item} if remote_in(item) else {}

    def resume(self) -> list[Task]:
        self._check_is_open()
        if any(job.id == COMMAND_JOB for job in self._stored):
            raise UsageError(f"A command began this run. Finish it with `depute resume {self.id}`.")
        return [self._task_for(job, None) for job in self._stored]

    def _task_for(self, job: Job, output: Any) -> Task:
        if job.id not in self._tasks:
            self._tasks[job.id] = RemoteTask(job, output, self._session, self._seats)
        return self._tasks[job.id]

    def _publish(self, event: Event) -> None:
        if task := self._tasks.get(event.agent_id):
            for follow in task.followers:
                follow(event)
        if on_event := self._options.get("on_event"):
            on_event(event)
        elif isinstance(event, Notice) and event.text not in self._warned:
            self._warned.add(event.text)
            _log.warning("%s", printable(event.text))
