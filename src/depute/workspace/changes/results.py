"""Which of an isolated agent's results count, when it has ended more than once. No disk is touched."""

from collections.abc import Sequence

from msgspec.structs import replace

from depute.workspace.changes import history
from depute.workspace.changes.record import Change, Step


class Results:
    def __init__(self, steps: Sequence[Step]) -> None:
        self._all = [step for step in steps if step.kind == "result"]
        pairs = zip(steps, history.in_force(steps), strict=True)
        whole = (
            step for step, left in pairs if step.kind == "apply" and not step.is_partial and left == step
        )
        self._applied = {result for step in whole for result in step.of}

    def agents(self) -> list[str]:
        return list(dict.fromkeys(step.agents[0] for step in self._all))

    def of(self, agent: str) -> list[Step]:
        """The last from each of its copies, apart from those that were merged into a later copy."""
        latest = {step.subject: step for step in self._all if step.agents == (agent,)}
        carried = {result for step in latest.values() for result in step.of}
        return [step for step in latest.values() if step.id not in carried]

    def from_copy(self, copy_id: str) -> list[Step]:
        return [step for step in self._all if step.subject == copy_id]

    def waiting(self, agent: str) -> list[Step]:
        """Those that are not applied, each less what was applied of it while its copy lived on."""
        found = []
        for step in (each for each in self.of(agent) if each.id not in self._applied):
            had = [each for each in self.from_copy(step.subject) if each.id in self._applied][-1:]
            taken_back = [replace(each, changes=tuple(map(Change.reversed, each.changes))) for each in had]
            if changes := tuple(each for batch in history.rounds([*taken_back, step]) for each in batch):
                found.append(replace(step, changes=changes))
        return found

    def to_apply(self, agent: str) -> list[Step]:
        """With nothing waiting, all of them again, since the user may have thrown the changes away."""
        return self.waiting(agent) or self.of(agent)
