"""A workflow as a command. Its arguments are stored with the run, so `depute resume` can run it again."""

import asyncio
import signal
import time
from collections.abc import Awaitable, Callable
from pkgutil import resolve_name
from typing import Any, Protocol, Self

import msgspec
from msgspec import Struct

from depute.cli import conclusion
from depute.cli.process import Manner, Process, open_process
from depute.cli.progress import ProgressView
from depute.cli.result import workflow_result
from depute.cli.terminal import say, say_json, silence
from depute.core.errors import DeputeError, StorageError
from depute.core.receipt import Report
from depute.journal.results import COMMAND_KEY, RESULT_KEY, Result
from depute.journal.runs import Run
from depute.journal.steps import StoredStep, load_step, save_step
from depute.runtime.api import Runtime
from depute.runtime.options import Options

_HOMES = {
    "ActionJob": "action_job",
    "BuildJob": "build_job",
    "ExploreJob": "explore_job",
    "ReviewJob": "review_job",
    "RunJob": "run_job",
}


class Outcome(Struct, frozen=True, kw_only=True):
    text: str = ""
    data: Any = None
    """The `structured_output` of the JSON result."""
    error: str | None = None
    """Why the work is incomplete."""
    exit: int = 0
    """The status, if there is no error."""
    is_printed: bool = False
    """The job has printed its text itself."""


STOPPED = Outcome(error="The run was stopped.")


class Audience(Protocol):
    """All that a job needs if it prints nothing itself. A `ProgressView` is one."""

    output_format: str

    def count(self, done: int, total: int, label: str) -> None: ...


class Job(Struct, frozen=True, kw_only=True):
    """Stored runs hold these fields, so a new one needs a default."""

    @property
    def prints_json_lines(self) -> bool:
        """Whether, as `json`, it prints results as they come, and so gets no result object."""
        return False

    def under(self, options: Options) -> Self:
        """The job as these flags make it. `depute resume` may give others than it had."""
        return self

    async def run(self, runtime: Runtime, view: ProgressView) -> Outcome:
        """`view.output_format` is the format to print in."""
        raise NotImplementedError


class _Command(Struct, frozen=True):
    job: str
    fields: dict[str, Any]
    output_format: str


def stored_job(run: Run) -> tuple[Job, str] | None:
    """With its format of output. None for a run that no workflow began, or that has gone on since."""
    manifest = run.manifest()
    if not (manifest and manifest.steps and (step := load_step(run, COMMAND_KEY))):
        return None
    try:
        command = msgspec.convert(step.value, _Command)
        kind = resolve_name(f"depute.cli.{_HOMES[command.job]}:{command.job}")
        return msgspec.convert(command.fields, kind), command.output_format
    except (KeyError, msgspec.ValidationError) as error:
        raise StorageError(f"Run {run.id} is of a command that this depute cannot run: {error}.") from None


def conduct(job: Job, options: Options, *, output_format: str = "text", detached: bool = False) -> int:
    """The exit status."""
    process = open_process(options, Manner(output_format=output_format, detached=detached, names_tops=True))
    if isinstance(process, int):
        return process
    process.view.output_format, began = output_format, time.monotonic()
    with process.view:
        try:
            outcome = asyncio.run(_perform(job.under(options), process, output_format))
        finally:
            if process.has_begun and not process.is_resumed and not any(process.run.journals()):
                process.forget()
        if process.signal == signal.SIGPIPE:
            silence(1, 2)
        reports, seconds = process.runtime.reports, time.monotonic() - began
        conclude(
            outcome, process.view, reports, process.run, seconds, prints_json_lines=job.prints_json_lines
        )
    return 128 + process.signal if process.signal else 1 if outcome.error else outcome.exit


async def store_command(job: Job, runtime: Runtime, output_format: str) -> _Command:
    """As the run's first step."""
    command = _Command(type(job).__name__, msgspec.to_builtins(job), output_format)
    await runtime.step(COMMAND_KEY, lambda: command)
    return command


def has_steps_left(run: Run) -> bool:
    return bool((manifest := run.manifest()) and manifest.steps == "open")


async def _perform(job: Job, process: Process, output_format: str) -> Outcome:
    async with process.runtime as runtime:
        command, run = await store_command(job, runtime, output_format), process.run
        process.has_begun = True
        if process.is_resumed:
            await _keep(runtime, run, COMMAND_KEY, command)
            if await asyncio.to_thread(run.was_interrupted):
                await _keep(runtime, run, RESULT_KEY, None)
        process.handle_signals(work := asyncio.create_task(job.run(runtime, process.view)))
        try:
            return await see_through(work, runtime, run, has_spent=lambda: process.has_asked_a_model)
        except BrokenPipeError:
            process.interrupt(signal.SIGPIPE)
            return STOPPED


async def see_through(
    work: Awaitable[Outcome], runtime: Runtime, run: Run, *, has_spent: Callable[[], bool]
) -> Outcome:
    """Stores the job's result, unless it is stopped."""
    try:
        outcome = await work
    except asyncio.CancelledError:
        runtime.stop()
        return STOPPED
    except DeputeError as error:
        if not has_spent():
            raise
        runtime.stop()  # The run needs its result, its bill and a way to go on.
        outcome = Outcome(error=str(error))
    await _keep(runtime, run, RESULT_KEY, Result(outcome.text, outcome.data, outcome.error))
    return outcome


async def _keep(runtime: Runtime, run: Run, key: str, value: object) -> None:
    """Unlike a workflow's step, this replaces what was there."""
    try:
        await asyncio.to_thread(lambda: save_step(run, StoredStep(key, msgspec.to_builtins(value))))
    except OSError as error:
        runtime.notify(f"The run's record is incomplete. {error.filename}: {error.strerror}.")


def conclude(
    outcome: Outcome,
    view: ProgressView,
    reports: list[Report],
    run: Run,
    seconds: float,
    *,
    prints_json_lines: bool,
) -> None:
    view.stop()
    if outcome.is_printed or (prints_json_lines and view.output_format == "json"):
        pass
    elif view.output_format in ("json", "stream-json"):
        summary = workflow_result(outcome.text, outcome.data, outcome.error, seconds, reports, run.id)
        say_json(summary, indent=0)
    elif outcome.text:
        say(outcome.text)
    view.tell(
        *conclusion.of_workflow(reports, seconds, outcome.error, run.id if has_steps_left(run) else None)
    )
