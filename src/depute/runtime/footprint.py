"""What an agent and its descendants changed, by the record, in the terms of a receipt."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from depute.core.places import Places
from depute.core.receipt import Report
from depute.core.text import well_formed
from depute.workspace.changes import history, losses
from depute.workspace.changes.keeper import Keeper
from depute.workspace.changes.record import Step


def with_changes(
    report: Report, agents: Collection[str], since: float, keeper: Keeper, places: Places
) -> Report:
    """Blocks."""
    steps = [
        each
        for each in history.made_by(history.in_force(keeper.record.steps()), agents)
        if each.time >= since
    ]
    shared = [each for each in steps if not keeper.is_a_copy(each.root)]
    seen = history.by_root(
        [*shared, *(each for each in steps if places.checkout and each.root == str(places.root))]
    )
    changed = {places.show(Path(root, path)) for root, some in seen.items() for path in history.chains(some)}
    lost = sorted(overwritten(shared, keeper, places))
    can_undo = lost or any(map(history.chains, history.by_root(shared).values()))
    return replace(
        report,
        changed_files=tuple(sorted(changed.union(report.changed_files))),
        overwritten_files=tuple(lost),
        undo_command=f"depute tasks undo {report.id}" if can_undo else None,
    )


def overwritten(steps: Sequence[Step], keeper: Keeper, places: Places) -> Iterator[str]:
    """Blocks."""
    for root, some in history.by_root(steps).items():
        paths = losses.overwritten(Path(root), some, keeper.record.blobs, keeper.environ)
        yield from (places.show(Path(root, path)) for path in paths)
        yield from map(well_formed, losses.lost_in_git(Path(root), some, keeper.environ))


def with_result(report: Report, result: Step, keeper: Keeper, places: Places) -> Report:
    """Blocks. What the agent did in its copy counts as far as it is in the result."""
    changes = history.to_apply(keeper.record.steps(), result.agents[0])
    beside = (name for name in report.changed_files if not places.from_cwd(name).is_relative_to(places.root))
    names = [
        f"{each.name} in {each.repository[:-1]}" if each.repository else each.name for each in result.branches
    ]
    return replace(
        report,
        changed_files=tuple(sorted({*beside, *(places.show(places.root / each.path) for each in changes)})),
        branch=well_formed(names[0]) if names else None,
        other_branches=tuple(map(well_formed, names[1:])),
        apply_command=f"depute tasks apply {result.agents[0]}" if changes else None,
    )
