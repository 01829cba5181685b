"""One question, laid out: who asks, the text as far as it fits, and the choices."""

from rich.console import Console
from rich.text import Text

from depute.core.tools import Approval
from depute.tui.approvals.menu import Menu
from depute.tui.approvals.question import Line, Question
from depute.tui.approvals.sheet import Sheet
from depute.views.board import Board

_LEAST_TEXT_ROWS = 3


class Card:
    def __init__(self, question: Question, board: Board) -> None:
        self.question = question
        self.menu = Menu(question.choices)
        self.problem = ""
        """Why the last answer did not take effect."""
        self._board = board
        self._sheet: Sheet | None = None
        self._text_rows = _LEAST_TEXT_ROWS
        self._wrapped_for: object = None
        self._drawn_for: object = None

    @property
    def overflows(self) -> bool:
        return self._sheet is not None and not self._sheet.fits

    def scroll(self, rows: int) -> None:
        if self._sheet:
            self._sheet.top = max(0, self._sheet.top + rows)

    def page(self, pages: int) -> None:
        self.scroll(pages * (self._text_rows - 1))

    def redrawn(self, width: int, height: int, console: Console, *, is_live: bool) -> Text | None:
        """None if it looks as it did."""
        above = [Line(f"Not saved: {self.problem}", "bold red")] if self.problem else []
        above += [self._heading(self.question.approval)] if self.question.approval else []
        if not self._sheet or self._wrapped_for != (width, above):
            self._sheet = Sheet([*above, *self.question.lines], width, console)
            self._wrapped_for = width, above
        state = self._sheet, self._sheet.top, self.menu.position, is_live, height
        if state == self._drawn_for:
            return None
        self._drawn_for = state
        menu = self.menu.view(width, console, is_live=is_live)
        self._text_rows = max(_LEAST_TEXT_ROWS, height - len(menu))
        return Text("\n").join([*self._sheet.view(self._text_rows), *menu])

    def _heading(self, approval: Approval) -> Line:
        agents = self._board.agents
        name = asker.name if (asker := agents.get(approval.agent_id)) else None
        has_namesake = any(each.name == name and each is not asker for each in agents.values())
        which = f" ({approval.agent_id[:6]})" if has_namesake else ""
        return Line(f"{approval.agent}{which} asks to use {approval.tool}", "bold")
