"""Bringing a writer's files to another worker. Its copy stays behind, but the record has every step."""

import os
import shutil
import time
from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from depute.workspace.changes import history
from depute.workspace.changes.record import Record, Step
from depute.workspace.changes.results import Results
from depute.workspace.isolation.layout import Copy


def save_copies(folder: Path, run_id: str) -> None:
    """Makes a result of what was done in each copy since its last, which a new copy then begins with.

    A command that had not ended leaves no trace. Blocks. Raises `OSError` or `StorageError`.
    """
    record = Record(folder)
    shutil.rmtree(record.folder / "running", ignore_errors=True)
    steps = _by_this_clock(record)
    saved_at = {step.agents[0]: step.time for step in steps if step.kind == "result"}
    unsaved = defaultdict[str, list[Step]](list)
    for step in steps:
        copy = Copy.around(Path(step.root))
        if copy.is_of(run_id) and step.time > saved_at.get(copy.agent, 0):
            unsaved[copy.agent].append(step)
    results = Results(steps)
    for agent, recent in unsaved.items():
        waiting = results.waiting(agent)
        record.save(
            Step(
                kind="result",
                agents=(agent,),
                root="",
                changes=history.net([*waiting, *recent]),
                subject=os.urandom(6).hex(),
                of=tuple(each.id for each in waiting),
            )
        )


def _by_this_clock(record: Record) -> list[Step]:
    """Steps are ordered by their times, and the other machine's clock may be ahead."""
    steps = record.steps()
    if steps and (lead := steps[-1].time - time.time()) >= 0:
        return [record.save(replace(each, time=each.time - lead - 1)) for each in steps]
    return steps
