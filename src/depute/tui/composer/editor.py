"""Editing a draft, with Readline's keys."""

from textual import events
from textual.document._document import Location
from textual.widgets import TextArea

from depute.core.errors import UsageError
from depute.core.text import CONTROLS, one_line
from depute.tui.composer.drafts import MARKER, Draft, fold
from depute.tui.dialogs import inert

_KEYS = {
    "ctrl+j shift+enter alt+enter": "new_line",
    "left": "cursor_left",
    "right ctrl+f": "cursor_right",
    "up ctrl+p": "cursor_up",
    "down ctrl+n": "cursor_down",
    "ctrl+left alt+left alt+b": "cursor_word_left",
    "ctrl+right alt+right alt+f": "cursor_word_right",
    "home ctrl+a": "cursor_line_start",
    "end ctrl+e": "cursor_line_end",
    "shift+left": "cursor_left(True)",
    "shift+right": "cursor_right(True)",
    "shift+home": "cursor_line_start(True)",
    "shift+end": "cursor_line_end(True)",
    "ctrl+shift+left": "cursor_word_left(True)",
    "ctrl+shift+right": "cursor_word_right(True)",
    "backspace shift+backspace ctrl+h": "delete_left",
    "delete ctrl+d": "delete_right",
    "ctrl+w ctrl+backspace alt+backspace": "kill_word_left",
    "alt+d alt+delete ctrl+delete": "kill_word_right",
    "ctrl+u": "kill_line_left",
    "ctrl+k": "kill_line_right",
    "ctrl+y": "yank",
    "ctrl+underscore ctrl+minus ctrl+slash": "undo",
}
_ACTIONS = {key: action for keys, action in _KEYS.items() for key in keys.split()}


class Editor(TextArea, inherit_bindings=False):
    """It has no bindings: those run once a key has bubbled to the app, when later keys have overtaken it."""

    DEFAULT_CSS = """
    Editor, Editor:focus {
        height: auto; max-height: 35vh; min-height: 3; padding: 0 1; background: $background;
        border: none; border-top: solid $border-blurred; border-bottom: solid $border-blurred;
        border-subtitle-color: $foreground; scrollbar-size-vertical: 1;
        min-width: 8;  /* With no room, Textual crashes on the placeholder. */
    }
    Editor:focus { border-top: solid $border; border-bottom: solid $border; }
    Editor .text-area--placeholder { color: $foreground; text-style: dim; }
    """

    def __init__(self, placeholder: str) -> None:
        super().__init__(placeholder=inert(placeholder), highlight_cursor_line=False)
        self.cursor_blink = self.match_cursor_bracket = False
        self._pastes: dict[str, str] = {}
        self._killed = Draft()

    @property
    def draft(self) -> Draft:
        return Draft(self.text, self._pastes).trimmed()

    def load(self, draft: Draft) -> None:
        self._pastes = dict(draft.pastes)
        self.load_text(draft.shown)
        self.move_cursor(self.document.end)

    def note(self, text: str, style: str = "ansi_yellow") -> None:
        """In the lower rule."""
        if text or self.border_subtitle:
            self.border_subtitle = inert(f" {one_line(text, 300)} ", style) if text else None

    async def press(self, event: events.Key) -> bool:
        """False for a key that is not for this widget."""
        if event.key == "ctrl+d" and not self.text:
            return False
        if action := _ACTIONS.get(event.key):
            await self.run_action(action)
        elif event.is_printable and event.character and not event.key.startswith("alt+"):
            self.put(CONTROLS.sub("", event.character))
        else:
            return False
        return True

    async def on_key(self, event: events.Key) -> None:
        event.prevent_default()
        if await self.press(event):
            event.stop()

    def on_paste(self, event: events.Paste) -> None:
        event.prevent_default().stop()
        self.paste(event.text)

    def paste(self, text: str) -> None:
        try:
            self.draft.check_room_for(text)
        except UsageError as error:
            self.note(str(error))
        else:
            self.put(fold(text, self._pastes))

    def put(self, text: str, start: Location | None = None) -> None:
        """In place of the selection, or of all from `start` to the cursor."""
        ends = self._widened(*((start, self.cursor_location) if start else self.selection))
        self.replace(text, *ends, maintain_selection_offset=False)

    def action_new_line(self) -> None:
        self.put("\n")

    def action_delete_left(self) -> None:
        self._delete_to(self.get_cursor_left_location())

    def action_delete_right(self) -> None:
        self._delete_to(self.get_cursor_right_location())

    def action_kill_word_left(self) -> None:
        self._kill_to(self.get_cursor_word_left_location())

    def action_kill_word_right(self) -> None:
        self._kill_to(self.get_cursor_word_right_location())

    def action_kill_line_left(self) -> None:
        row, column = self.cursor_location
        self._kill_to((row, 0) if column else self.get_cursor_left_location())

    def action_kill_line_right(self) -> None:
        row, column = self.cursor_location
        end = len(self.document[row])
        self._kill_to((row, end) if column < end else self.get_cursor_right_location())

    def action_yank(self) -> None:
        is_from_this_draft = self._killed.pastes.items() <= self._pastes.items()
        self.put(self._killed.shown if is_from_this_draft else fold(self._killed.text, self._pastes))

    def _kill_to(self, target: Location) -> None:
        if killed := self._delete_to(target):
            self._killed = Draft(killed, self._pastes).trimmed()

    def _delete_to(self, target: Location) -> str:
        ends = self._widened(*((self.cursor_location, target) if self.selection.is_empty else self.selection))
        return self.delete(*ends, maintain_selection_offset=False).replaced_text

    def _widened(self, one: Location, other: Location) -> tuple[Location, Location]:
        """A paste's marker goes whole, and is not typed into, since part of one stands for nothing."""
        end = self._marker_around(max(one, other))[1]
        return end if one == other else self._marker_around(min(one, other))[0], end

    def _marker_around(self, location: Location) -> tuple[Location, Location]:
        row, column = location
        for marker in MARKER.finditer(self.document[row]):
            if marker.start() < column < marker.end() and marker[0] in self._pastes:
                return (row, marker.start()), (row, marker.end())
        return location, location
