"""The place to type: sending, history and completion."""

from collections.abc import Callable, Sequence

from textual import events
from textual.message import Message
from textual.widget import Widget

from depute.runtime.setup import Setup
from depute.tui.composer.completion import Suggestion, prompts_for, word_before
from depute.tui.composer.drafts import Draft
from depute.tui.composer.editor import Editor
from depute.tui.composer.history import History
from depute.tui.composer.history_file import history_file
from depute.tui.composer.menu import Menu
from depute.tui.composer.suggesting import Suggester

_PLACEHOLDER = "Ask anything. @ for agents and files, / for commands"
_LIST_KEYS = "\u2191\u2193 \u00b7 Tab takes \u00b7 Esc closes"
_ROWS = {"up": -1, "ctrl+p": -1, "down": 1, "ctrl+n": 1}


class Composer(Editor, inherit_bindings=False):
    class Submitted(Message):
        def __init__(self, text: str) -> None:
            super().__init__()
            self.text = text

    _prompts: History

    def __init__(
        self,
        setup: Callable[[], Setup],
        commands: Callable[[], dict[str, str]] | None = None,
        *,
        placeholder: str = _PLACEHOLDER,
    ) -> None:
        """With no `commands`, it completes only files."""
        super().__init__(placeholder)
        self._invitation = self.placeholder
        self._setup = setup
        self._menu = Menu(self._take)
        self._suggester = Suggester(self, setup, commands, self._offer)
        self._sent = Draft()
        self._before_search: Draft | None = None
        """While the history is searched, the text is what to look for."""

    def on_mount(self) -> None:
        self._prompts = History(history_file(self._setup().users), self.note)
        assert isinstance(self.parent, Widget)
        self.parent.mount(self._menu, before=self)

    def on_unmount(self) -> None:
        self._prompts.add(self._before_search or self.draft)

    def on_blur(self) -> None:
        self._close_list()

    def on_mouse_down(self) -> None:
        self._suggester.follow("")

    def give_back(self, text: str) -> None:
        """What was submitted could not be sent."""
        draft = self._sent if _message(self._sent) == text else Draft.of(text)
        if self.text or self._before_search:
            self._prompts.add(draft)
            self.note("That was not sent. Up brings it back.")
        else:
            self.load(draft)

    def put_aside(self) -> bool:
        """Ctrl+C: moves what is typed to the history. False if nothing is."""
        if self._before_search:
            self._close_list()
            return True
        if not self.text:
            return False
        self._clear()
        self.note("Up brings it back.", "dim")
        return True

    def paste(self, text: str) -> None:
        self._suggester.follow("")
        super().paste(text)
        if self._before_search:
            self.call_next(self._search)

    async def press(self, event: events.Key) -> bool:
        if await self._press_in_list(event.key):
            return True
        if not (self._menu.chosen or self._before_search):
            self.note("")
        if event.key == "enter":
            self._enter()
        elif event.key == "ctrl+r":
            self._suggester.follow("")
            self._before_search, self.placeholder = self.draft, "Search the history"
            self.load(Draft())
            await self._search()
        elif not await self._recall(_ROWS.get(event.key, 0)):
            return await self._edit(event)
        return True

    async def _press_in_list(self, key: str) -> bool:
        if self._suggester.word and key in ("tab", "enter", *_ROWS):
            await self._suggester.settled()  # The list may be a keystroke behind.
        chosen = self._menu.chosen
        if not (chosen or self._before_search):
            if key == "escape":
                self._suggester.follow("")
            return key == "tab" and bool(self._suggester.word)
        is_whole = chosen and not self._before_search and chosen.label == self._suggester.word
        if key in _ROWS or (key == "ctrl+r" and self._before_search):
            self._menu.move(_ROWS.get(key, 1))
        elif key in ("escape", "ctrl+g"):
            self._close_list()
        elif key == "tab" or (key == "enter" and not is_whole):
            self._take()
        else:
            return False
        return True

    async def _edit(self, event: events.Key) -> bool:
        before = self.text
        if not await super().press(event):
            return False
        if self._before_search:
            await self._search()
        else:
            self._suggester.follow(self._word if self.text != before else "")
        return True

    @property
    def _word(self) -> str:
        row, column = self.cursor_location
        return word_before(self.document[row][:column], is_first_line=row == 0)

    def _enter(self) -> None:
        row, column = self.cursor_location
        if self.document[row][:column].endswith("\\"):
            self._suggester.follow("")
            self.put("\n", (row, column - 1))
        elif text := _message(self.draft):
            self._sent = self.draft
            self._clear()
            self.post_message(self.Submitted(text))

    def _clear(self) -> None:
        self._suggester.follow("")
        self._prompts.add(self.draft)
        self.load(Draft())

    async def _recall(self, rows: int) -> bool:
        is_at_edge = self.navigator.is_first_wrapped_line if rows < 0 else self.navigator.is_last_wrapped_line
        if not (rows and is_at_edge(self.cursor_location)):
            return False
        if draft := await self._prompts.step(-rows, self.draft):
            self._suggester.follow("")
            self.load(draft)
        return draft is not None

    async def _search(self) -> None:
        self._menu.show(found := prompts_for(self.text, await self._prompts.newest_first()))
        keys = _LIST_KEYS if found else "nothing found \u00b7 Esc closes"
        self.note(f"History \u00b7 {keys}", "bold")

    def _offer(self, suggestions: Sequence[Suggestion]) -> None:
        self._menu.show(suggestions)
        self.note(_LIST_KEYS if suggestions else "", "dim")

    def _take(self) -> None:
        if not (chosen := self._menu.chosen):
            return
        if self._before_search:
            self._prompts.add(self._before_search)
            self._before_search = chosen.draft
            self._close_list()
        else:
            row, column = self.cursor_location
            self.put(chosen.draft.shown, (row, column - len(self._word)))
            self._suggester.follow(self._word)

    def _close_list(self) -> None:
        self._suggester.follow("")
        if draft := self._before_search:
            self._before_search, self.placeholder = None, self._invitation
            self._offer(())
            self.load(draft)


def _message(draft: Draft) -> str:
    """The indentation of pasted code is kept."""
    text = draft.text.rstrip().lstrip("\n")
    return text if "\n" in text else text.lstrip()
