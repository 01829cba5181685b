"""All that a command works with."""

import asyncio
import os
import shlex
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct
from textual.screen import Screen

from depute.core.errors import UsageError
from depute.tui.commands.command_line import CommandLine, Printed
from depute.tui.session import Session
from depute.views.transcript import Remark, Shown

if TYPE_CHECKING:
    from depute.tui.workbench import Workbench

_T = TypeVar("_T")

_WRONG_USAGE = 2
_MARGIN = 6


class Desk(Struct):
    screen: "Workbench"
    session: Session
    command_line: CommandLine
    say: Callable[[str], Awaitable[None]]
    """Sends a prompt to the main agent."""

    def show(self, command: str, text: str, *, is_markdown: bool = False) -> None:
        self.session.feed.conversation.add(Shown(command, text, is_markdown))

    def remark(self, text: str) -> None:
        self.session.feed.conversation.add(Remark(text))

    @contextmanager
    def hinting(self, doing: str) -> Iterator[None]:
        """In the status line, for as long as it takes."""
        hint = partial(self.screen.hint, f"{doing} Esc stops it.")
        hint()
        renewal, after = self.screen.set_interval(1, hint), ""
        try:
            yield
        except asyncio.CancelledError:
            after = "Stopped."
            raise
        finally:
            renewal.stop()
            self.screen.hint(after)

    async def ask(self, dialog: Screen[_T]) -> _T:
        return await self.screen.app.push_screen_wait(dialog)

    @property
    def columns(self) -> int:
        """Those that the conversation has for a command's output."""
        return max(40, self.screen.query_one("TranscriptView").size.width - _MARGIN)

    async def output_of(self, *words: str) -> Printed:
        """Of `depute WORDS`. Raises `UsageError` for wrong usage."""
        printed = await self.command_line.run(list(words), self.session.setup, self.columns)
        if printed.status == _WRONG_USAGE:
            raise UsageError(printed.text.removeprefix("depute: "))
        return printed

    async def read_files_again(self) -> None:
        """While agents are at work, or the settings are faulty, this is left to the next prompt."""
        with suppress(UsageError):
            await self.session.change()


def words_of(arguments: str) -> list[str]:
    """Quotes and a leading `~/` mean what they do in a shell. Nothing else does."""
    if "\0" in arguments:
        raise UsageError("The arguments cannot be read: they hold a null character.")
    try:
        words = shlex.split(arguments)
    except ValueError as error:
        raise UsageError(f"The arguments cannot be read: {str(error).lower()}.") from None
    return [os.path.expanduser(each) if each.startswith("~/") else each for each in words]
