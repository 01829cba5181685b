"""Finding what an ID stands for among the stored runs. All of it blocks."""

import os
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache

from depute.journal.file import Reader
from depute.journal.runs import Run, Runs
from depute.journal.summary import Summary
from depute.runtime.places import find_places
from depute.workspace.isolation import shared


def find(prefix: str, *, or_revision: bool = False) -> tuple[Run, str | None]:
    """The run, and the worktree, agent or revision if it names one. Raises `UsageError`."""
    runs = Runs(find_places().state, with_stores=True)
    worktree = shared.find(runs.folder, prefix)
    return (Run(worktree[0]), worktree[1]) if worktree else runs.find(prefix, or_revision=or_revision)


def family_of(agent_id: str, run: Run) -> list[Summary]:
    """Its own summary and its descendants', parents first. No other journal is read twice in a process."""
    children, folder = defaultdict[str | None, list[str]](list), str(run.journal(agent_id).parent)
    for name in os.listdir(folder):
        if name.endswith(".jsonl"):
            with suppress(StopIteration):  # Its first event is being written.
                children[_parent_of(folder, name)].append(name.removesuffix(".jsonl"))
    family = [agent_id]
    for member in family:
        family += children[member]
    return [each for each in map(run.summary, family) if each.task is not None or each.receipt]


@lru_cache(maxsize=100_000)
def _parent_of(folder: str, journal: str) -> str | None:
    return next(Reader(os.path.join(folder, journal)).new_events()).parent_id
