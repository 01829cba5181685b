"""What `tasks show --diff` prints."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from depute.core.text import first_few, well_formed
from depute.runtime.selection import Selection
from depute.workspace.changes import history
from depute.workspace.changes.diffs import patch
from depute.workspace.changes.record import Step
from depute.workspace.isolation.layout import Copy

_MOST_NAMES = 5


def patches(chosen: Selection) -> Iterator[bytes]:
    yield from _patches_of(_shown(chosen), chosen)
    for agent in () if chosen.head else chosen.waiting():  # As in a sweep, where each is applied by itself.
        yield f"# For `depute tasks apply {agent}`\n".encode()
        yield from _patches_of(chosen.results.waiting(agent), chosen)


def _patches_of(shown: Sequence[Step], chosen: Selection) -> Iterator[bytes]:
    keeper, by_root = chosen.keeper, history.by_root(shown)
    for root, steps in by_root.items():
        remarks = [*[f"In {root}"] * (len(by_root) > 1), *_remarks(steps, chosen)]
        yield from (os.fsencode(f"# {' '.join(each.split())}\n") for each in remarks)
        yield from (patch(batch, keeper.record.blobs, keeper.environ) for batch in history.rounds(steps))


def _shown(chosen: Selection) -> list[Step]:
    steps = chosen.among(chosen.steps)
    if not chosen.running and (results := chosen.results.to_apply(chosen.head)):
        return [*results, *(each for each in chosen.in_users_trees(steps) if each.kind != "apply")]

    def is_in_a_childs_copy(step: Step) -> bool:
        agent = chosen.keeper.is_a_copy(step.root) and Copy.around(Path(step.root)).agent
        return agent in chosen.agents and agent != chosen.head

    return [each for each in steps if not is_in_a_childs_copy(each)]


def remarks_on_branches(steps: Sequence[Step]) -> Iterator[str]:
    """Applying brings only the files that the agent ended with."""
    for step in steps:
        names = [each.name for each in step.branches if not each.repository][bool(step.changes) :]
        yield from [well_formed(f"Work that it set aside is only on {', '.join(names)}.")] if names else []


def _remarks(steps: Sequence[Step], chosen: Selection) -> Iterator[str]:
    yield from remarks_on_branches(steps)
    left = history.chains(steps)
    for step in (each for each in steps if each.kind == "command"):
        if names := [each.path for each in step.changes if each.path in left]:
            doubt = " (perhaps by someone else)" if history.is_in_doubt(step, chosen.agents) else ""
            yield f"Changed while it ran `{step.subject}`{doubt}: {first_few(names, _MOST_NAMES)}"
