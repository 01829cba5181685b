"""What the screens of one agent share: its heading above, and news and keys below."""

import time
from collections.abc import Awaitable, Callable, Iterator
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Static

from depute.core.errors import DeputeError
from depute.core.text import counted, one_line, printable
from depute.tui import look
from depute.tui.agents import labels
from depute.tui.agents.census import lineage
from depute.tui.agents.stopping import stop
from depute.tui.feed import FRAME_SECONDS
from depute.tui.session import Session
from depute.views.board import Activity
from depute.views.transcript import Remark

_ABOUT_CHARS = 300
_TROUBLE = "yellow"


class PageLines(Static):
    """It can be given its text for each frame. It takes no room while that is empty."""

    DEFAULT_CSS = "PageLines { height: auto; padding: 0 1; }"

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.display = False
        self._lines: list[Text] = []

    def show(self, *lines: Text) -> None:
        if list(lines) != self._lines:
            keeps_height = len(lines) == len(self._lines) and all(each.no_wrap for each in lines)
            self.update(Text("\n").join(lines), layout=not keeps_height)
            self._lines, self.display = list(lines), bool(lines)


class AgentPage(Screen[None]):
    """The workbench lies beneath it, and goes on feeding the board."""

    DEFAULT_CSS = """
    AgentPage > #heading { border-bottom: solid $border-blurred; }
    AgentPage > #news { max-height: 30%; }
    AgentPage > #heading, AgentPage > #keys { text-wrap: nowrap; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss"), Binding("x", "stop")]

    def __init__(self, session: Session, agent: Activity) -> None:
        super().__init__()
        self.session = session
        self.agent = agent
        self._heading, self._news, self._keys = PageLines("heading"), PageLines("news"), PageLines("keys")
        self._told: list[Text] = []

    def body(self) -> ComposeResult:
        yield from ()

    def footer(self) -> Text:
        """Its keys."""
        return labels.keys([("Esc", "back")])

    def compose(self) -> ComposeResult:
        yield self._heading
        yield from self.body()
        yield self._news
        yield self._keys

    def on_mount(self) -> None:
        self.set_interval(FRAME_SECONDS, self._next_frame)
        self.call_after_refresh(self.catch_up)

    def _next_frame(self) -> None:
        if self.is_active:
            self.catch_up()

    def catch_up(self) -> None:
        self._heading.show(*self._headings())
        self._news.show(*self._questions(), *self._told)
        self._keys.show(self.spread(self.footer(), Text()))

    def spread(self, left: Text, right: Text) -> Text:
        return labels.spread(left, right, self.size.width - 2)

    def _headings(self) -> Iterator[Text]:
        agent = self.agent
        path = [Text(labels.name_of(it), look.style_of(it)) for it in lineage(agent, self.session.feed.board)]
        names = Text(" \u203a ").join(reversed(path))
        state = labels.State.of(agent, asks=agent.id in self.session.questions.asking)
        status = Text(f" {state.sign} {state.word}", state.style)
        yield self.spread(names if names.cell_len + status.cell_len < self.size.width else path[0], status)
        seconds, tokens, cost = labels.figures_of(agent, time.time())
        facts = labels.GAP.join(
            [one_line(agent.model, 32), one_line(agent.mode, 20), seconds, f"{tokens} tokens", cost]
        )
        yield self.spread(Text(one_line(agent.about, _ABOUT_CHARS)), Text(f"  {facts}", "dim"))

    def _questions(self) -> Iterator[Text]:
        if waiting := len(self.session.questions):
            words = f"? {counted(waiting, 'question')} for you, back in the conversation (Esc)"
            yield Text.styled(words, labels.ASKS[1])

    def tell(self, text: str = "", style: str = "") -> None:
        """Until something else is told. Once it is closed, the conversation is told."""
        if text and self not in self.app.screen_stack:
            self.session.feed.conversation.add(Remark(text, is_warning=style == _TROUBLE))
        self._told = [Text.styled(printable(text), style)] if text else []

    def attempt(self, work: Callable[[], Awaitable[object]], *, is_a_deed: bool = False) -> None:
        """Closing the screen cancels it, unless it is a deed: something that the user has asked for."""

        async def guarded() -> None:
            try:
                await work()
            except (DeputeError, OSError) as error:
                self.tell(str(error), _TROUBLE)

        (self.app if is_a_deed else self).run_worker(guarded())

    def action_stop(self) -> None:
        self.tell()
        self.attempt(lambda: stop(self.agent, self.session, self.app), is_a_deed=True)
