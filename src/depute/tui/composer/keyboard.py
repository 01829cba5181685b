"""Two repairs to how Textual reads the terminal.

It takes what follows an escape in a paste for keys, Enter among them, and it reads Alt+Enter as Enter.
"""

from collections.abc import Iterable, Iterator

from textual import events
from textual._xterm_parser import BRACKETED_PASTE_END, BRACKETED_PASTE_START, XTermParser
from textual.drivers import linux_driver
from textual.message import Message


class KeyboardParser(XTermParser):
    """Takes pastes out of the input, a chunk at a time, before Textual's parser sees them."""

    def __init__(self, debug: bool = False) -> None:
        super().__init__(debug)
        self._paste: list[str] | None = None
        self._recent = ""
        """A bracket may begin in one chunk and end in the next."""

    def feed(self, data: str) -> Iterable[Message]:
        if not data:
            yield from super().feed(data)
        while data:
            bracket = BRACKETED_PASTE_START if self._paste is None else BRACKETED_PASTE_END
            before, found, data = (self._recent + data).partition(bracket)
            new = (before + found)[len(self._recent) :]
            self._recent = "" if found else before[1 - len(bracket) :]
            if self._paste is None:
                yield from self._keys(new + BRACKETED_PASTE_END if found else new)
                self._paste = [] if found else None
            else:
                self._paste.append(new)
                if found:
                    text, self._paste = "".join(self._paste).removesuffix(bracket), None
                    yield events.Paste(text.replace("\0", ""))

    def _keys(self, data: str) -> Iterator[Message]:
        messages = super().feed(data.replace("\x1b\r", "\n"))
        return (each for each in messages if not isinstance(each, events.Paste))


def repair_keyboard() -> None:
    """Call it before the app runs. The driver offers no other way to give it a parser."""
    linux_driver.XTermParser = KeyboardParser  # type: ignore[attr-defined]
