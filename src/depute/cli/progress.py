"""What the agents are doing, on stderr."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

import click

from depute.cli.conclusion import figures
from depute.cli.terminal import width
from depute.core import events
from depute.core.text import counted, one_line, printable

if TYPE_CHECKING:
    from rich.status import Status

_TAIL_CHARS = 200


class ProgressView:
    """Plain lines anywhere. A terminal also gets a last line that moves."""

    def __init__(self, *, is_moving: bool, names_tops: bool = False) -> None:
        self.output_format = "text"
        """For a job that prints as it goes. `depute resume` may have been given another."""
        self._is_moving = is_moving
        self._names_tops = names_tops
        self._tally = ""
        """While items are counted, the bar stands for the agents' own lines."""
        self._models: set[str] = set()
        self._status: Status | None = None
        self._tail = ""
        self._last_call = ""
        self._milestone: tuple[str, int] | None = None
        self._pauses = 0
        self._held: list[tuple[str, str]] = []
        """Lines that wait while the user is asked a question."""
        self._noted: set[str] = set()
        self._children: dict[str, str] = {}
        """What begins the lines of each subagent that has not ended."""

    def __enter__(self) -> Self:
        if self._is_moving:
            from rich.console import Console

            self._status = Console(stderr=True, highlight=False).status("Starting")
            self._status.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        if self._status:
            self._status.stop()
        self._status = None

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Pauses may overlap, as when a result is printed during a question."""
        self._pauses += 1
        if self._status:
            self._status.stop()
        try:
            yield
        finally:
            self._pauses -= 1
            if not self._pauses:
                if self._status:
                    self._status.start()
                held, self._held = self._held, []
                for line in held:
                    self._line(*line)

    def tell(self, *lines: str) -> None:
        for line in lines:
            self._line(line)

    def show(self, event: events.Event) -> None:
        match event:
            case events.Started() | events.Resumed() if self._tally:
                self._show_model(event.started)
            case events.Started() | events.Resumed():
                self._show_start(event)
            case events.Notice(text) if text not in self._noted:
                self._noted.add(text)
                self._line(f"note: {text}", "yellow")
            case events.Progress():
                self._show_progress(event)
            case events.Ended(report) if event.agent_id in self._children:
                self._line(f"{self._children.pop(event.agent_id)}{figures(report, [report])}", "dim")
            case events.Retrying(reason=reason) if self._tally:
                self.show(events.Notice(f"Retrying: {reason}"))
            case _ if not self._tally:
                self._show_step(event, self._children.get(event.agent_id, "  "))

    def count(self, done: int, total: int, label: str) -> None:
        """Off a terminal, there is a line for each tenth."""
        tenths = done * 10 // max(total, 1)
        tally = f"{done:,} of {counted(total, label.removesuffix('s'))}"
        self._tally = f"{_bar(tenths)} {tally}"
        if self._status:
            self._doing(self._tally)
        elif (label, tenths) != self._milestone:
            self._milestone = label, tenths
            self._line(tally)
        if done >= total:
            self._tally = ""

    def _show_model(self, started: events.Started) -> None:
        if (line := f"{started.agent} on {_manner(started)}") not in self._models:
            self._models.add(line)
            self._line(line, "bold")

    def _show_start(self, event: events.Started | events.Resumed) -> None:
        started = event.started
        about = f"{'on' if started is event else 'goes on with'} {_manner(started)}"
        if started.depth or self._names_tops:
            self._children[event.agent_id] = f"{'  ' * started.depth}[{started.agent} {event.agent_id[:6]}] "
        self._line(f"{self._children.get(event.agent_id, f'{started.agent} ')}{about}", "bold")

    def _show_step(self, event: events.Event, margin: str) -> None:
        match event:
            case events.TextDelta(text) if event.agent_id not in self._children:
                self._tail = (self._tail + text)[-_TAIL_CHARS:]
                self._doing(self._tail, from_end=True)
            case events.ToolStarted(tool=tool, subject=subject):
                # Long patterns can differ only past the edge of the screen.
                if (call := margin + one_line(f"{tool} {subject}", _room(margin))) != self._last_call:
                    self._line(call, "dim")
                self._last_call = call
                self._doing(f"Running {tool}")
            case events.ToolFinished(result, effects) if result.is_error and not effects.command:
                if not effects.reports:
                    self._line(f"{margin}  {one_line(result.content, _room(margin) - 2)}", "yellow")
                self._doing("Thinking")
            case events.ToolFinished() | events.Prompted():
                self._tail = self._last_call = ""
                self._doing("Thinking")
            case events.Retrying(delay=delay, reason=reason):
                self._line(f"{margin}Retrying in {delay:.1f} s: {reason}", "yellow")
            case events.Compacted(tokens_before=tokens):
                self._line(f"{margin}Summarised {tokens:,} tokens of history", "dim")

    def _show_progress(self, event: events.Progress) -> None:
        tenths = event.done * 10 // event.total if event.total else 0
        amount = f": {event.done / 1e6:,.0f} of {event.total / 1e6:,.0f} MB" if event.total else ""
        milestone = (event.label, 0 if self._status else tenths)
        if milestone != self._milestone:
            self._milestone = milestone
            self._line(f"  {event.label}{'' if self._status else amount}", "dim")
        bar = _bar(tenths) if event.total else event.label
        self._doing(f"{bar}{amount.lstrip(':')}")

    def _line(self, text: str, style: str = "") -> None:
        if self._pauses:
            self._held.append((text, style))
        elif self._status:
            self._status.console.print(
                printable(text), style=style, markup=False, emoji=False, soft_wrap=True
            )
        else:
            click.echo(printable(text), err=True)

    def _doing(self, text: str, *, from_end: bool = False) -> None:
        if self._status:
            from rich.text import Text

            line = one_line(text, _TAIL_CHARS * 2)
            at_work = counted(len(self._children), "agent" if self._names_tops else "subagent")
            line += f" ({at_work} at work)" if self._children else ""
            room = width() - 3
            self._status.update(Text(line[-room:] if from_end else line[:room], no_wrap=True, style="dim"))


def _manner(started: events.Started) -> str:
    access = "read-only" if started.read_only else f"mode {started.permission_mode}"
    return f"{started.model} ({access}{f', sandbox {started.sandbox}' if started.sandbox else ''})"


def _bar(tenths: int) -> str:
    return "\u2588" * tenths + "\u2591" * (10 - tenths)


def _room(margin: str) -> int:
    return max(20, width() - len(margin))
