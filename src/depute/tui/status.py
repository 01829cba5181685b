"""The last line: what the main agent is doing, its model and mode, and what all this has cost."""

from rich.text import Text
from textual.widget import Widget

from depute.core.text import one_line
from depute.tui import look
from depute.tui.session import Session

_MODE_STYLES = {"plan": "cyan", "bypassPermissions": "bold red"}
_GAP = " \u00b7 "


class StatusLine(Widget):
    DEFAULT_CSS = "StatusLine { height: 1; padding: 0 1; }"
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._doing, self._figures = Text(), Text()

    def show(self, session: Session, hint: str) -> None:
        doing, figures = Text(hint or _doing(session), "yellow" if hint else "dim"), _figures(session)
        if (doing, figures) != (self._doing, self._figures):
            self._doing, self._figures = doing, figures
            self.refresh()

    def render(self) -> Text:
        doing, figures = self._doing.copy(), self._figures.copy()
        figures.truncate(self.size.width, overflow="ellipsis")
        doing.truncate(max(1, self.size.width - figures.cell_len - 1), overflow="ellipsis", pad=True)
        return Text(" ", no_wrap=True).join([doing, figures])


def _doing(session: Session) -> str:
    main, progress = session.feed.main, session.feed.progress
    if progress:
        share = f"{progress.done * 100 // progress.total}% " if progress.total else ""
        return share + one_line(progress.label, 200)
    if main and main.is_busy:
        waits = any(each.is_at_work and each.errand.call_id in main.calls for each in main.children)
        return _GAP.join(["Esc interrupts", *["^B to background"] * waits])
    if session.is_sending:
        return _GAP.join(["Starting", "Esc interrupts"])
    return _GAP.join([*["^T agents"] * (len(session.feed.board.agents) > 1), "/help"])


def _figures(session: Session) -> Text:
    outlook, bill = session.outlook, session.feed.board.bill
    parts = [
        Text(one_line(outlook.model, 32), "dim"),
        Text(outlook.mode, _MODE_STYLES.get(outlook.mode, "dim")),
        Text(f"{look.tokens(bill.usage.total_tokens)} {look.cost(bill)}", "dim"),
    ]
    return Text(_GAP, "dim").join(parts)
