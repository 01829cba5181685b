"""The short list above the composer. It never has the focus."""

from collections.abc import Callable, Sequence

from rich.cells import cell_len
from rich.text import Text
from textual import events
from textual.widget import Widget

from depute.core.text import one_line
from depute.tui.composer.completion import Suggestion

_ROWS = 6


class Menu(Widget):
    DEFAULT_CSS = "Menu { display: none; height: 1; padding: 0 1; }"
    ALLOW_SELECT = False

    def __init__(self, take: Callable[[], None]) -> None:
        super().__init__()
        self._take = take
        self._items: Sequence[Suggestion] = ()
        self._place = self._top = 0

    @property
    def chosen(self) -> Suggestion | None:
        return self._items[self._place] if self._items else None

    def show(self, items: Sequence[Suggestion]) -> None:
        """What the user has moved to stays chosen, if it is still there."""
        if not (items or self._items):
            return
        kept = self.chosen if self._place else None
        self._items, self._top = items, 0
        self._place = items.index(kept) if kept in items else 0
        self.display, self.styles.height = bool(items), min(len(items), _ROWS)
        self.move(0)

    def move(self, rows: int) -> None:
        self._place = (self._place + rows) % max(1, len(self._items))
        self._top = min(self._place, max(self._top, self._place - _ROWS + 1))
        self.refresh()

    def render(self) -> Text:
        width, visible = self.size.width, self._items[self._top : self._top + _ROWS]
        column = min(width // 2, max((cell_len(each.label) for each in visible if each.about), default=0))
        rows = []
        for place, item in enumerate(visible, self._top):
            label, is_chosen = _fitted(item.label, width - 2), place == self._place
            row = Text.assemble(
                "\u203a " if is_chosen else "  ",
                (label, "bold reverse" if is_chosen else ""),
                " " * (max(0, column - cell_len(label)) + 2) if item.about else "",
                (one_line(item.about, width), "dim"),
            )
            row.truncate(width, overflow="ellipsis")
            rows.append(row)
        return Text("\n", no_wrap=True).join(rows)

    def on_click(self, event: events.Click) -> None:
        if self._top + event.y < len(self._items):
            self._place = self._top + event.y
            self._take()

    def on_mouse_scroll_down(self) -> None:
        self.move(1)

    def on_mouse_scroll_up(self) -> None:
        self.move(-1)


def _fitted(label: str, width: int) -> str:
    """The end of a path says more than its beginning."""
    return f"@\u2026{label[2 - width :]}" if len(label) > width and label.startswith("@") else label
