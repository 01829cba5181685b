"""Each agent's runs, outcomes, cost and context saved, from the journals."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, get_args

from msgspec import Struct, field

from depute.core.errors import StorageError
from depute.core.receipt import Status
from depute.journal.lifetime import Lifetime, read_lifetime
from depute.journal.runs import Run, Runs

Outcome = Literal[Status, "interrupted", "running", "damaged"]


class AgentStats(Struct):
    agent: str
    outcomes: dict[Outcome, int] = field(default_factory=lambda: dict.fromkeys(get_args(Outcome), 0))
    known_cost_usd: float = 0
    """Its own requests, without those of its subagents or to a model that has no price."""
    unpriced_runs: int = 0
    tokens_read: int = 0
    tokens_returned: int = 0
    tokens_saved: int = 0

    @property
    def runs(self) -> int:
        return sum(self.outcomes.values())

    @property
    def share_completed(self) -> float | None:
        """Of the runs whose outcome is known. None if there are none."""
        settled = self.runs - self.outcomes["running"] - self.outcomes["damaged"]
        return self.outcomes["completed"] / settled if settled else None

    @property
    def cost_usd(self) -> float | None:
        return None if self.unpriced_runs or self.outcomes["damaged"] else self.known_cost_usd

    def add(self, lifetime: Lifetime, outcome: Outcome) -> None:
        self.outcomes[outcome] += 1
        self.known_cost_usd = round(self.known_cost_usd + lifetime.known_usd, 10)
        self.unpriced_runs += lifetime.is_unpriced
        self.tokens_read += lifetime.tokens_read
        self.tokens_returned += lifetime.tokens_returned
        self.tokens_saved += lifetime.tokens_saved


def gather_stats(runs: Runs, root: Path | None, warn: Callable[[str], None]) -> list[AgentStats]:
    """Of one project or of all, the most used agent first. `warn` hears of what cannot be read. Blocks."""
    by_name: dict[str, AgentStats] = {}
    for run in runs:
        for lifetime, outcome in _agents_of(run, root, warn):
            if lifetime.agent not in by_name:
                by_name[lifetime.agent] = AgentStats(lifetime.agent)
            by_name[lifetime.agent].add(lifetime, outcome)
    return sorted(by_name.values(), key=lambda each: (-each.runs, each.agent))


def _agents_of(
    run: Run, root: Path | None, warn: Callable[[str], None]
) -> Iterator[tuple[Lifetime, Outcome]]:
    try:
        manifest = run.manifest() if root else None
    except (StorageError, OSError):
        manifest = None  # Each journal says where its agent worked.
    if manifest and manifest.root != str(root):
        return
    is_live = run.is_live  # First, so that an agent which ends meanwhile does not look interrupted.
    for path in run.journals():
        lifetime, damage = read_lifetime(path)
        if root and not manifest and lifetime.agent and not Path(lifetime.cwd).is_relative_to(root):
            continue
        if damage:
            warn(f"{damage} {'What follows' if lifetime.agent else 'It'} is not counted.")
        if lifetime.agent:
            yield lifetime, "damaged" if damage else _outcome(lifetime, is_live=is_live)


def _outcome(lifetime: Lifetime, *, is_live: bool) -> Outcome:
    if lifetime.receipt:
        return lifetime.receipt.status
    return "running" if is_live else "interrupted"
