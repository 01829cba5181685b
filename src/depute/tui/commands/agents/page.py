"""A text to read, on a screen of its own."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from depute.tui.dialogs import Modal, inert


class Page(Modal[None]):
    DEFAULT_CSS = """
    Page > VerticalScroll {
        border: round $border; background: $background; padding: 0 1; scrollbar-size-vertical: 1;
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,enter,ctrl+o", "dismiss")]

    def __init__(self, title: str, text: str) -> None:
        super().__init__()
        self._heading, self._text = title, text

    def compose(self) -> ComposeResult:
        with VerticalScroll() as box:
            box.border_title, box.border_subtitle = inert(self._heading, "bold"), "Arrows scroll. Esc closes"
            yield Static(inert(self._text))
