"""The live tree."""

import time
from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual import events as ui
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.strip import Strip
from textual.widget import Widget

from depute.core import events
from depute.core.errors import DeputeError
from depute.core.text import one_line
from depute.tui.agents import labels
from depute.tui.agents.census import Census
from depute.tui.agents.cursor import Cursor
from depute.tui.agents.diff import DiffScreen
from depute.tui.agents.outline import Outline
from depute.tui.agents.screen import AgentScreen
from depute.tui.agents.stopping import stop
from depute.tui.composer import Composer
from depute.tui.repainting import refresh_changed_rows
from depute.tui.session import Session
from depute.views.board import Activity

_ROWS_AT_A_GLANCE = 5
_KEYS = labels.keys(
    {"Enter": "open", "m": "message", "x": "stop", "d": "diff", "\u2190\u2192": "fold", "Esc": "back"}.items()
)
_ACTIONS = {
    "up,k": "move(-1)",
    "down,j": "move(1)",
    "pageup": "page(-1)",
    "pagedown": "page(1)",
    "home": "jump(0)",
    "end": "jump(-1)",
    "left": "fold",
    "right": "unfold",
    "enter": "open(False)",
    "m": "open(True)",
    "x": "stop",
    "d": "diff",
    "escape": "screen.tree",
}


class AgentTree(Widget, can_focus=True):
    """With the focus it shows every agent, and without it those that matter most, as far as there is room."""

    DEFAULT_CSS = """
    AgentTree { padding: 0 1; }
    .-wide AgentTree { border-left: solid $border-blurred; }
    .-wide AgentTree:focus { border-left: solid $border; }
    """
    SCOPED_CSS = False  # `-wide` is a class of the screen.
    ALLOW_SELECT = False
    FOCUS_ON_CLICK = False  # The rows would change between the press and the release.
    # With priority, a key takes effect before the next is routed. Else an x typed just after m would stop.
    BINDINGS: ClassVar[list[BindingType]] = [Binding(*each, priority=True) for each in _ACTIONS.items()]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.display = False
        self.cursor = Cursor(session.feed.board)
        self._session = session
        self._census = Census(session.feed.board)
        self._is_in_use = False
        """It has the focus, or will again when a screen that it opened is closed."""
        self._problem = ""
        self._drawn_for: object = None
        self._shown: list[Activity] = []
        self._lines: list[Text] = []
        self._height = 0

    def catch_up(self, arrived: Sequence[events.Event]) -> None:
        """Called for each frame."""
        changed = dict.fromkeys(each.agent_id for each in arrived if not isinstance(each, events.TextDelta))
        main = self._session.feed.main
        self._census.note(changed)
        self._is_in_use = self.screen.focused is self
        self.display = bool(self._census) or self._is_in_use
        is_ticking = self._census.is_any_at_work or (main and main.is_at_work)
        circumstances = is_ticking and int(time.time()), set(self._session.questions.asking), self._is_in_use
        if not (self.display and self.screen.is_active):
            self._drawn_for = None
        elif changed or circumstances != self._drawn_for:
            self._drawn_for = circumstances
            self._draw()

    def reveal(self) -> None:
        """Takes the focus. The cursor goes to whoever matters most, unless it is on an agent at work."""
        if not self.cursor.is_on_an_agent_at_work:
            foremost = self._census.foremost(self._session.questions.asking, 1, only_lately=False)
            self.cursor.go_to((foremost or self._session.feed.board.tops)[0])
        self.display = self._is_in_use = True
        self.screen.set_focus(self)
        self._draw()

    @property
    def _room(self) -> int:
        return max(1, self.size.height - 1 - self._is_in_use)

    def _draw(self) -> None:
        asking, width, now = self._session.questions.asking, self.size.width, time.time()
        outline = self.cursor.outline if self._is_in_use else self._at_a_glance()
        self._shown = self.cursor.rows_around(self._room) if self._is_in_use else outline.rows
        lines = [self._heading()]
        for agent in self._shown:
            is_folded = self._is_in_use and agent.id in self.cursor.folded
            row = labels.Row.of(
                agent, outline.guides(agent), now, asks=agent.id in asking, is_folded=is_folded
            )
            line = labels.drawn(row, width)
            is_chosen = self._is_in_use and agent is self.cursor.agent
            lines.append(Text.styled(line.plain, "reverse") if is_chosen else line)
        if self._is_in_use:
            lines.append(Text.styled(self._problem, "yellow") if self._problem else _KEYS)
        height = 1 + len(outline.rows) + self._is_in_use
        if height != self._height and not self._is_beside:
            self.refresh(layout=True)
        refresh_changed_rows(self, self._lines, lines)
        self._lines, self._height = lines, height

    @property
    def _is_beside(self) -> bool:
        return self.screen.has_class("-wide")

    def _at_a_glance(self) -> Outline:
        room = self._room if self._is_beside else _ROWS_AT_A_GLANCE
        asking = self._session.questions.asking
        return Outline.of_only(self._census.foremost(asking, room, only_lately=not self._is_beside))

    def _heading(self) -> Text:
        rows = len(self.cursor.outline.rows) if self._is_in_use else 0
        corner = f" {self.cursor.place + 1:,}/{rows:,}" if rows > self._room else "" if rows else " ^T"
        words, width = labels.tally(self._census.counts, len(self._session.questions.asking)), self.size.width
        if self._shown and not self._is_beside:  # It parts the tree from the conversation.
            words.append(" " + "\u2500" * (width - words.cell_len - len(corner) - 1), "dim")
        return labels.spread(words, Text(corner, "dim"), width)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return self._height

    def render_line(self, y: int) -> Strip:
        segments = self._lines[y].render(self.app.console) if y < len(self._lines) else ()
        base = self.visual_style.rich_style  # Unlike the widget's own `rich_style`, this is cached.
        return Strip(segments).apply_style(base).adjust_cell_length(self.size.width, base)

    def on_resize(self) -> None:
        self._draw()

    async def on_click(self, event: ui.Click) -> None:
        if not self.screen.is_active:  # The second of a double click.
            return
        if (offset := event.get_content_offset(self)) and 1 <= offset.y <= len(self._shown):
            agent = self._shown[offset.y - 1]
            if self._is_in_use:
                self.cursor.go_to(agent)
            await self.app.push_screen(AgentScreen(self._session, agent))
        else:
            self.reveal()

    def on_paste(self, event: ui.Paste) -> None:
        event.stop()
        self.screen.set_focus(composer := self.screen.query_one(Composer))
        composer.paste(event.text)

    def on_mouse_scroll_down(self) -> None:
        self._turn_wheel(1)

    def on_mouse_scroll_up(self) -> None:
        self._turn_wheel(-1)

    def _turn_wheel(self, rows: int) -> None:
        """It does not take the focus, since the letters that are typed next would be commands."""
        if self._is_in_use:
            self.action_move(rows)

    def action_move(self, rows: int) -> None:
        self.cursor.move(rows)
        self._tell()

    def action_page(self, direction: int) -> None:
        self.action_move(direction * self._room)

    def action_jump(self, place: int) -> None:
        self.cursor.jump(place)
        self._tell()

    def action_fold(self) -> None:
        self.cursor.fold()
        self._tell()

    def action_unfold(self) -> None:
        self.cursor.unfold()
        self._tell()

    async def action_open(self, to_write: bool) -> None:
        await self.app.push_screen(AgentScreen(self._session, self.cursor.agent, to_write=to_write))

    async def action_diff(self) -> None:
        await self.app.push_screen(DiffScreen(self._session, self.cursor.agent))

    def action_stop(self) -> None:
        self.run_worker(self._stop(self.cursor.agent))

    async def _stop(self, agent: Activity) -> None:
        try:
            await stop(agent, self._session, self.app)
        except DeputeError as error:
            self._tell(one_line(str(error), 200))

    def _tell(self, problem: str = "") -> None:
        self._problem = problem
        self._draw()

    def on_blur(self) -> None:
        self._problem = ""
