"""Reading a run's steps: whose they are, which still stand, and what they come to. No disk is touched."""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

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


def made_by(steps: Iterable[Step], agents: Collection[str]) -> list[Step]:
    """What they changed, or may have. An isolated agent's result counts once it is applied."""
    steps = list(steps)
    results = {step.id for step in steps if step.kind == "result" and step.agents[0] in agents}
    return [
        step
        for step in steps
        if step.kind != "result"
        and (any(each in agents for each in step.agents) or (step.kind == "apply" and step.of[0] in results))
    ]


def is_in_doubt(step: Step, agents: Collection[str]) -> bool:
    return step.kind == "command" and (step.is_late or not all(each in agents for each in step.agents))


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


def by_root(steps: Iterable[Step]) -> dict[str, list[Step]]:
    found: dict[str, list[Step]] = {}
    for step in steps:
        found.setdefault(step.root, []).append(step)
    return found


def results_of(steps: Iterable[Step], agent: str) -> list[Step]:
    """The last takes in all the work of those before it."""
    return [step for step in steps if step.kind == "result" and step.agents == (agent,)]


def applied(steps: Sequence[Step]) -> set[str]:
    """The results that have been applied, and not undone since."""
    pairs = zip(steps, in_force(steps), strict=True)
    return {
        step.of[0] for step, left in pairs if step.kind == "apply" and not step.is_partial and left == step
    }


def to_apply(steps: Sequence[Step], agent: str) -> list[Change]:
    """Its latest result. If an earlier one from the same start was applied, only what has been done since."""
    *earlier, latest = results_of(steps, agent)
    done = applied(steps)
    had = [step for step in earlier if step.id in done and step.subject == latest.subject]
    if latest.id in done or not had:
        return list(latest.changes)
    taken_back = replace(had[-1], changes=tuple(each.reversed() for each in had[-1].changes))
    return [change for batch in rounds([taken_back, latest]) for change in batch]
