"""The application: from the first questions to the end of the last conversation."""

import asyncio
import time
from typing import ClassVar

from msgspec import Struct
from textual.app import App
from textual.binding import Binding, BindingType
from textual.events import Event, Key
from textual.worker import WorkerFailed

from depute.core.errors import DeputeError
from depute.core.text import counted
from depute.runtime.options import Options
from depute.tui import garbage, look
from depute.tui.backstage import Bridge
from depute.tui.commands import CommandLine, Restart
from depute.tui.composer import repair_keyboard
from depute.tui.driver import Driver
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
        super().__init__(Driver, ansi_color=True)
        repair_keyboard()
        self.register_theme(look.THEME)
        self.theme, self.animation_level = look.THEME.name, "none"
        self.HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]
        self.workbench: Workbench | None = None
        self.failure: BaseException | None = None
        """Why it could not begin, or go on."""
        self._launch = launch
        self._backstage = backstage
        self._unclosed: list[Session] = []
        self._changing = asyncio.Lock()
        self._leaves_until = 0.0
        self._collector = garbage.Collector()

    def _handle_exception(self, error: Exception) -> None:
        self.failure = self.failure or (error.error if isinstance(error, WorkerFailed) else error)
        super()._handle_exception(error)

    def _print_error_renderables(self) -> None:
        """Textual's traceback shows local variables, and so keys. The caller tells of `failure`."""

    def on_mount(self) -> None:
        self.set_interval(garbage.PAUSE_SECONDS, self._collector.collect_in_a_pause)
        self.run_worker(self._begin())

    async def on_event(self, event: Event) -> None:
        if isinstance(event, Key):
            self._collector.note_key()
        await super().on_event(event)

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
        self._unclosed.append(session := Session(options, self._launch.agent, self._backstage))
        try:
            await session.open()
        except (DeputeError, OSError):
            await self._close(session)
            raise
        greet(session)
        old, new = self.workbench, Workbench(session, self._launch.command_line, prompt)
        if old:
            while self.screen is not old:
                await self.pop_screen()
            new.take_over_from(old)
        self.workbench = new
        await (self.switch_screen(new) if old else self.push_screen(new))
        if old:
            await self._close(old.session)

    def on_restart(self, event: Restart) -> None:
        async def restart() -> None:
            async with self._changing:
                try:
                    await self._converse(event.options)
                except (DeputeError, OSError) as error:
                    assert self.workbench
                    self.workbench.stay(str(error))

        self.run_worker(restart())

    async def _close(self, session: Session) -> None:
        await session.close()
        self._unclosed.remove(session)

    async def close(self) -> Session | None:
        """Gives the conversation that was open. Another may have been opening, or ending."""
        await asyncio.gather(*(each.close() for each in self._unclosed))
        if not self.workbench:
            return None
        self.workbench.session.feed.catch_up()
        return self.workbench.session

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
