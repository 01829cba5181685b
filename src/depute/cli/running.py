"""Running agents for a command: what is printed, and the exit status."""

import asyncio
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, ExitStack, suppress
from pathlib import Path
from typing import Any

from depute.cli import conclusion
from depute.cli.process import Manner, Process, open_process
from depute.cli.progress import ProgressView
from depute.cli.result import result
from depute.cli.terminal import say, say_json, silence
from depute.core.errors import UsageError
from depute.core.json_text import parse_object, read_argument
from depute.core.receipt import Report
from depute.core.rules import parse_rule
from depute.runtime.api import Runtime
from depute.runtime.options import Options
from depute.runtime.task import Task

Begin = Callable[[Runtime], list[Task]]
"""Sets agents to work, and gives those whose reports are to be printed."""


def load_schema(argument: str | None) -> Any:
    if argument is None:
        return None
    source, text = read_argument(argument, "--json-schema", Path.cwd()) if argument else ("--json-schema", "")
    if not text.strip():  # It would be read as {}, which any report fits.
        raise UsageError(f"{source} is empty.")
    return parse_object(text, source)


def check_task_is_no_rule(task: str | None, options: Options) -> None:
    """In `--disallowedTools Edit Write`, the second name would become the task and restrict nothing."""
    if task and any(map(options.get, ("tools", "allowed_tools", "disallowed_tools"))):
        with suppress(ValueError):
            if parse_rule(task).is_known:
                raise UsageError(f"{task!r} was read as the task. Join tools with commas, as in Edit,Write.")


def drive(turns: Begin | AsyncIterator[Begin], options: Options, manner: Manner) -> int:
    """The exit status. With several turns, each gets a result."""
    process = open_process(options, manner)
    if isinstance(process, int):
        return process
    with process.view:
        return asyncio.run(_Conversation(process, manner).run(turns))


class _Conversation:
    def __init__(self, process: Process, manner: Manner) -> None:
        self._process = process
        self._runtime = process.runtime
        self._manner = manner
        self._status = 0

    async def run(self, turns: Begin | AsyncIterator[Begin]) -> int:
        tasks: list[Task] = []
        async with AsyncExitStack() as stack:
            forgetting = stack.enter_context(ExitStack())
            await stack.enter_async_context(self._runtime)
            if self._manner.forgets:
                forgetting.callback(self._process.forget)
            if callable(turns):
                self._process.handle_signals()
                tasks = await self._take(turns)
            else:
                await self._converse(turns)
        self._conclude(tasks)
        return 128 + self._process.signal if self._process.signal else self._status

    async def _take(self, begin: Begin) -> list[Task]:
        if not (tasks := begin(self._runtime)):
            raise UsageError(f"Run {self._runtime.id} ended before it stored its task. Start it again.")
        for task in tasks:
            await task
        return tasks

    async def _converse(self, turns: AsyncIterator[Begin]) -> None:
        while not self._process.signal:
            reading = asyncio.ensure_future(anext(turns, None))
            self._process.handle_signals(reading)
            await asyncio.wait([reading])
            if reading.cancelled() or not (begin := reading.result()):
                return
            self._conclude(await self._take(begin))

    def _conclude(self, tasks: list[Task]) -> None:
        if self._process.signal == signal.SIGPIPE:
            silence(1, 2)
        if not tasks:
            return
        wanted, reports = {task.id for task in tasks}, self._runtime.reports
        heads = [each for each in reports if each.id in wanted] or reports[:1]
        shown = {each.id for each in heads}
        others = [each for each in reports if each.id not in shown]
        process, output_format = self._process, self._manner.output_format
        status = conclude(
            heads, others, process.view, output_format, self._runtime.id, has_record=not process.is_forgotten
        )
        self._status = max(self._status, status)


def conclude(
    heads: list[Report],
    others: list[Report],
    view: ProgressView,
    output_format: str,
    run_id: str,
    *,
    has_record: bool,
) -> int:
    """Prints the reports of `heads`, and gives the exit status."""
    view.stop()
    if output_format != "text":
        say_json(result([*heads, *others], run_id), indent=0)
    for report in heads if output_format == "text" else ():
        if report.output is not None:
            say_json(report.output)
        elif report.text:
            say(report.text)
    view.tell(*conclusion.of_run(heads, others, run_id if has_record else None))
    return int(any(each.status != "completed" for each in heads))
