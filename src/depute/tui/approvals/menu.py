"""The choices: in one row where they fit, else one below another, and then what the marked one means."""

from collections.abc import Sequence

from rich.console import Console
from rich.style import Style
from rich.text import Text

from depute.tui.approvals.question import Choice, Line
from depute.tui.approvals.sheet import wrapped

_MARK = "\u276f"


class Menu:
    def __init__(self, choices: Sequence[Choice]) -> None:
        self._choices = choices
        self.position = 0
        self.is_a_row = True

    @property
    def marked(self) -> Choice:
        return self._choices[self.position]

    def move(self, steps: int) -> None:
        self.position = max(0, min(self.position + steps, len(self._choices) - 1))

    def view(self, width: int, console: Console, *, is_live: bool) -> list[Text]:
        """Its height does not depend on the mark, so nothing moves under the pointer."""
        labels = [self._label(number, is_live=is_live) for number in range(len(self._choices))]
        row = Text(" ").join(labels)
        self.is_a_row = row.cell_len <= width
        rows = [row] if self.is_a_row else [each for label in labels for each in label.wrap(console, width)]
        meanings = [
            list(wrapped(Line(each.meaning), width, console)) if each.meaning else []
            for each in self._choices
        ]
        meaning = meanings[self.position]
        return [*rows, *meaning, *[Text()] * (max(map(len, meanings)) - len(meaning))]

    def _label(self, number: int, *, is_live: bool) -> Text:
        is_marked = number == self.position
        style = Style(bold=is_marked, reverse=is_marked and is_live, meta={"choice": number})
        return Text.assemble((f"{_MARK if is_marked else ' '} {self._choices[number].label} ", style))
