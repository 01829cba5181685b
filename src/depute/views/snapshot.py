"""Where a stored run stands at this moment, and each of its agents."""

from collections.abc import Callable

from depute.core.errors import StorageError
from depute.core.receipt import Bill
from depute.journal.results import Result, result_of
from depute.journal.runs import Run
from depute.journal.summary import Summary


class Snapshot:
    def __init__(self, run: Run, warn: Callable[[str], None]) -> None:
        """Blocks. `warn` hears of what is damaged."""
        self.run = run
        self.is_live = run.is_live  # First, so that an agent which ends meanwhile does not look interrupted.
        self.agents = run.summaries(warn)
        self.result = None if self.is_live else _result_of(run, warn)

    @property
    def is_settled(self) -> bool:
        """Whether it has a workflow's result, and no message has begun another round since."""
        return bool(self.result and (manifest := self.run.manifest()) and manifest.steps)

    @property
    def latest(self) -> list[Summary]:
        """The agents of its latest round."""
        latest = max((each.round for each in self.agents), default=0)
        return [each for each in self.agents if each.round == latest]

    @property
    def status(self) -> str:
        if self.result and self.is_settled:  # Its agents can complete work that a workflow rejects.
            return self._shortfall if self.result.error else "completed"
        if self.is_live or not all(each.receipt for each in self.agents):
            return "running" if self.is_live else "interrupted"
        statuses = [self.status_of(each) for each in self.agents if not each.parent]
        if worst := next((each for each in statuses if each != "completed"), None):
            return worst
        return (
            "interrupted" if self.run.was_interrupted(self.agents) else "completed" if statuses else "empty"
        )

    @property
    def _shortfall(self) -> str:
        statuses = {self.status_of(each) for each in self.agents if not each.parent} or {"failed"}
        return statuses.pop() if statuses in ({"failed"}, {"cancelled"}) else "partial"

    def status_of(self, agent: Summary) -> str:
        if agent.receipt:
            return agent.receipt.status
        if not self.is_live:
            return "interrupted"
        return "running" if agent.reserved or agent.bill != Bill() else "queued"

    @property
    def cost_usd(self) -> float | None:
        """Of all its rounds."""
        return sum((each.whole_bill for each in self.agents), Bill()).cost_usd


def _result_of(run: Run, warn: Callable[[str], None]) -> Result | None:
    try:
        return result_of(run)
    except StorageError as error:
        warn(str(error))
        return None
