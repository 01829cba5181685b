"""The application: from the first questions to the end of the last conversation."""

import time
from typing import ClassVar

from msgspec import Struct
from textual.app import App
from textual.binding import Binding, BindingType

from depute.core.errors import DeputeError
from depute.core.text import counted
from depute.runtime.options import Options
from depute.tui import look
from depute.tui.backstage import Bridge
from depute.tui.commands import CommandLine, Restart
from depute.tui.composer import repair_keyboard
from depute.tui.session import Session
from depute.tui.start import greet, prepare
from depute.tui.workbench import Workbench

_SECOND_PRESS_SECONDS = 3


class Launch(Struct, frozen=True, kw_only=True):
    options: Options
    command_line: CommandLine
    prompt: str = ""
    agent: str | None = None
    picks_a_run: bool = False
    """`--resume` came with no id."""


class DeputeApp(App[None]):
    """Call `close` once it has run, however that ended."""

    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "clear_or_leave", priority=True),
        Binding("ctrl+q", "leave", priority=True),
        Binding("ctrl+d", "leave"),
        Binding("ctrl+z", "suspend_process", priority=True),
    ]

    def __init__(self, launch: Launch, backstage: Bridge) -> None:
        super().__init__(ansi_color=True)
        repair_keyboard()
        self.register_theme(look.THEME)
        self.theme, self.animation_level = look.THEME.name, "none"
        self.HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]
        self.workbench: Workbench | None = None
        self.failure: DeputeError | None = None
        """Why it could not begin."""
        self._launch = launch
        self._backstage = backstage
        self._session: Session | None = None
        self._leaves_until = 0.0

    def on_mount(self) -> None:
        self.run_worker(self._begin())

    async def _begin(self) -> None:
        launch = self._launch
        try:
            if (options := await prepare(self, launch.options, picks_a_run=launch.picks_a_run)) is not None:
                await self._converse(options, launch.prompt)
        except DeputeError as error:
            self.failure = error
        if not self.workbench:
            self.exit()

    async def _converse(self, options: Options, prompt: str = "") -> None:
        """The old conversation ends only once the new one is open, so an error loses nothing."""
        session = Session(options, self._launch.agent, self._backstage)
        await session.open()
        old, self._session = self._session, session
        greet(session)
        self.workbench = Workbench(session, self._launch.command_line, prompt)
        await (self.switch_screen(self.workbench) if old else self.push_screen(self.workbench))
        if old:
            await old.close()

    def on_restart(self, event: Restart) -> None:
        async def restart() -> None:
            try:
                await self._converse(event.options)
            except DeputeError as error:
                assert self._session
                self._session.feed.conversation.warn(str(error))

        self.run_worker(restart())

    async def close(self) -> Session | None:
        """Gives the conversation that was open."""
        if session := self._session:
            await session.close()
            session.feed.catch_up()
        return session

    def action_clear_or_leave(self) -> None:
        if selected := self.screen.get_selected_text():
            self.copy_to_clipboard(selected)
            self.screen.clear_selection()
        elif self.workbench and self.screen is not self.workbench:
            self.screen.dismiss(None)
        elif not (self.workbench and self.workbench.composer.put_aside()):
            self.action_leave()

    def action_leave(self) -> None:
        if not self.workbench or time.monotonic() < self._leaves_until:
            self.exit()
            return
        self._leaves_until = time.monotonic() + _SECOND_PRESS_SECONDS
        at_work = sum(each.is_at_work for each in self.workbench.session.feed.board)
        self.workbench.hint(
            f"Again to stop {counted(at_work, 'agent')} and leave" if at_work else "Again to leave"
        )
