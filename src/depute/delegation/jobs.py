"""An agent's commands in the background. They end with it."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from depute.core.errors import LimitError, ToolError
from depute.core.events import Effects, JobEnded, JobStarted, Recorder
from depute.core.receipt import CommandRecord
from depute.core.text import well_formed
from depute.core.tools import Output
from depute.delegation.dealings import Dealings
from depute.delegation.firewall import quote

MAX_JOBS = 32
"""In a whole run, since each holds a thread and several open files."""


class Jobs:
    def __init__(
        self,
        dealings: Dealings,
        recorder: Recorder,
        outputs: Path,
        hide: Callable[[str], str],
        all_jobs: set["asyncio.Task[None]"],
    ) -> None:
        self._dealings = dealings
        self._recorder = recorder
        self._outputs = outputs
        self._hide = hide
        self._all_jobs = all_jobs
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._record_ends("was interrupted, and was not run again")

    def __contains__(self, job_id: str) -> bool:
        return job_id in self._dealings.jobs

    def start(self, command: str, run: Callable[[Path], Awaitable[Output]]) -> tuple[str, Path]:
        if len(self._all_jobs) >= MAX_JOBS:
            raise LimitError(f"{MAX_JOBS} commands are running in the background already")
        job_id = f"b{len(self._dealings.jobs) + 1}"
        path = self._outputs / f"{job_id}.txt"
        self._recorder.emit(JobStarted(job_id, command))
        task = self._tasks[job_id] = asyncio.create_task(self._follow(job_id, run, path))
        self._all_jobs.add(task)
        task.add_done_callback(self._all_jobs.discard)
        return job_id, path

    async def _follow(self, job_id: str, run: Callable[[Path], Awaitable[Output]], path: Path) -> None:
        try:
            output = await run(path)
        except ToolError as error:
            output = Output(str(error))
        text = f"[{job_id} has ended. All its output is in {path}.]\n{quote(output.text, 'command-output')}"
        self._recorder.emit(JobEnded(job_id, self._hide(well_formed(text)), output.effects))

    async def wait(self, job_id: str, seconds: float) -> bool:
        if task := self._tasks.get(job_id):
            await asyncio.wait([task], timeout=seconds)
        return job_id not in self._dealings.running_jobs

    async def stop(self, job_id: str | None = None) -> None:
        """Ends one, or all."""
        tasks = [task for each, task in self._tasks.items() if job_id in (None, each)]
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)
        self._record_ends("was stopped", job_id)

    def _record_ends(self, how: str, only: str | None = None) -> None:
        for job_id, command in list(self._dealings.running_jobs.items()):
            if only in (None, job_id):
                effects = Effects(command=CommandRecord(command, None))
                self._recorder.emit(JobEnded(job_id, f"[{job_id} {how}.]", effects))
