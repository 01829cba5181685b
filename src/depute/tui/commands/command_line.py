"""What `cli` hands down, so that a command here runs the command line's own code."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from depute.runtime.options import Options
from depute.runtime.setup import Setup
from depute.tui.session import Session

Count = Callable[[int, int, str], None]
"""Hears how many are done, out of how many, and of what."""


class Printed(Struct, frozen=True):
    text: str
    status: int


class Reviewed(Struct, frozen=True):
    markdown: str
    """Empty if no review came of it."""
    remarks: list[str]
    """What it cost, what went wrong, and how to finish it."""


class CommandLine(Protocol):
    flags: Options
    """Those that the interface was started with."""

    async def run(self, words: list[str], setup: Setup, columns: int) -> Printed:
        """`depute WORDS`, with no terminal. Raises `UsageError` for a command that needs one."""

    def edit(self, path: Path, setup: Setup) -> int:
        """`depute agents edit`, on the terminal. Blocks, on the main thread. Gives the exit status."""

    async def review(self, words: list[str], session: Session, count: Count) -> Reviewed:
        """Cancelled, it stops the review and still returns. Raises `DeputeError`."""
