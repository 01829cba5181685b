"""SKELETON. All of it runs on the screen's event loop. Cancelling a call withdraws its question."""

from collections.abc import Callable

from msgspec import Struct

from depute.core.agent import Mode
from depute.core.tools import Approval
from depute.loop.budget import Spend
from depute.runtime.setup import Setup


class PlanVerdict(Struct, frozen=True):
    mode: Mode | None = None
    """Set when the plan is approved: the mode to carry it out in."""
    objection: str = ""


class Questions:
    def __init__(self, setup: Callable[[], Setup]) -> None:
        self._setup = setup

    def __len__(self) -> int:
        return 0

    @property
    def asking(self) -> set[str]:
        """The ids of the agents that wait for an answer."""
        return set()

    async def approve(self, approval: Approval) -> bool | str:
        return False

    async def may_spend(self, more: Spend) -> bool:
        return False

    async def approve_plan(self, plan: str) -> PlanVerdict:
        return PlanVerdict()
