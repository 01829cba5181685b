"""How a loop ends."""

from msgspec import Struct

from depute.core.checks import Accepted
from depute.core.receipt import Cause


class Ending(Struct, frozen=True):
    """Why an agent stops short."""

    cause: Cause
    explanation: str


class CannotGoOnError(Exception):
    """Not even a closing turn is possible."""

    def __init__(self, ending: Ending) -> None:
        super().__init__(ending.explanation)
        self.ending = ending


class Draft(Struct):
    """What an agent has to show so far. It outlives a loop that is cancelled or fails."""

    turns: int = 0
    text: str = ""
    accepted: Accepted | None = None
