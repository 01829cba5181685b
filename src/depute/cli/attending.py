"""`depute run --cluster`, and `depute resume` for such a run. The run goes on whether or not this does."""

import asyncio
import signal
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing

from depute.cli import jobs, running
from depute.cli.jobs import STOPPED, Outcome
from depute.cli.progress import ProgressView
from depute.cli.signals import on_signals
from depute.cli.stream import Stream
from depute.cli.sweep_view import SweepView, outcome_of
from depute.cli.terminal import say, say_json, silence, warn
from depute.cluster import opening
from depute.cluster.flow import Ticket
from depute.cluster.papers import REDUCER, Job
from depute.cluster.submitting import Submitter
from depute.core.events import Event
from depute.journal.runs import Run
from depute.runtime.options import Options
from depute.workflows.each import Result
from depute.workflows.refine import Standard
from depute.workflows.shortfall import complaint

_Opened = tuple[Submitter, Ticket, Job]


def submit(job: Job, options: Options, *, detached: bool) -> int:
    """The exit status."""

    async def begin(show: opening.Show) -> _Opened:
        return *await opening.submit_command(job, options, show), job

    return _Attendance(job.output_format, detached=detached).attend(begin)


def resume(run: Run, options: Options, output_format: str | None, *, detached: bool) -> int:
    attendance = _Attendance(output_format, detached=detached)
    return attendance.attend(lambda show: opening.resume_command(run, options, show))


class _Attendance:
    def __init__(self, output_format: str | None, *, detached: bool) -> None:
        self._format = output_format
        self._is_detached = detached
        self._view = ProgressView(is_moving=not detached and sys.stderr.isatty(), names_tops=True)
        self._readers: list[Callable[[Event], None]] = [self._view.show]
        self._began = time.monotonic()

    def attend(self, begin: Callable[[opening.Show], Awaitable[_Opened]]) -> int:
        with self._view:
            return asyncio.run(self._attend(begin))

    def _show(self, event: Event) -> None:
        for read in self._readers:
            read(event)

    async def _attend(self, begin: Callable[[opening.Show], Awaitable[_Opened]]) -> int:
        submitter, ticket, job = await begin(self._show)
        self._view.output_format = self._format or job.output_format
        if self._is_detached:
            self._announce(ticket.run)
            return 0
        if self._view.output_format == "stream-json":
            self._readers.append(Stream(partial_messages=False, subagent_text=False).show)
        self._view.tell(f"Run {ticket.run} is with the cluster.")
        work = asyncio.create_task(self._see_out(submitter, ticket, job))
        signals = on_signals(lambda _: work.cancel())
        try:
            return await work
        except BrokenPipeError:
            silence(1)
            signals.append(signal.SIGPIPE)
        except asyncio.CancelledError:
            pass
        self._view.stop()
        warn(_on_leaving(ticket.run))
        return 128 + signals[0]

    def _announce(self, run_id: str) -> None:
        if self._view.output_format == "text":
            say(run_id)
        else:
            say_json({"type": "detached", "session_id": run_id}, indent=0)
        warn(_on_leaving(run_id))

    async def _see_out(self, submitter: Submitter, ticket: Ticket, job: Job) -> int:
        view, last = self._view, None
        sweep = job.items and SweepView(view, job.size, ticket.run, is_reduced=bool(job.reducer))
        async with aclosing(submitter.answers(ticket)) as answers:
            async for answer in answers:
                if sweep and answer.result.index != REDUCER:
                    sweep.show(answer.result)
                else:
                    last = answer.result
        ending, reports = await submitter.ending(ticket), submitter.follower.reports
        if not sweep and job.standard == Standard() and (last or reports):
            head = last.report if last else reports[0]
            others = [each for each in reports if each.id != head.id]
            return running.conclude([head], others, view, view.output_format, ticket.run, has_record=True)
        if ending.was_stopped:
            outcome = STOPPED
        elif sweep:
            outcome = sweep.conclude(halted_by=ending.halted_by, combined=last.report if last else None)
        else:
            outcome = _outcome_of(last, view)
        seconds, prints_lines = time.monotonic() - self._began, bool(sweep)
        await asyncio.to_thread(
            jobs.conclude, outcome, view, reports, submitter.run, seconds, prints_json_lines=prints_lines
        )
        return int(bool(outcome.error))


def _outcome_of(last: Result | None, view: ProgressView) -> Outcome:
    if not last:
        return STOPPED
    return outcome_of(last.report, complaint(last.failure, last.rounds) if last.failure else None, view)


def _on_leaving(run_id: str) -> str:
    return f"The run goes on. To attach: depute resume {run_id}. To stop it: depute tasks stop {run_id}"
