"""Choosing among the stored runs, and what the command line keeps with one."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from depute.cli.terminal import warn
from depute.core.errors import StorageError, UsageError
from depute.journal.results import COMMAND_KEY
from depute.journal.runs import ClusterRun, Run, Runs
from depute.journal.steps import load_step
from depute.runtime.places import find_places
from depute.views.conversations import NO_CONVERSATION, conversations

_OTHERS_LOOKED_AT = 10


def runs() -> Runs:
    return Runs(find_places().state, with_stores=True)


def latest(*, everywhere: bool = False) -> Iterator[Run]:
    found = (every := runs()).latest(None if everywhere else find_places().root)
    for why in every.unreachable:
        warn(why)
    return found


def latest_interrupted() -> str:
    """One that fails every time would hide the rest, so recent ones are named."""
    candidates = latest()
    if not (run := next(filter(_can_be_finished, candidates), None)):
        raise UsageError("This project has no interrupted run. `depute tasks list` shows its runs.")
    if others := [each.id for each in islice(candidates, _OTHERS_LOOKED_AT) if _can_be_finished(each)]:
        warn(f"Resuming {run.id}. Also unfinished: {', '.join(others)}.")
    return run.id


def _can_be_finished(run: Run) -> bool:
    with suppress(StorageError):
        if isinstance(run, ClusterRun):
            return run.is_of_a_command and run.was_interrupted()
        return bool(
            not run.is_live and run.manifest() and run.was_interrupted() and not awaits_its_program(run)
        )
    return False


def awaits_its_program(run: Run) -> bool:
    """Whether it is a workflow that Python began, and has steps left."""
    manifest = run.manifest()
    return bool(manifest and manifest.steps == "open" and not load_step(run, COMMAND_KEY))


def latest_conversation() -> str:
    if run := next(conversations(find_places()), None):
        return run.id
    raise UsageError(NO_CONVERSATION)
