"""Reading a run's steps: whose they are, which still stand, and what they come to. No disk is touched."""

import os
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from depute.core.globs import lineage
from depute.workspace.changes.record import Change, Step


def in_force(steps: Sequence[Step]) -> list[Step]:
    """Each step, less the changes that an undo has reverted. An undo can have been undone in turn."""
    reverted: set[tuple[str, str]] = set()
    standing = []
    for step in reversed(steps):
        changes = tuple(each for each in step.changes if (step.id, each.path) not in reverted)
        if step.kind == "undo":
            reverted.update((target, each.path) for target in step.of for each in changes)
        standing.append(step if len(changes) == len(step.changes) else replace(step, changes=changes))
    return standing[::-1]


def made_by(steps: Sequence[Step], agents: Collection[str], *, as_bystander: bool = False) -> list[Step]:
    """What they changed, or may have. An isolated agent's result counts once it is applied."""
    results = {step.id for step in steps if step.kind == "result" and step.agents[0] in agents}

    def is_theirs(step: Step) -> bool:
        named = (*step.agents, *(step.bystanders if as_bystander else ()))
        return any(each in agents for each in named) or (
            step.kind == "apply" and not results.isdisjoint(step.of)
        )

    return [step for step in steps if step.kind != "result" and is_theirs(step)]


def is_in_doubt(step: Step, agents: Collection[str]) -> bool:
    return step.kind == "command" and (step.is_doubtful or not all(each in agents for each in step.agents))


def without(steps: Sequence[Step], left: Sequence[Step]) -> list[Step]:
    """Less some of them, and less all other changes to their files, which could only conflict."""
    files, ids = (
        {(step.root, each.path) for step in left for each in step.changes},
        {step.id for step in left},
    )
    return [
        replace(step, changes=tuple(each for each in step.changes if (step.root, each.path) not in files))
        for step in steps
        if step.id not in ids
    ]


def only(steps: Sequence[Step], paths: set[str]) -> tuple[list[Step], set[str]]:
    """Cut down to what lies at or under the absolute `paths`. And those of them under which nothing does."""
    unmet = set(paths)

    def within(step: Step, changes: Sequence[Change]) -> tuple[Change, ...]:
        found = [(each, paths.intersection(lineage(os.path.join(step.root, each.path)))) for each in changes]
        unmet.difference_update(*(met for _, met in found))
        return tuple(each for each, met in found if met)

    cut = []
    for step in steps:
        git = replace(step.git, staged=within(step, step.git.staged), dropped=())
        cut.append(replace(step, changes=within(step, step.changes), git=git))
    return cut, unmet


def chains(steps: Iterable[Step]) -> dict[str, list[tuple[Step, Change]]]:
    """Each file's changes, in order, with the step that began each. Those that follow on are joined."""
    found: dict[str, list[tuple[Step, Change]]] = {}
    for step in steps:
        for change in step.changes:
            chain, first, whole = found.setdefault(change.path, []), step, change
            if chain and chain[-1][1].after == change.before:
                first, earlier = chain.pop()
                whole = replace(earlier, after=change.after)
            chain += [(first, whole)] if whole.before != whole.after else []
    return {path: chain for path, chain in found.items() if chain}


def rounds(steps: Iterable[Step]) -> list[list[Change]]:
    """The same, in batches that name each file at most once."""
    batches: list[list[Change]] = []
    for _, chain in sorted(chains(steps).items()):
        for place, (_, change) in enumerate(chain):
            batches += [[]] if place == len(batches) else []
            batches[place].append(change)
    return batches


def net(steps: Iterable[Step]) -> tuple[Change, ...]:
    """What they come to, for each file."""
    whole = (replace(chain[0][1], after=chain[-1][1].after) for _, chain in sorted(chains(steps).items()))
    return tuple(each for each in whole if each.before != each.after)


def by_root(steps: Iterable[Step]) -> dict[str, list[Step]]:
    found: dict[str, list[Step]] = {}
    for step in steps:
        found.setdefault(step.root, []).append(step)
    return found
