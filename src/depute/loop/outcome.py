"""What a loop has to show, and how it ends."""

from msgspec import Struct

from depute.core.checks import Accepted
from depute.core.messages import Text
from depute.core.model import Reply
from depute.core.receipt import Cause


class Ending(Struct, frozen=True):
    """Why an agent stops short."""

    cause: Cause
    explanation: str


class OutOfBudgetError(Exception):
    def __init__(self, ending: Ending) -> None:
        super().__init__(ending.explanation)
        self.ending = ending


class Draft(Struct):
    """The report so far. It outlives a loop that is cancelled or fails."""

    turns: int = 0
    text: str = ""
    accepted: Accepted | None = None
    unshortened: str = ""
    """The report as it was before the agent was asked for a shorter one."""
    unfinished: str = ""
    """The text of replies that were cut off, which the next one goes on from."""

    def add(self, reply: Reply) -> None:
        joined = self.unfinished + "".join(block.text for block in reply.blocks if isinstance(block, Text))
        self.text = (joined.strip() if self.unfinished else reply.text) or self.text
        self.unfinished = joined if reply.was_cut_off and not reply.calls else ""


class Inbox(Struct):
    """Messages from the caller, which the agent reads between turns."""

    unread: list[str] = []
    closed: bool = False
