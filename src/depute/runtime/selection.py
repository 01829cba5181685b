"""The steps that an ID stands for: a whole run's, an agent's with its descendants', or one revision."""

from collections.abc import Iterable, Sequence

from depute.core.errors import UsageError
from depute.journal.runs import Run
from depute.workspace.changes import history
from depute.workspace.changes.keeper import Keeper
from depute.workspace.changes.record import Step
from depute.workspace.changes.results import Results


class Selection:
    def __init__(self, run: Run, found: str | None, keeper: Keeper, round_number: int | None) -> None:
        """`round_number` counts from one."""
        is_live, summaries = run.is_live, run.summaries()
        self.id = found or run.id
        self.keeper = keeper
        self.steps = keeper.record.steps()
        self.results = Results(self.steps)
        self.agents: set[str] = set()
        for each in summaries:  # Parents come first.
            if found in (None, each.id) or each.parent in self.agents:
                self.agents.add(each.id)
        self.running = [
            each.id for each in summaries if is_live and not each.receipt and each.id in self.agents
        ]
        tops = [each.id for each in summaries if not each.parent]
        self.head = found or (tops[0] if len(tops) == 1 else "")
        self._round = round_number

    def among(self, steps: Sequence[Step], *, as_bystander: bool = False) -> list[Step]:
        if not self.agents:
            return [each for each in steps if each.id.partition("-")[0] == self.id]
        made = history.made_by(steps, self.agents, as_bystander=as_bystander)
        return [each for each in made if self._round in (None, each.round + 1)]

    def in_users_trees(self, steps: Iterable[Step]) -> list[Step]:
        return [each for each in steps if not self.keeper.is_a_copy(each.root)]

    def waiting(self) -> list[str]:
        """The isolated agents whose work is not applied."""
        return [each for each in self.results.agents() if each in self.agents and self.results.waiting(each)]

    def check_ended(self) -> None:
        if self.running:
            raise UsageError(f"{self.running[0]} is still at work. Wait for it, or use `depute tasks stop`.")
