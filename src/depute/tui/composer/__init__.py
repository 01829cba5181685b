"""SKELETON"""

from collections.abc import Callable

from textual.events import Key
from textual.message import Message
from textual.widgets import TextArea

from depute.runtime.setup import Setup


class Composer(TextArea):
    DEFAULT_CSS = "Composer { height: auto; }"

    class Submitted(Message):
        def __init__(self, text: str) -> None:
            super().__init__()
            self.text = text

    def __init__(self, setup: Callable[[], Setup], commands: Callable[[], dict[str, str]] = dict) -> None:
        super().__init__()

    def on_key(self, event: Key) -> None:
        if event.key != "enter":
            return
        event.prevent_default()
        text, self.text = self.text.strip(), ""
        self.post_message(self.Submitted(text))

    def give_back(self, text: str) -> None:
        """What was submitted could not be sent."""

    def put_aside(self) -> bool:
        """Ctrl+C: moves what is typed to the history. False if nothing is."""
        return False
