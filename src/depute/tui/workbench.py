"""The main screen: the conversation, the tree of agents, the questions, and the place to type."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import ClassVar

from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.message import Message
from textual.screen import Screen

from depute.core.errors import DeputeError
from depute.tui.agents import AgentTree
from depute.tui.agents.page import AgentPage
from depute.tui.approvals.panel import QuestionPanel
from depute.tui.commands import CommandLine, Commands, Desk, Restart
from depute.tui.composer import Composer
from depute.tui.feed import FRAME_SECONDS
from depute.tui.modes import Modes
from depute.tui.session import Session
from depute.tui.status import StatusLine
from depute.tui.transcript import TranscriptView

_HINT_SECONDS = 3


class Workbench(Screen[None]):
    DEFAULT_CSS = """
    Workbench > #work { height: 1fr; min-height: 3; }
    Workbench TranscriptView { width: 1fr; height: 1fr; }
    Workbench.-narrow AgentTree { width: 100%; height: auto; max-height: 40%; }
    Workbench.-narrow AgentTree:focus { max-height: 70%; }
    Workbench.-wide > #work { layout: horizontal; }
    Workbench.-wide AgentTree { width: 42%; max-width: 80; height: 100%; }
    """
    AUTO_FOCUS = "Composer"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "interrupt"),
        Binding("tab", "question"),
        Binding("ctrl+b", "background", priority=True),
        Binding("ctrl+t", "tree", priority=True),
        Binding("ctrl+o", "unfold", priority=True),
        Binding("shift+tab", "next_mode", priority=True),
        Binding("pageup", "read('page_up')", priority=True),
        Binding("pagedown", "read('page_down')", priority=True),
    ]

    def __init__(self, session: Session, command_line: CommandLine, prompt: str) -> None:
        super().__init__()
        self.session = session
        self.composer = Composer(lambda: session.setup, lambda: self._commands.completions())
        self._view = TranscriptView(session.feed.conversation, session.feed.board, session.feed.main)
        self._tree = AgentTree(session)
        self._panel = QuestionPanel(session.questions, self.composer, session.feed.board)
        self._status = StatusLine()
        self._modes = Modes(session, self.attempt)
        self._commands = Commands(Desk(self, session, command_line, self._modes.say))
        self._early = [prompt] if prompt else []
        """What was sent before it was there."""
        self._late: list[str] | None = None
        """What has been sent since another conversation began to open, and is meant for that one."""
        self._draft = ""
        self._had_question = False
        session.on_prompt = self._submit_from_above
        self._hint = "", 0.0

    def compose(self) -> ComposeResult:
        yield Container(self._view, self._tree, id="work")
        yield self._panel
        yield self.composer
        yield self._status

    def on_mount(self) -> None:
        self.set_interval(FRAME_SECONDS, self._next_frame)
        self._next_frame()
        for text in self._early:
            self._submit(text)
        if self._draft:
            self.composer.give_back(self._draft)

    def post_message(self, message: Message) -> bool:
        """Noted before it is queued, where the next line that is typed would overtake it."""
        if isinstance(message, Restart) and self._late is None:
            self._late = []
        return super().post_message(message)

    def take_over_from(self, old: "Workbench") -> None:
        self._early, self._draft = old._late or [], old.composer.draft.text

    def stay(self, why: str) -> None:
        """The other conversation could not be opened."""
        self.session.feed.conversation.warn(why)
        unsent, self._late = self._late or [], None
        for text in unsent:
            self.composer.give_back(text)

    def _next_frame(self) -> None:
        """Widgets are told nothing of single events, so 200 agents cost the screen little more than one."""
        self._modes.follow(arrived := self.session.feed.catch_up())
        self._view.agent = self.session.feed.main
        self._view.catch_up()
        self._tree.catch_up(arrived)
        self._panel.catch_up()
        self._announce_question()
        hint, until = self._hint
        self._status.show(self.session, hint if time.monotonic() < until else "")

    def _announce_question(self) -> None:
        """To whichever screen hides the panel. An agent's page has a line for it."""
        had_question, self._had_question = self._had_question, self._panel.question is not None
        is_hidden = not (self.is_active or isinstance(self.app.screen, AgentPage))
        if self._had_question and not had_question and is_hidden:
            self.notify("A question waits for you in the conversation.", severity="warning")

    def hint(self, text: str) -> None:
        self._hint = text, time.monotonic() + _HINT_SECONDS

    def attempt(self, work: Callable[[], Awaitable[object]]) -> None:
        """Beside the typing. What goes wrong is told in the conversation."""

        async def guarded() -> None:
            try:
                await work()
            except (DeputeError, OSError) as error:
                self.session.feed.conversation.warn(str(error))

        self.run_worker(guarded())

    def on_composer_submitted(self, event: Composer.Submitted) -> None:
        self._submit(event.text)

    def _submit(self, text: str) -> None:
        self._view.follow()
        self.attempt(partial(self._obey, text))

    def _submit_from_above(self, text: str) -> None:
        """Commands and plans show only here."""
        self.pop_until_active()
        self.app.call_later(self.call_later, self._submit, text)

    async def _obey(self, text: str) -> None:
        if self._late is not None:
            self._late.append(text)
            return
        try:
            await (self._commands.run(text) if self._commands.knows(text) else self._modes.say(text))
        except (DeputeError, OSError):
            self.composer.give_back(text)
            raise

    def action_interrupt(self) -> None:
        main = self.session.feed.main
        if self.focused is not self.composer:
            self.composer.focus()
        elif self._panel.after_refusal.holds_back():
            return
        elif self._commands.cancel():
            self.hint("Stopped.")
        elif self.session.is_sending or not (main and main.has_spoken):
            self.attempt(self.session.interrupt)
        elif any(each.is_at_work for each in self.session.feed.board):
            self.hint("To stop an agent: ^T, then x")

    async def action_background(self) -> None:
        if not await self.session.send_to_background():
            self.hint("No agent is in the foreground.")

    def action_question(self) -> None:
        if self._panel.question:
            self._panel.enter()
        else:
            self.focus_next()

    def action_tree(self) -> None:
        if self.focused is self._tree:
            self.set_focus(self.composer)
        else:
            self.show_tree()

    def show_tree(self) -> None:
        if self.session.feed.board.agents:
            self._tree.reveal()
        else:
            self.hint("No agent has started yet.")

    async def action_read(self, action: str) -> None:
        """Any other widget with the focus keeps these keys."""
        readers = (None, self.composer, self._panel)
        if self.focused not in readers or self._panel.pages:
            raise SkipAction
        await self._view.run_action(action)

    def action_unfold(self) -> None:
        self._view.toggle_details()

    def action_next_mode(self) -> None:
        self.attempt(self._modes.cycle)
