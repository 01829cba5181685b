"""One agent's live transcript, with a place to write to it."""

import asyncio
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding, BindingType
from textual.containers import Container

from depute.core.errors import DeputeError
from depute.tui.agents import labels
from depute.tui.agents.diff import DiffScreen
from depute.tui.agents.page import AgentPage
from depute.tui.composer import Composer
from depute.tui.session import Session
from depute.tui.transcript import TranscriptView
from depute.views.board import Activity


class AgentScreen(AgentPage):
    """The composer appears on request, so that the letters mean here what they mean in the tree."""

    DEFAULT_CSS = """
    AgentScreen > #transcript { height: 1fr; }
    """
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "back"),
        Binding("m,enter", "write", priority=True),  # Or what is typed at once would be commands.
        Binding("d", "diff"),
        Binding("ctrl+o", "unfold", priority=True),
        Binding("up,k", "read('scroll_up')"),
        Binding("down,j", "read('scroll_down')"),
        Binding("pageup", "read('page_up')"),
        Binding("pagedown,space", "read('page_down')"),
        Binding("home", "read('scroll_home')"),
        Binding("end", "read('scroll_end')"),
    ]

    def __init__(self, session: Session, agent: Activity, *, to_write: bool = False) -> None:
        super().__init__(session, agent)
        self.composer = Composer(lambda: session.setup, placeholder="A message for this agent")
        self.composer.display = to_write
        self._frame = Container(id="transcript")
        self._view: TranscriptView | None = None

    def body(self) -> ComposeResult:
        yield self._frame
        yield self.composer

    def on_mount(self) -> None:
        self.attempt(self._watch_transcript)
        if self.composer.display:
            self.action_write()

    async def _watch_transcript(self) -> None:
        """Until the screen is closed, which cancels it."""
        async with self.session.watching(self.agent) as transcript:
            await self._frame.mount(view := TranscriptView(transcript, self.session.feed.board, self.agent))
            self._view = view
            await asyncio.Event().wait()

    def catch_up(self) -> None:
        super().catch_up()
        if self._view:
            self._view.catch_up()

    def footer(self) -> Text:
        is_at_work = self.agent.is_at_work
        if self.focused is self.composer:
            sends = "sends it to the agent" if is_at_work else "continues the agent with it"
            return labels.keys([("Enter", sends), ("Esc", "stops writing")])
        steering = [("m", "message"), ("x", "stop")] if is_at_work else [("m", "continue")]
        reading = [("d", "diff"), ("\u2191\u2193", "scroll"), ("^O", "details"), ("Esc", "back")]
        return labels.keys([*steering, *reading])

    def on_composer_submitted(self, event: Composer.Submitted) -> None:
        async def send() -> None:
            was_at_work = self.agent.is_at_work
            try:
                await self.session.tell(self.agent, event.text)
            except (DeputeError, OSError):
                if self.composer.is_attached:  # Else the history has it.
                    self.composer.give_back(event.text)
                raise
            self.tell("Sent. It reads this before its next turn." * (was_at_work and self.is_active), "dim")

        event.stop()
        if self._view:
            self._view.follow()
        self.attempt(send, is_a_deed=True)

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        self.action_write()
        self.composer.paste(event.text)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not (action == "write" and self.focused is self.composer)

    def action_write(self) -> None:
        self.composer.display = True
        self.set_focus(self.composer)

    def action_back(self) -> None:
        if self.focused is self.composer:
            self.set_focus(None)
            self.composer.display = bool(self.composer.text)
            self.tell()
        else:
            self.dismiss()

    def dismiss(self, result: None = None) -> AwaitComplete:
        self.composer.put_aside()  # The history keeps what was not sent.
        return super().dismiss(result)

    async def action_read(self, action: str) -> None:
        if self._view:
            await self._view.run_action(action)

    def action_unfold(self) -> None:
        if self._view:
            self._view.toggle_details()

    def action_diff(self) -> None:
        self.app.push_screen(DiffScreen(self.session, self.agent))
