"""`depute tasks prune`."""

import time
from collections.abc import Iterator, Sequence

from depute.cli import stored
from depute.cli.terminal import say, warn
from depute.core.errors import ChangeError, StorageError, UsageError
from depute.core.text import counted
from depute.journal.runs import Run
from depute.runtime.deleting import delete, why_it_must_stay
from depute.runtime.finding import find
from depute.workspace.isolation.shared import worktrees_of

_DAY_SECONDS = 24 * 60 * 60


def prune_runs(prefixes: Sequence[str], days: float, *, everywhere: bool, force: bool, dry_run: bool) -> int:
    if force and not prefixes:
        raise UsageError("--force can lose work, so it takes only runs that you name.")
    chosen = list({run.id: run for run in map(_named, prefixes)}.values() or _aged(days, everywhere))
    doomed = chosen if force else list(filter(may_go, chosen))
    if not dry_run:
        delete(doomed)
    for run in doomed:
        say(run.id)
    warn(f"{'Would delete' if dry_run else 'Deleted'} {counted(len(doomed), 'run')}.")
    return int(bool(prefixes) and doomed != chosen)


def may_go(run: Run) -> bool:
    try:
        why = why_it_must_stay(run)
    except (StorageError, ChangeError) as error:
        why = str(error).removesuffix(".")
    if why:
        warn(f"Kept {run.id}, because {why}. To delete it all the same: depute tasks prune --force {run.id}")
    return not why


def _named(prefix: str) -> Run:
    run, part = find(prefix)
    if part and worktrees_of(run.folder) != {part}:  # A build is known by the id of its one worktree.
        raise UsageError(f"{part} is only a part, and only a whole run can be deleted. Its run is {run.id}.")
    if run.is_live:
        raise UsageError(f"Run {run.id} is under way. Stop it first, with `depute tasks stop`.")
    return run


def _aged(days: float, everywhere: bool) -> Iterator[Run]:
    for run in stored.latest(everywhere=everywhere):
        if run.last_written > time.time() - days * _DAY_SECONDS or run.is_live:
            continue
        try:
            if run.was_interrupted():
                warn(f"Kept {run.id}, which was interrupted. Resume it, or name it to delete it.")
            else:
                yield run
        except StorageError as error:
            warn(f"Kept {run.id}: {error}")
