"""What an agent is doing, on stderr."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

import click

from depute.cli.terminal import one_line
from depute.core import events
from depute.core.receipt import Report
from depute.core.text import printable
from depute.tools.bash import HOW_TO_ALLOW_WRITES

if TYPE_CHECKING:
    from rich.status import Status

_TAIL_CHARS = 200


class ProgressView:
    """Plain lines anywhere. A terminal also gets a last line that moves."""

    def __init__(self) -> None:
        self._status: Status | None = None
        self._tail = ""
        self._last_call = ""
        self._milestone: tuple[str, int] | None = None

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            from rich.console import Console

            self._status = Console(stderr=True, highlight=False).status("Starting")
            self._status.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._status:
            self._status.stop()

    @contextmanager
    def paused(self) -> Iterator[None]:
        if self._status:
            self._status.stop()
        try:
            yield
        finally:
            if self._status:
                self._status.start()

    def show(self, event: events.Event) -> None:
        match event:
            case events.Started():
                access = "read-only" if event.read_only else f"mode {event.permission_mode}"
                sandbox = f", sandbox {event.sandbox}" if event.sandbox else ""
                self._line(f"{event.agent} on {event.model} ({access}{sandbox})", "bold")
            case events.Notice(text):
                self._line(f"note: {text}", "yellow")
            case events.Progress():
                self._show_progress(event)
            case events.TextDelta(text):
                self._tail = (self._tail + text)[-_TAIL_CHARS:]
                self._doing(self._tail, from_end=True)
            case events.ToolStarted(tool=tool, subject=subject):
                self._show_call(tool, subject)
            case events.ToolFinished(result, effects) if result.is_error and not effects.command:
                self._line("    " + one_line(result.content, _width() - 4), "yellow")
                self._doing("Thinking")
            case events.ToolFinished() | events.Prompted():
                self._tail = self._last_call = ""
                self._doing("Thinking")
            case events.Retrying(delay=delay, reason=reason):
                self._line(f"  Retrying in {delay:.1f} s: {reason}", "yellow")
            case events.Compacted(tokens_before=tokens):
                self._line(f"  Summarised {tokens:,} tokens of history", "dim")

    def _show_call(self, tool: str, subject: str) -> None:
        # Long patterns can differ only past the edge of the screen.
        if (call := one_line(f"{tool} {subject}", _width() - 2)) != self._last_call:
            self._line(f"  {call}", "dim")
        self._last_call = call
        self._doing(f"Running {tool}")

    def _show_progress(self, event: events.Progress) -> None:
        tenths = event.done * 10 // event.total if event.total else 0
        amount = f": {event.done / 1e6:,.0f} of {event.total / 1e6:,.0f} MB" if event.total else ""
        milestone = (event.label, 0 if self._status else tenths)
        if milestone != self._milestone:
            self._milestone = milestone
            self._line(f"  {event.label}{'' if self._status else amount}", "dim")
        bar = "\u2588" * tenths + "\u2591" * (10 - tenths) if event.total else event.label
        self._doing(f"{bar}{amount.lstrip(':')}")

    def conclude(self, report: Report) -> None:
        self._status = None
        for denial in report.denials:
            subject = next(
                (
                    denial.tool_input[key]
                    for key in ("command", "file_path", "path")
                    if key in denial.tool_input
                ),
                "",
            )
            self._line(f"denied: {denial.tool_name} {one_line(str(subject), 80)}: {denial.reason}")
        if report.changed_files:
            self._line(f"changed: {', '.join(report.changed_files)}")
        if report.discarded_files:
            self._line(
                f"discarded: {one_line(', '.join(report.discarded_files), 400)}. {HOW_TO_ALLOW_WRITES}"
            )
        if unverified := [each.ref for each in report.citations if each.verdict == "unverified"]:
            self._line(f"unverified, as the agent never saw these lines: {', '.join(unverified)}")
        cost = "cost unknown" if report.cost_usd is None else f"${report.cost_usd:.4f}"
        turns = f"{report.turns} turn{'' if report.turns == 1 else 's'}"
        figures = f"{turns}, {report.usage.total_tokens:,} tokens, {cost}, {report.duration_ms / 1000:.1f} s"
        self._line(f"{report.status}{f' ({report.cause})' if report.cause else ''}: {figures}")
        if report.error:
            self._line(f"depute: {report.error}")

    def _line(self, text: str, style: str = "") -> None:
        if self._status:
            self._status.console.print(
                printable(text), style=style, markup=False, emoji=False, soft_wrap=True
            )
        else:
            click.echo(printable(text), err=True)

    def _doing(self, text: str, *, from_end: bool = False) -> None:
        if self._status:
            from rich.text import Text

            line = one_line(text, _TAIL_CHARS * 2)
            room = _width() - 3
            self._status.update(Text(line[-room:] if from_end else line[:room], no_wrap=True, style="dim"))


def _width() -> int:
    return shutil.get_terminal_size((120, 24)).columns
