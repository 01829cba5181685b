"""What a loop has to show, and how it ends."""

from collections import Counter

from msgspec import Struct

from depute.core.checks import Accepted
from depute.core.events import (
    Closing,
    Compacted,
    Ended,
    Event,
    Fault,
    Prompted,
    Received,
    Replied,
    ToolStarted,
    TurnedAway,
)
from depute.core.messages import Text
from depute.core.model import Reply
from depute.core.receipt import Cause
from depute.core.rules import READING_TOOLS


class Ending(Struct, frozen=True):
    """Why an agent stops short."""

    cause: Cause
    explanation: str

    @property
    def is_a_limit(self) -> bool:
        """Whether the agent could have gone on, and so can still be asked for a report."""
        return self.cause in ("max_turns", "max_budget", "max_tokens", "loop")


class OutOfBudgetError(Exception):
    def __init__(self, ending: Ending) -> None:
        super().__init__(ending.explanation)
        self.ending = ending


class Draft:
    """The report so far. It follows events, so it outlives a loop that is cancelled, fails or crashes."""

    def __init__(self) -> None:
        self._begin()

    def _begin(self) -> None:
        self.turns = 0
        self.text = ""
        self.accepted: Accepted | None = None
        self.faults: Counter[Fault] = Counter()
        self.closing: Ending | None = None
        self.sound = ""
        """A report that would have done, while the agent is asked for a better one."""
        self.worked_since_sound = False
        self.unshortened = ""
        """The report as it was before the agent was asked for a shorter one."""
        self._unfinished = ""
        """The text of replies that were cut off, which the next one goes on from."""
        self._was_handed_in = False

    def apply(self, event: Event) -> None:
        match event:
            case Replied(reply):
                self.turns += not self.closing
                self.add(reply)
            case Prompted():
                self._hear(event)
            case Compacted():
                self._unfinished = ""
            case Closing(cause, explanation):
                self.closing, self._unfinished = Ending(cause, explanation), ""
            case Ended():
                self._was_handed_in = True
            case ToolStarted(tool=tool) if tool not in READING_TOOLS:
                self.worked_since_sound = True
            case Received() if self._was_handed_in or self.closing:
                self._begin()

    @property
    def can_stand(self) -> bool:
        """Whether `sound` is still a true account, should the attempt at a better report fail."""
        return bool(self.sound) and not self.worked_since_sound

    def add(self, reply: Reply) -> None:
        joined = self._unfinished + "".join(block.text for block in reply.blocks if isinstance(block, Text))
        self.text = (joined.strip() if self._unfinished else reply.text) or self.text
        self._unfinished = joined if reply.was_cut_off and not reply.calls else ""
        self._was_handed_in = False

    def _hear(self, prompt: Prompted) -> None:
        if prompt.about in ("message", "hook") or prompt.effects.reports or prompt.effects.notes:
            self.sound = self.unshortened = self._unfinished = ""
            self.faults["hook"] = self.faults["hook"] + 1 if prompt.about == "hook" else 0
        elif prompt.about and prompt.about != "job":
            self.faults[prompt.about] += 1
            if prompt.about in ("too_long", "unverified"):
                self.sound, self.worked_since_sound = self.text, False
            if prompt.about == "too_long":
                self.unshortened = self.text


class Inbox:
    """The task and later messages, which the agent reads between turns."""

    def __init__(self) -> None:
        self.unread: list[Received] = []
        self.closed = False

    def apply(self, event: Event) -> None:
        match event:
            case Received():
                self.unread.append(event)
            case Prompted(about="message") | TurnedAway() if self.from_caller:
                self.unread.remove(self.from_caller[0])
            case Prompted(effects=effects) if effects.notes:
                self.unread = [each for each in self.unread if each.key not in effects.notes]

    @property
    def from_caller(self) -> list[Received]:
        """The rest are notes from children, which come with the news."""
        return [each for each in self.unread if each.from_caller]
