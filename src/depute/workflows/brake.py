"""When a sweep should start no more items."""

from dataclasses import dataclass

MOST_FAILURES_IN_A_ROW = 5


@dataclass
class Brake:
    """An item that is still at work may end a row of failures, and release it."""

    cause: str | None = None
    """That of the row, or of the failure that was final."""
    row: int = 0
    halts: bool = False

    @property
    def is_on(self) -> bool:
        return self.halts or self.row >= MOST_FAILURES_IN_A_ROW

    def note(self, cause: str | None, *, halts: bool, is_news: bool) -> None:
        """Were old failures counted, a row of bad items would stop every resumed run at the same place."""
        if self.halts:
            return
        if not is_a_fault(cause):
            self.cause, self.row = None, 0
        elif halts or (cause == "halted" and is_news):
            self.cause, self.halts = cause, True
        elif is_news:
            self.cause, self.row = cause, self.row + 1 if cause == self.cause else 1


def is_a_fault(cause: str | None) -> bool:
    """Work that does not pass says nothing about the next item's."""
    return cause not in (None, "until", "judge")
