"""The first question in the queue, above the composer. Only Enter, Esc and a click answer it."""

from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input, Static

from depute.core.errors import UsageError
from depute.tui.approvals.card import Card
from depute.tui.approvals.latch import Latch
from depute.tui.approvals.menu import Menu
from depute.tui.approvals.question import Choice, Question
from depute.tui.approvals.queue import Questions
from depute.tui.composer import Composer
from depute.tui.dialogs import inert
from depute.views.board import Board

_FRAME_COLUMNS, _FRAME_ROWS = 4, 2
_ROWS_ABOVE = 6
"""Kept for the conversation and the tree."""
_COMPOSERS_TOO = ("up", "escape")
"""In an empty composer these recall a prompt and interrupt."""


class QuestionPanel(Widget, can_focus=True):
    DEFAULT_CSS = """
    QuestionPanel {
        display: none; height: auto; padding: 0 1; border: round ansi_yellow;
        border-title-color: ansi_default; border-subtitle-color: ansi_default;
    }
    QuestionPanel:focus-within { border: heavy ansi_yellow; }
    QuestionPanel > Static { text-wrap: nowrap; }
    QuestionPanel > Input { display: none; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose"),
        Binding("escape", "refuse"),
        Binding("tab", "step_aside"),
        Binding("left", "move(-1)"),
        Binding("right", "move(1)"),
        Binding("up", "step(-1)"),
        Binding("down", "step(1)"),
        Binding("pageup", "page(-1)"),
        Binding("pagedown", "page(1)"),
    ]

    def __init__(self, questions: Questions, composer: Composer, board: Board) -> None:
        super().__init__()
        self._questions, self._composer, self._board = questions, composer, board
        self._text, self._words = Static(), Input(compact=True, placeholder="Type here")
        self._latch = Latch()
        self.after_refusal = Latch()
        """Once the last question has gone, the same Esc would interrupt the main agent."""
        self._card: Card | None = None
        self._came_unasked = False
        """It took the focus by itself, and has had no key of its own since."""
        self._framed_for: object = None

    def compose(self) -> ComposeResult:
        yield self._text
        yield self._words

    @property
    def question(self) -> Question | None:
        """The one on show, which alone can be answered."""
        return self._card.question if self._card else None

    @property
    def _is_in_use(self) -> bool:
        return self.screen.focused in (self, self._words)

    @property
    def pages(self) -> bool:
        """Whether PgUp and PgDn are its own. Otherwise they serve to read the conversation, or a plan."""
        return self._is_in_use and self._card is not None and self._card.overflows

    def catch_up(self) -> None:
        """Once a frame."""
        if (first := self._questions.first) is not self.question:
            self._turn_to(first)
        if self._card:
            self._draw(self._card)

    def _turn_to(self, question: Question | None) -> None:
        was_shown, was_writing = self.question is not None, self.screen.focused is self._words
        self._card = Card(question, self._board) if question else None
        self._latch.close()
        if self._is_in_use:
            self.screen.set_focus(self if question else self._composer)
        if was_writing and (unsent := self._words.value):  # The rest of the sentence must land beside it.
            self.screen.set_focus(self._composer)
            self._composer.insert(unsent)
        self._words.value, self._words.display, self.display = "", False, question is not None
        if question and not was_shown:
            self.app.bell()
            if self.screen.is_active and self.screen.focused is self._composer and not self._composer.text:
                self._came_unasked = True
                self.screen.set_focus(self)

    def _draw(self, card: Card) -> None:
        columns, rows = self.screen.size
        beneath = self.siblings[self.siblings.index(self._composer) :]
        below = sum(each.outer_size.height for each in beneath if each.display)
        height = min(rows - _ROWS_ABOVE - below, rows * 2 // 3) - _FRAME_ROWS - self._words.display
        width, is_live = max(8, columns - _FRAME_COLUMNS), self._is_in_use and self._latch.is_open
        if text := card.redrawn(width, height, self.app.console, is_live=is_live):
            self._text.update(text)
        count, keys = len(self._questions), self._keys(card.menu)
        title = card.question.title + (f" \u00b7 1 of {count}" if count > 1 else "")
        if (title, keys) != self._framed_for:
            self._framed_for = title, keys
            self.border_title = inert(title, "bold")
            self.border_subtitle = inert(keys, "" if self._is_in_use else "bold reverse")

    def _keys(self, menu: Menu) -> str:
        if not self._is_in_use:
            return " Tab to answer "
        if self._words.display:
            return "Enter sends \u00b7 Esc goes back"
        arrows = "\u2190\u2192" if menu.is_a_row else "\u2191\u2193"
        return f"{arrows} choose \u00b7 Enter answers \u00b7 Esc says no \u00b7 Tab to type"

    def post_message(self, message: Message) -> bool:
        """Typing goes on to the composer before it is queued here, where later keys would overtake it."""
        if (
            isinstance(message, events.Key | events.Paste)
            and self.screen.focused is self
            and self._is_typing(message)
        ):
            self.screen.set_focus(self._composer)
            return self._composer.post_message(message)
        return super().post_message(message)

    def _is_typing(self, event: events.Key | events.Paste) -> bool:
        if isinstance(event, events.Paste) or event.is_printable or event.key == "backspace":
            return True
        is_early, self._came_unasked = self._came_unasked and not self._latch.is_open, False
        return is_early and event.key in _COMPOSERS_TOO

    def enter(self) -> None:
        """Tab and Enter in one breath were meant to complete a word and send it."""
        self._latch.close(briefly=True)
        self._came_unasked = False
        self.screen.set_focus(self._words if self._words.display else self)

    def action_step_aside(self) -> None:
        self._composer.focus()

    def action_move(self, steps: int) -> None:
        if self._card:
            self._card.menu.move(steps)

    def action_step(self, steps: int) -> None:
        if self._card and self._card.menu.is_a_row:
            self._card.scroll(steps)
        elif not self._words.display:
            self.action_move(steps)

    def action_page(self, pages: int) -> None:
        if self._card:
            self._card.page(pages)

    def on_mouse_scroll_down(self) -> None:
        if self._card:
            self._card.scroll(1)

    def on_mouse_scroll_up(self) -> None:
        if self._card:
            self._card.scroll(-1)

    async def on_click(self, event: events.Click) -> None:
        """The first click on a choice shows what it means."""
        if not self._card or (number := event.style.meta.get("choice")) is None:
            return
        if number == self._card.menu.position:
            await self.action_choose()
        else:
            self._card.menu.position, self._words.display = number, False
            self.screen.set_focus(self)

    async def action_choose(self) -> None:
        if not ((card := self._card) and self._latch.admits()):
            return
        if card.menu.marked.from_words:
            self._words.display = True
            self.screen.set_focus(self._words)
        else:
            await self._answer(card, card.menu.marked)

    async def on_input_submitted(self, event: Input.Submitted) -> None:
        if (card := self._card) and self._words.display and (words := event.value.strip()):
            self._words.value = ""
            await self._answer(card, card.menu.marked, words)

    async def action_refuse(self) -> None:
        if self._words.display:
            self._latch.close()
            self.screen.set_focus(self)
            self._words.display = False
        elif (card := self._card) and self._latch.admits():
            self.after_refusal.close()
            await self._answer(card, card.question.refusal)

    async def _answer(self, card: Card, choice: Choice, words: str = "") -> None:
        try:
            await self._questions.answer(card.question, choice, words)
        except UsageError as error:
            card.problem = str(error)
        self.catch_up()
