"""Every agent file that this folder can see, and the keys that act on one."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Input, Static
from textual.worker import Worker

from depute.core.errors import DeputeError, UsageError
from depute.core.text import counted, printable
from depute.definitions.definition import Definition
from depute.tui.commands.agents.changes import Change, NoAnswerError
from depute.tui.commands.agents.page import Page
from depute.tui.commands.agents.rows import Rows, about, details, standing
from depute.tui.commands.desk import Desk
from depute.tui.dialogs import Modal, inert

_KEYS = " \u00b7 ".join(["Enter use", "^O inspect", "^N new", "^E edit", "^T tools", "^X delete", "Esc"])
_SEARCHED_CHARS = 1000


class AgentsScreen(Modal[str]):
    """Gives the name of an agent to mention."""

    DEFAULT_CSS = """
    AgentsScreen { background: $background; padding: 0 1; }
    AgentsScreen Rows {
        height: 3fr; border-top: solid $border; overflow-x: hidden; scrollbar-size-vertical: 1;
    }
    AgentsScreen #below { height: 2fr; border-top: solid $border; scrollbar-size-vertical: 1; }
    AgentsScreen #below.-news { height: auto; min-height: 35%; max-height: 70%; }
    AgentsScreen #keys { height: 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "back"),
        Binding("up", "move(-1)", priority=True),
        Binding("down", "move(1)", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        Binding("shift+up", "read_on(-1)", priority=True),
        Binding("shift+down", "read_on(1)", priority=True),
        Binding("ctrl+o", "inspect", priority=True),
        Binding("ctrl+n", "create", priority=True),
        Binding("ctrl+e", "edit", priority=True),
        Binding("ctrl+t", "tools", priority=True),
        Binding("ctrl+x", "delete", priority=True),
    ]

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self._setup = desk.session.setup
        self._searched: list[tuple[str, Definition]] = []
        self._filter = Input(placeholder="Type to filter by name, scope, state or description", compact=True)
        self._rows, self._details, self._keys = Rows(), Static(), Static(id="keys")
        self._news: Text | None = None
        """What the last change came to. It stands above the details until the user moves on."""
        self._work: Worker[None] | None = None

    def compose(self) -> ComposeResult:
        yield from (self._filter, self._rows)
        yield VerticalScroll(self._details, id="below", can_focus=False)
        yield self._keys

    def on_mount(self) -> None:
        self._begin(lambda _: asyncio.sleep(0))

    async def _scan(self, wanted: Path | None) -> None:
        def read() -> list[tuple[str, Definition]]:
            self._setup = replace(self._setup, roster=self._setup.library.scan())
            return [(_searched_text(each), each) for each in self._setup.roster.definitions]

        current, self._searched = self._rows.current, await asyncio.to_thread(read)
        if wanted and not any(each.path == wanted for each in self._matches()):
            with self.prevent(Input.Changed):
                self._filter.value = ""
        self._list(wanted or (current.path if current else None))

    def _matches(self) -> list[Definition]:
        """Those that match by name come first."""
        words = self._filter.value.casefold().split()
        found = [each for text, each in self._searched if all(word in text for word in words)]
        return sorted(found, key=lambda each: not all(word in each.name.casefold() for word in words))

    def _list(self, wanted: Path | None = None) -> None:
        shown = self._matches()
        self._rows.show(
            shown, next((at for at, each in enumerate(shown) if wanted and each.path == wanted), 0)
        )
        others = Counter(each.state for each in shown if each.state != "active")
        counts = [counted(len(shown), "agent"), *(f"{count:,} {state}" for state, count in others.items())]
        self._rows.border_title = ", ".join(counts)

    def on_input_changed(self) -> None:
        self._news = None
        self._list()

    def on_rows_moved(self) -> None:
        current = self._rows.current
        facts = details(current, self._setup.roster.hidden_by(current)) if current else None
        self._details.update(Text("\n\n").join(filter(None, [self._news, facts])))
        below = self.query_one("#below").set_class(bool(self._news), "-news")
        below.scroll_home(animate=False)
        self.call_after_refresh(self._offer_to_read_on)

    def _offer_to_read_on(self) -> None:
        below = self.query_one("#below")
        below.border_title = "Shift+Down for more" if below.max_scroll_y else None

    def action_move(self, step: int) -> None:
        self._news = None
        self._rows.move(step)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * self._rows.size.height)

    def action_read_on(self, direction: int) -> None:
        self.query_one("#below").scroll_relative(y=direction * 3, animate=False)

    def action_back(self) -> None:
        if self._work and self._work.is_running:
            self._work.cancel()
        else:
            self.dismiss(None)

    def on_input_submitted(self) -> None:
        if (current := self._rows.current) and current.state == "active" and current.name.isprintable():
            self.dismiss(current.name)
        else:
            self._on_current(self._inspect)

    def action_inspect(self) -> None:
        self._on_current(self._inspect)

    async def _inspect(self, _: Change, definition: Definition) -> None:
        if definition.state != "active":
            raise UsageError(f"This file is {definition.state}, so it cannot run.")
        self._wait("Working out what it would get.")
        printed = await self._desk.output_of("agents", "show", "--", definition.name)
        await self._desk.ask(Page(definition.name, printed.text))

    def action_create(self) -> None:
        self._begin(Change.create)

    def action_edit(self) -> None:
        self._on_current(Change.edit)

    def action_tools(self) -> None:
        self._on_current(Change.choose_tools)

    def action_delete(self) -> None:
        self._on_current(Change.delete)

    def _on_current(self, act: Callable[[Change, Definition], Awaitable[Path | None]]) -> None:
        if current := self._rows.current:
            self._begin(lambda change: act(change, current))

    def _begin(self, act: Callable[[Change], Awaitable[Path | None]]) -> None:
        if not self._work or self._work.is_finished:
            self._work = self.run_worker(self._carry_out(act))

    async def _carry_out(self, act: Callable[[Change], Awaitable[Path | None]]) -> None:
        change, path, style = Change(self._desk, self._setup, self._wait), None, ""
        try:
            path = await act(change)
        except (NoAnswerError, asyncio.CancelledError):  # What was done by then is still told.
            pass
        except (DeputeError, OSError) as error:
            change.told.append(str(error))
            style = "yellow"
        self._news = Text(printable("\n".join(change.told)), style)
        await self._scan(path)
        self._wait("")

    def _wait(self, reason: str) -> None:
        self._keys.update(inert(f"{reason} Esc stops it.", "bold") if reason else inert(_KEYS, "dim"))


def _searched_text(definition: Definition) -> str:
    words = definition.name, definition.scope, standing(definition), about(definition)[:_SEARCHED_CHARS]
    return " ".join(words).casefold()
