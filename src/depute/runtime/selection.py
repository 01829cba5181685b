"""The steps that an ID stands for: a run's, an agent's with its descendants', a worktree's, or a revision."""

from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct

from depute.core.errors import UsageError
from depute.journal.runs import Run
from depute.runtime.finding import family_of
from depute.workspace.changes import history
from depute.workspace.changes.keeper import Keeper
from depute.workspace.changes.record import Step
from depute.workspace.changes.results import Results
from depute.workspace.isolation.shared import worktrees_of


class Held(Struct, frozen=True):
    """An agent or a revision, named by the process that has its run's lock."""

    run: Run
    id: str
    cut_off: frozenset[str] = frozenset()
    """Agents that a crash left without a receipt. To any other process, they seem to be at work."""


class Selection:
    def __init__(
        self, run: Run, found: str | None, keeper: Keeper, round_number: int | None, cut_off: Collection[str]
    ) -> None:
        """`round_number` counts from one."""
        is_live, is_an_agent = run.is_live, found and run.journal(found).exists()
        summaries = family_of(found, run) if found and is_an_agent else run.summaries()
        self.id = found or run.id
        self.run = run
        self.keeper = keeper
        self.worktrees = worktrees = {each for each in worktrees_of(run.folder) if found in (None, each)}
        self.agents = set(worktrees)
        for each in summaries:  # Parents come first.
            above = each.parent or (each.commission and each.commission.worktree)
            if found in (None, each.id) or above in self.agents:
                self.agents.add(each.id)
        self.steps = keeper.record.about(self.agents) if is_an_agent else keeper.record.steps()
        self.results = Results(self.steps)
        unended = (each.id for each in summaries if not each.receipt and each.id not in cut_off)
        self.running = [each for each in unended if is_live and each in self.agents]
        self.running += [each for each in worktrees if is_live and not self.results.of(each)]
        # A run stands for its only top agent, or for the worktree that has all its isolated work.
        tops = [each.id for each in summaries if not each.parent]
        heads = [*worktrees] if worktrees and worktrees.issuperset(self.results.agents()) else tops
        self.head = found or (heads[0] if len(heads) == 1 else "")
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

    def to_apply(self) -> list[str]:
        """Whose work applying means."""
        return [self.head] if self.results.of(self.head) else self.waiting()

    def last_revision(self) -> str | None:
        """The user's latest apply or undo of this work, or of such a step in turn."""
        ids, last = {each.id for each in self.among(self.steps)}, None
        for step in self.steps:
            if step.kind == "undo" and not ids.isdisjoint(step.of):
                ids.add(step.id)
            is_revision = step.kind == "undo" or (step.kind == "apply" and step.changes)
            if is_revision and step.id in ids and not step.agents:
                last = step.id.partition("-")[0]
        return last

    def check_ended(self) -> None:
        if self.running:
            raise UsageError(f"{self.running[0]} is still at work. Wait for it, or use `depute tasks stop`.")
