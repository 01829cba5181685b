"""One agent's run, as a process: its input, its signals, its output and its exit status."""

import asyncio
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from depute.cli import headless
from depute.cli.piped import task_with_piped_input
from depute.cli.progress import ProgressView
from depute.cli.questions import Approver, can_ask, choose_first_model
from depute.cli.terminal import say, say_json
from depute.core.errors import UsageError
from depute.core.events import Event
from depute.core.json_text import load_argument
from depute.core.receipt import Report
from depute.core.rules import parse_rule
from depute.runtime.api import Runtime
from depute.runtime.options import Options
from depute.runtime.task import Task

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_agent(agent: str, task: str | None, schema: str | None, output_format: str, options: Options) -> int:
    _check_task_is_no_rule(task, options)
    shape = load_argument(schema, "--json-schema", Path.cwd()) if schema else None
    text = task_with_piped_input(task)
    if can_ask() and sys.stdin.isatty() and output_format == "text":
        choose_first_model(agent, options)
    view = ProgressView()
    stream = headless.Stream() if output_format == "stream-json" else None

    def on_event(event: Event) -> None:
        view.show(event)
        if stream:
            stream.show(event)

    options["on_event"] = on_event
    if can_ask():
        options["approve"] = Approver(view).ask
    with view:
        report, interruption = asyncio.run(_run(agent, text, shape, options))
    if output_format != "text":
        say_json(headless.result(report), indent=0)
    elif report.output is not None:
        say_json(report.output)
    elif report.text:
        say(report.text)
    view.conclude(report)
    return 128 + interruption if interruption else int(report.status != "completed")


def _check_task_is_no_rule(task: str | None, options: Options) -> None:
    """In `--disallowedTools Edit Write`, the second name would become the task and restrict nothing."""
    if task and any(map(options.get, ("tools", "allowed_tools", "disallowed_tools"))):
        with suppress(ValueError):
            if parse_rule(task).is_known:
                raise UsageError(f"{task!r} was read as the task. Join tools with commas, as in Edit,Write.")


async def _run(agent: str, text: str, shape: Any, options: Options) -> tuple[Report, int]:
    """The report, and the number of the signal that stopped the agent, or 0."""
    received: list[int] = []

    def interrupt(task: Task, number: int) -> None:
        received.append(number)
        task.stop()
        # A second one ends the process at once.
        asyncio.get_running_loop().remove_signal_handler(number)
        signal.signal(number, signal.SIG_DFL)

    async with Runtime(**options) as runtime:
        task = runtime.start(
            agent, text, output=shape, model=options.get("model"), effort=options.get("effort")
        )
        for number in _SIGNALS:
            if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # `nohup` ignores one.
                asyncio.get_running_loop().add_signal_handler(number, interrupt, task, number)
        return await task, received[0] if received else 0
