"""Small screens that ask one thing. Esc leaves each with no answer."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Generic, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from depute.core.errors import UsageError
from depute.core.text import printable

_T = TypeVar("_T")

_FEW_CHOICES = 8


def inert(text: str, style: str = "") -> Content:
    """Textual reads a plain string as markup, and passes escapes on."""
    return Content.styled(printable(text).expandtabs(4), style)


class Modal(ModalScreen[_T | None]):
    def dismiss(self, result: _T | None = None) -> AwaitComplete:
        """A second Enter may be on its way already, and would close the screen beneath."""
        return super().dismiss(result) if self.is_active else AwaitComplete()


class Dialog(Modal[_T]):
    DEFAULT_CSS = """
    Dialog { align: center middle; }
    Dialog > Vertical {
        width: 100; max-width: 100%; height: auto; max-height: 100%;
        padding: 0 1; border: round $border; background: $background;
    }
    Dialog #about { height: auto; max-height: 50vh; margin-bottom: 1; scrollbar-size-vertical: 1; }
    Dialog OptionList { max-height: 45vh; scrollbar-size-vertical: 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss"),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
    ]

    def __init__(self, title: str, about: str = "") -> None:
        super().__init__()
        self._heading = title
        self._about = about

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title, box.border_subtitle = inert(self._heading, "bold"), "Esc closes"
            if self._about:
                yield VerticalScroll(Static(inert(self._about)), id="about", can_focus=False)
            yield from self.controls()

    def controls(self) -> ComposeResult:
        yield from ()

    def action_page(self, direction: int) -> None:
        for about in self.query("#about"):
            about.scroll_relative(y=direction * max(1, about.size.height - 1), animate=False)


class Choose(Dialog[_T], Generic[_T]):
    """Gives the value of the choice. A long list can be narrowed by typing."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move('cursor_up')"),
        Binding("down", "move('cursor_down')"),
    ]

    def __init__(self, title: str, choices: Sequence[tuple[str | Text, _T]], about: str = "") -> None:
        """A label that is `Text` must be printable already."""
        super().__init__(title, about)
        self._choices = [
            (Text(printable(label)) if isinstance(label, str) else label, value) for label, value in choices
        ]

    def controls(self) -> ComposeResult:
        if len(self._choices) > _FEW_CHOICES:
            yield Input(placeholder="Type to narrow the list", compact=True)
        yield OptionList(*self._options(), compact=True)

    def _options(self, typed: str = "", first: int = 0) -> list[Option]:
        """Each has its place among all the choices, since typing may narrow the list again after Enter."""
        words = typed.casefold().split()
        return [
            Option(label, id=str(place))
            for place, (label, _) in enumerate(self._choices[first:], first)
            if all(word in label.plain.casefold() for word in words)
        ]

    def on_input_changed(self, event: Input.Changed) -> None:
        self.query_one(OptionList).set_options(self._options(event.value)).action_first()

    def on_input_submitted(self) -> None:
        self.query_one(OptionList).action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._value_of(event))

    def _value_of(self, event: OptionList.OptionSelected) -> _T:
        assert event.option_id
        return self._choices[int(event.option_id)][1]

    async def action_move(self, action: str) -> None:
        await self.query_one(OptionList).run_action(action)


def confirm(title: str, about: str, yes: str) -> Choose[bool]:
    """The harmless answer comes first, so that a stray Enter does nothing."""
    return Choose(title, [("Cancel", False), (yes, True)], about)


class Ask(Dialog[_T], Generic[_T]):
    """Gives what `read` makes of a line. Where that raises `UsageError`, it says why and asks again."""

    def __init__(self, title: str, read: Callable[[str], _T], about: str = "", value: str = "") -> None:
        super().__init__(title, about)
        self._read = read
        self._value = value

    def controls(self) -> ComposeResult:
        yield Input(printable(self._value), compact=True)
        yield Static(id="problem")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        try:
            self.dismiss(self._read(event.value))
        except UsageError as error:
            self.query_one("#problem", Static).update(inert(str(error), "ansi_red"))
