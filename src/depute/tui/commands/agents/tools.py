"""The checklist of an agent's tools."""

from typing import ClassVar

from msgspec import Struct
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import OptionList, Static

from depute.authoring.tool_choice import ToolChoice, Tools, in_words
from depute.core.text import one_line
from depute.tui.dialogs import Dialog, inert

_ALL = ToolChoice("All tools", "Whatever its caller has, now or later")


class Picked(Struct, frozen=True):
    """Keeps every tool, which is None, apart from no answer."""

    tools: Tools


class _Boxes(OptionList):
    # With priority, these would overtake the arrows before them, and tick "All tools".
    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "screen.tick"), Binding("enter", "screen.save")]


class Checklist(Dialog[Picked]):
    DEFAULT_CSS = "Checklist OptionList { text-wrap: nowrap; text-overflow: ellipsis; max-height: 60vh; }"

    def __init__(self, name: str, tools: Tools, choices: list[ToolChoice], about: str = "") -> None:
        super().__init__(f"Tools of {one_line(name, 50)}", about)
        known = {each.name for each in choices}
        own = [
            ToolChoice(each, "As its file has it") for each in dict.fromkeys(tools or ()) if each not in known
        ]
        self._choices = [_ALL, *own, *choices]
        self._has_all = tools is None
        self._ticked = list(dict.fromkeys(tools or ()))

    @property
    def _tools(self) -> Tools:
        return None if self._has_all else tuple(self._ticked)

    def controls(self) -> ComposeResult:
        yield _Boxes(compact=True)
        yield Static(id="choice")

    def on_mount(self) -> None:
        self._draw(0)

    def _draw(self, place: int) -> None:
        lines = (
            f"[{self._mark(each)}] {one_line(each.name, 200):13} {one_line(each.about, 100)}"
            for each in self._choices
        )
        self.query_one(OptionList).set_options(map(inert, lines)).highlighted = place
        choice = f"Space ticks. Enter saves: {one_line(in_words(self._tools), 150)}"
        self.query_one("#choice", Static).update(inert(choice, "bold"))

    def _mark(self, choice: ToolChoice) -> str:
        is_ticked = self._has_all if choice is _ALL else not self._has_all and choice.name in self._ticked
        return "x" if is_ticked else " "

    def action_tick(self) -> None:
        choice = self._choices[place := self.query_one(OptionList).highlighted or 0]
        if choice is not _ALL:
            others = [each for each in self._ticked if each != choice.name]
            self._ticked = others if self._mark(choice) == "x" else [*others, choice.name]
        self._has_all = choice is _ALL and not self._has_all
        self._draw(place)

    def on_option_list_option_selected(self) -> None:
        """A click, since Enter saves."""
        self.action_tick()

    def action_save(self) -> None:
        self.dismiss(Picked(self._tools))
