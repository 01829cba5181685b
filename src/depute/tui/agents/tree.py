"""The live tree."""

import time
from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual import events as ui
from textual import work
from textual.binding import Binding, BindingType
from textual.geometry import Size, clamp
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from depute.core import events
from depute.core.errors import DeputeError
from depute.core.text import counted, one_line
from depute.tui import look
from depute.tui.agents import labels
from depute.tui.agents.census import Census, lineage
from depute.tui.agents.diff import DiffScreen
from depute.tui.agents.outline import Outline
from depute.tui.agents.stopping import stop
from depute.tui.session import Session
from depute.views.board import Activity

_ROWS_AT_A_GLANCE = 5
_KEYS = [("Enter", "open"), ("m", "message"), ("x", "stop"), ("d", "diff"), ("\u2190\u2192", "fold")]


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
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)"),
        Binding("down,j", "move(1)"),
        Binding("pageup", "page(-1)"),
        Binding("pagedown", "page(1)"),
        Binding("home", "jump(0)"),
        Binding("end", "jump(-1)"),
        Binding("left", "fold"),
        Binding("right", "unfold"),
        Binding("enter", "open(False)"),
        Binding("m", "open(True)"),
        Binding("x", "stop"),
        Binding("d", "diff"),
    ]

    class Opened(Message):
        def __init__(self, agent: Activity, *, to_write: bool = False) -> None:
            super().__init__()
            self.agent = agent
            self.to_write = to_write

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.display = False
        self.cursor: Activity | None = None
        self._session = session
        self._board = session.feed.board
        self._census = Census(self._board)
        self._folded: set[str] = set()
        self._whole: Outline | None = None
        self._top = 0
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
        known, main = len(self._census.arrival), self._session.feed.main
        self._census.note(changed)
        if len(self._census.arrival) != known:
            self._whole = None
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
        if not (self.cursor and self.cursor.is_at_work):
            foremost = self._census.foremost(self._session.questions.asking, 1, only_lately=False)
            self.cursor = (foremost or self._board.tops)[0]
        if unfolded := self._folded & {each.parent for each in lineage(self.cursor, self._board)}:
            self._folded, self._whole = self._folded - unfolded, None
        self.display = self._is_in_use = True
        self.screen.set_focus(self)
        self._draw()

    @property
    def _outline(self) -> Outline:
        folded = self._folded
        self._whole = self._whole or Outline(
            self._board.tops, lambda it: () if it.id in folded else it.children
        )
        return self._whole

    @property
    def _room(self) -> int:
        return max(1, self.size.height - 1 - self._is_in_use)

    def _draw(self) -> None:
        asking, width, now = self._session.questions.asking, self.size.width, time.time()
        outline = self._outline if self._is_in_use else self._at_a_glance()
        self._shown = self._around_cursor() if self._is_in_use else outline.rows
        lines = [self._heading()]
        for agent in self._shown:
            is_folded = self._is_in_use and agent.id in self._folded
            row = labels.Row.of(
                agent, outline.guides(agent), now, asks=agent.id in asking, is_folded=is_folded
            )
            line = labels.drawn(row, width)
            lines.append(
                Text.styled(line.plain, "reverse") if self._is_in_use and agent is self.cursor else line
            )
        if self._is_in_use:
            footer = (
                Text.styled(self._problem, "yellow")
                if self._problem
                else labels.keys([*_KEYS, ("Esc", "back")])
            )
            lines.append(footer)
        height = 1 + len(outline.rows) + self._is_in_use
        if lines != self._lines or height != self._height:
            self.refresh(layout=height != self._height and not self._is_beside)
            self._lines, self._height = lines, height

    @property
    def _is_beside(self) -> bool:
        return self.screen.has_class("-wide")

    def _at_a_glance(self) -> Outline:
        room = self._room if self._is_beside else _ROWS_AT_A_GLANCE
        asking = self._session.questions.asking
        return Outline.of_only(self._census.foremost(asking, room, only_lately=not self._is_beside))

    def _around_cursor(self) -> list[Activity]:
        rows, room = self._outline.rows, self._room
        self._top = clamp(clamp(self._top, self._place - room + 1, self._place), 0, max(0, len(rows) - room))
        return rows[self._top : self._top + room]

    @property
    def _place(self) -> int:
        self.cursor = self.cursor or self._board.tops[0]
        return self._outline.places[self.cursor.id]

    def _heading(self) -> Text:
        counts, asking = self._census.counts, len(self._session.questions.asking)
        parts = [Text(counted(len(self._census), "agent") if self._census else "Agents", "bold")]
        parts += [Text(f"{asking:,} asking", labels.ASKS[1])] * bool(asking)
        parts += [Text(f"{counts[it]:,} {it}", style) for it, (_, style) in look.SIGNS.items() if counts[it]]
        rows = len(self._outline.rows) if self._is_in_use else 0
        corner = f" {self._place + 1:,}/{rows:,}" if rows > self._room else "" if rows else " ^T"
        words, width = Text(labels.GAP).join(parts), self.size.width
        if self._shown and not self._is_beside:  # It parts the tree from the conversation.
            words.append(" " + "\u2500" * (width - words.cell_len - len(corner) - 1), "dim")
        return labels.spread(words, Text(corner, "dim"), width)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return self._height

    def render_line(self, y: int) -> Strip:
        segments = self._lines[y].render(self.app.console) if y < len(self._lines) else ()
        return (
            Strip(segments).apply_style(self.rich_style).adjust_cell_length(self.size.width, self.rich_style)
        )

    def on_resize(self) -> None:
        self._draw()

    def on_click(self, event: ui.Click) -> None:
        if (offset := event.get_content_offset(self)) and 1 <= offset.y <= len(self._shown):
            if self._is_in_use:
                self.cursor = self._shown[offset.y - 1]
            self.post_message(self.Opened(self._shown[offset.y - 1]))
        else:
            self.reveal()

    def on_mouse_scroll_down(self) -> None:
        self._turn_wheel(1)

    def on_mouse_scroll_up(self) -> None:
        self._turn_wheel(-1)

    def _turn_wheel(self, rows: int) -> None:
        """It does not take the focus, since the letters that are typed next would be commands."""
        if self._is_in_use:
            self.action_move(rows)

    def action_move(self, rows: int) -> None:
        self.action_jump(clamp(self._place + rows, 0, len(self._outline.rows) - 1))

    def action_page(self, direction: int) -> None:
        self.action_move(direction * self._room)

    def action_jump(self, place: int) -> None:
        self.cursor, self._problem = self._outline.rows[place], ""
        self._draw()

    @property
    def _agent(self) -> Activity:
        return self._outline.rows[self._place]

    def action_fold(self) -> None:
        """Where there is nothing to fold, it goes to the parent."""
        if (agent := self._agent).children and agent.id not in self._folded:
            self._folded.add(agent.id)
            self._whole = None
        else:
            self.cursor = self._outline.parent(agent) or agent
        self._draw()

    def action_unfold(self) -> None:
        self._folded.discard(self._agent.id)
        self._whole = None
        self._draw()

    def action_open(self, to_write: bool) -> None:
        self.post_message(self.Opened(self._agent, to_write=to_write))

    def action_diff(self) -> None:
        self.app.push_screen(DiffScreen(self._session, self._agent))

    @work
    async def action_stop(self) -> None:
        try:
            await stop(self._agent, self._session, self.app)
        except DeputeError as error:
            self._problem = one_line(str(error), 200)
            self._draw()

    def on_blur(self) -> None:
        self._problem = ""
