"""What a cluster's worker gives a runtime that is to do one part of a run."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from depute.core.receipt import Report
from depute.loop.budget import Ceiling, Purse
from depute.providers.registry import Providers
from depute.workspace.sandbox import Sandbox

if TYPE_CHECKING:
    from depute.runtime.opening import Opening
    from depute.workspace.changes.keeper import Keeper
    from depute.workspace.isolation.saving import Saved


class Host(Protocol):
    providers: Providers
    """All the parts on a worker share these, and so share a limiter."""
    sandbox: Sandbox
    purse: Purse
    unpriced: Ceiling

    def open(self) -> "Opening":
        """Blocks."""

    async def git_status(self) -> str | None: ...

    def news_for(self, agent_id: str, folder: Path) -> str | None:
        """What an agent that began on another worker must hear, once."""

    async def hand_over(
        self, report: Report, saved: "Saved | None", keeper: "Callable[[], Keeper]"
    ) -> Report:
        """Puts the work that was saved from its copy where the user can have it, and says so in the receipt.

        Raises `StorageError`.
        """
