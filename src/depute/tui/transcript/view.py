"""The widget that shows a transcript."""

import time
from itertools import islice

from rich.text import Text
from textual import events
from textual.selection import Selection
from textual.strip import Strip
from textual.widget import Widget

from depute.tui.repainting import refresh_changed_rows
from depute.tui.transcript.page import Page, Place
from depute.tui.transcript.rows import GAP, Row
from depute.views.board import Activity, Board
from depute.views.transcript import Transcript

_WHEEL_ROWS = 3
_MORE_BELOW = Row(margin=Text(" \u2193 More below: PageDown, or click here ", "reverse"))


class TranscriptView(Widget):
    """It scrolls by a place in the text, not by an offset, for which every entry would need laying out."""

    DEFAULT_CSS = "TranscriptView { width: 1fr; height: 1fr; padding: 0 1; }"

    def __init__(self, transcript: Transcript, board: Board, agent: Activity | None) -> None:
        super().__init__()
        self.agent = agent
        self._page = Page(transcript, board)
        self._top: Place | None = None
        """None while it follows the end."""
        self._shown: list[tuple[Place, Row]] = []
        self._strips: dict[tuple[Place, Row], Strip] = {}
        """Only for those. A strip is many objects, and the garbage collector's pauses grow with them."""

    def catch_up(self) -> None:
        """Called for each frame."""
        if self._page.catch_up(self.agent, time.time()):
            self._show()

    def follow(self) -> None:
        """Goes to the end, and stays there as more comes."""
        self._top = None
        self._show()

    def toggle_details(self) -> None:
        """Shows, or folds, the whole of every call and report."""
        self._page.toggle_all()
        self._show()

    def action_scroll_home(self) -> None:
        self._top = Place(0)
        self._show()

    def action_scroll_end(self) -> None:
        self.follow()

    def action_scroll_up(self) -> None:
        self._move(-1)

    def action_scroll_down(self) -> None:
        self._move(1)

    def action_page_up(self) -> None:
        self._move(-max(1, self.size.height - 2))

    def action_page_down(self) -> None:
        self._move(max(1, self.size.height - 2))

    def _move(self, rows: int) -> None:
        if self._shown:
            top = self._shown[0][0]
            passed = self._page.up_from(top) if rows < 0 else islice(self._page.down_from(top), 1, None)
            self._top = [top, *(place for place, _ in islice(passed, abs(rows)))][-1]
            self._show()

    def _show(self) -> None:
        width, height = self.size
        if not (width and height):
            return
        self._page.width, before = width, self._shown
        ahead = (
            list(islice(self._page.down_from(self._page.nearest(self._top)), height + 1)) if self._top else []
        )
        if len(ahead) > height:
            self._shown = [*ahead[: height - 1], (ahead[height - 1][0], _MORE_BELOW)]
        else:
            self._top, self._shown = None, list(islice(self._page.up_from(None), height))[::-1]
        self._strips = {line: self._strips[line] for line in self._shown if line in self._strips}
        refresh_changed_rows(self, before, self._shown)

    def render_line(self, y: int) -> Strip:
        if y >= len(self._shown):  # A selection that reaches here takes in the last row.
            return GAP.strip(self._shown[-1][0].number + 1 if self._shown else 0)
        place, row = line = self._shown[y]
        if (selection := self.text_selection) and (span := selection.get_span(place.number)):
            return row.strip(place.number, span)
        if line not in self._strips:
            self._strips[line] = row.strip(place.number)
        return self._strips[line]

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        """A selection that comes from outside, or leaves, ends at the edge of what is shown."""
        if not self._shown:
            return None
        start, end = selection
        first, column = (Place.of(start.y), max(0, start.x)) if start is not None else (self._shown[0][0], 0)
        last, end_column = (Place.of(end.y), max(0, end.x)) if end is not None else (self._shown[-1][0], None)
        return self._page.text_between(first, column, last, end_column), "\n"

    def on_resize(self) -> None:
        self._page.catch_up(self.agent, time.time())
        self._show()

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self._move(-_WHEEL_ROWS)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self._move(_WHEEL_ROWS)

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()  # A second click would select everything.
        at = event.get_content_offset(self)
        if at is None or at.y >= len(self._shown) or self.text_selection:  # A drag ends with a click too.
            return
        place, row = self._shown[at.y]
        if row is _MORE_BELOW:
            self.follow()
        elif row is not GAP:
            self._top = self._shown[0][0]
            self._page.toggle(place.entry)
            self._show()
