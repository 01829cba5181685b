"""Choosing a conversation to go on with."""

import asyncio
import time
from collections.abc import Iterator

from rich.text import Text
from textual.app import App, ComposeResult
from textual.widgets import Input, OptionList, Static

from depute.core.errors import UsageError
from depute.core.places import Places
from depute.core.text import counted, one_line
from depute.tui.dialogs import Choose, inert
from depute.views.conversations import NO_CONVERSATION, Outline, outlines

_BATCH_SECONDS = 0.1
_AGES = (("d", 86400), ("h", 3600), ("m", 60))
_REFUSALS = {
    "live": "That one is open already. `depute tasks send` and `stop` reach it.",
    "damaged": "That one's journal is damaged. `depute tasks logs {}` shows what is left.",
}


async def pick_run(app: App[None], places: Places) -> str | None:
    """The run's id, or None if the user leaves. Runs in a worker. Raises `UsageError` if there is none."""
    found = outlines(places)
    if not (first := await asyncio.to_thread(_next_batch, found)):
        raise UsageError(NO_CONVERSATION)
    chosen = await app.push_screen_wait(_Picker(first, found))
    return chosen.id if chosen else None


class _Picker(Choose[Outline]):
    """Opens with the newest, and reads the rest meanwhile."""

    DEFAULT_CSS = "_Picker OptionList { text-wrap: nowrap; text-overflow: ellipsis; }"

    def __init__(self, first: list[tuple[Text, Outline]], rest: Iterator[Outline]) -> None:
        super().__init__("Go on with a conversation", first)
        self._rest = rest

    def controls(self) -> ComposeResult:
        yield Input(placeholder="Type to narrow the list. Enter opens one.", compact=True)
        yield OptionList(*self._options(), compact=True)
        yield Static(id="problem")

    def on_mount(self) -> None:
        self.run_worker(self._read_on())

    async def _read_on(self) -> None:
        typed, options = self.query_one(Input), self.query_one(OptionList)
        while batch := await asyncio.to_thread(_next_batch, self._rest):
            known = len(self._choices)
            self._choices += batch
            if options.add_options(self._options(typed.value, known)).highlighted is None:
                options.action_first()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        outline = self._value_of(event)
        if refusal := _REFUSALS.get(outline.state):
            event.prevent_default()
            self.query_one("#problem", Static).update(inert(refusal.format(outline.id), "ansi_yellow"))


def _next_batch(found: Iterator[Outline]) -> list[tuple[Text, Outline]]:
    batch: list[tuple[Text, Outline]] = []
    until = time.monotonic() + _BATCH_SECONDS
    for outline in found:
        batch.append((_label(outline), outline))
        if time.monotonic() > until:
            break
    return batch


def _label(outline: Outline) -> Text:
    seconds = time.time() - outline.last_written
    age = next((f"{seconds // size:.0f}{unit} ago" for unit, size in _AGES if seconds >= size), "just now")
    return Text.assemble(
        (f"{age:>8}  {counted(outline.agents, 'agent'):<10} ", "dim"),
        (f"[{outline.state}] " if outline.state else "", "yellow"),
        one_line(outline.first_prompt, 200),
    )
