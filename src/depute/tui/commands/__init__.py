"""SKELETON"""

from typing import TYPE_CHECKING

from msgspec import Struct
from textual.message import Message

from depute.runtime.options import Options
from depute.tui.commands.reviewing import Review
from depute.tui.session import Session

if TYPE_CHECKING:
    from depute.tui.workbench import Workbench


class Restart(Message):
    """Asks the app for another conversation, with these options."""

    def __init__(self, options: Options) -> None:
        super().__init__()
        self.options = options


class Desk(Struct):
    screen: "Workbench"
    session: Session
    review: Review


class Commands:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk

    def completions(self) -> dict[str, str]:
        """What each command does, by its name without the slash. Skills are not among them."""
        return {"help": "List the commands and keys"}

    def knows(self, text: str) -> bool:
        """False for a prompt, and for a skill, which the main agent's runtime loads."""
        return False

    async def run(self, text: str) -> None:
        """Raises `DeputeError`."""

    def cancel(self) -> bool:
        """Esc: stops a command that is under way, if there is one."""
        return False
