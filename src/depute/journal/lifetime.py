"""What one agent cost and achieved over its whole journal, however often it was resumed or continued."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from depute.core import events
from depute.core.errors import StorageError
from depute.core.receipt import Report
from depute.journal.file import read_journal
from depute.journal.summary import is_cut_short


class Lifetime(Struct):
    """It keeps one receipt at most, so its size does not grow with the journal's."""

    agent: str = ""
    """Empty if the journal ends before its first event."""
    cwd: str = ""
    known_usd: float = 0
    is_unpriced: bool = False
    """Some request went to a model that has no price."""
    tokens_read: int = 0
    tokens_returned: int = 0
    receipt: Report | None = None
    """None while it works, and after a crash."""
    _round: int = 0
    _read_in_earlier_rounds: int = 0

    @property
    def tokens_saved(self) -> int:
        """The context that it saved its caller. Negative if it wrote more than it read."""
        return self.tokens_read - self.tokens_returned

    def add(self, history: Iterable[events.StoredEvent]) -> None:
        for event in history:
            match event:
                case events.Charged():
                    self.known_usd += event.cost_usd or 0
                    self.is_unpriced |= event.cost_usd is None
                case events.Started() | events.Resumed():
                    self._begin(event.started)
                case events.Ended(report):
                    # A receipt covers all that was read in its round, but only the latest report.
                    self.tokens_read = self._read_in_earlier_rounds + report.tokens_read
                    self.tokens_returned += report.tokens_returned
                    self.receipt = report

    def _begin(self, started: events.Started) -> None:
        if (earlier := self.receipt) and is_cut_short(earlier.cause, is_child=bool(earlier.parent)):
            self.tokens_returned -= earlier.tokens_returned  # The report to come takes its place.
        if started.round != self._round:
            self._round, self._read_in_earlier_rounds = started.round, self.tokens_read
        self.agent, self.cwd, self.receipt = started.agent, started.cwd, None


def read_lifetime(journal: Path) -> tuple[Lifetime, str | None]:
    """All that precedes any damage, and what that damage is. Blocks."""
    lifetime = Lifetime()
    try:
        lifetime.add(read_journal(journal))
    except FileNotFoundError:  # Pruned meanwhile.
        pass
    except OSError as error:
        return lifetime, f"{journal} cannot be read: {error.strerror}."
    except StorageError as error:
        return lifetime, str(error)
    return lifetime, None


def tokens_saved_by(journals: Iterable[Path]) -> int:
    """By the agents whose journals these are. Blocks."""
    return sum(lifetime.tokens_saved for lifetime, _ in map(read_lifetime, journals))
