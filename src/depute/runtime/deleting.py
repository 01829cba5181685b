"""Deleting a run's records, but not work that only they hold."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from depute.core.errors import ChangeError, GitError, StorageError
from depute.core.text import first_few
from depute.journal.runs import ClusterRun, Run, Runs
from depute.runtime.footprint import overwritten
from depute.runtime.places import find_places
from depute.runtime.revisions import mended
from depute.workspace.changes import history
from depute.workspace.changes.blobs import version_at
from depute.workspace.changes.keeper import Keeper
from depute.workspace.changes.record import Branch, Record, Step
from depute.workspace.changes.results import Results
from depute.workspace.changes.revising import plan_applying
from depute.workspace.changes.snapshots import store_for
from depute.workspace.changes.store import Store
from depute.workspace.changes.tracker import unsettled
from depute.workspace.isolation import saving
from depute.workspace.isolation.layout import Copy
from depute.workspace.repository import Repository
from depute.workspace.sandbox.folders import remove_tree


def why_it_must_stay(run: Run) -> str | None:
    """For a run that is not live. Raises `StorageError` or `ChangeError`."""
    if isinstance(run, ClusterRun) and (cut_off := run.cut_off_writers()):
        return (
            f"the work of {first_few(cut_off, 3)} was cut off, and is not saved yet (depute resume {run.id})"
        )
    if not (Record(run.folder).folder.exists() or any(Copy.all_in(run.folder))):
        return None
    with mended(run) as (keeper, problems):
        unsaved = (f"the work of {agent} is not all saved: {why}" for agent, why in problems.items())
        return next(unsaved, None) or next(_only_in_the_record(keeper), None)


def _only_in_the_record(keeper: Keeper) -> Iterator[str]:
    steps = keeper.record.steps()
    results = Results(steps)
    for agent in results.agents():
        if not all(_is_elsewhere(each, keeper) for each in results.waiting(agent)):
            yield f"the work of {agent} is neither applied nor all on a branch (depute tasks apply {agent})"
    # Apart, or one agent's wiping out another's work would come to nothing.
    parts = defaultdict[object, list[Step]](list)
    for step in history.in_force(steps):
        for path in _lost_by_force(step, keeper):
            yield f"only it has {path} as it was before --force (depute tasks undo {step.id})"
        if (
            step.kind != "result"
            and not keeper.is_a_copy(step.root)
            and (step.kind != "undo" or step.is_doubtful)
        ):
            parts[(step.agents, step.round) if step.agents else step.id].append(step)
    places = find_places()
    if lost := sorted(
        {name for some in parts.values() for name in overwritten(some, keeper, places, and_gone=False)}
    ):
        yield f"only it has the uncommitted edits that were overwritten in {first_few(lost, 3)}"


def _lost_by_force(step: Step, keeper: Keeper) -> list[str]:
    root, committed = Path(step.root), dict[str, str]()
    with suppress(GitError):
        if step.forced and step.git.head_before:
            committed = Repository(root, keeper.environ).blobs_in(step.git.head_before, step.forced)
    was = {each.path: each.before for each in step.changes if each.before and each.path in step.forced}
    return [
        path
        for path, old in was.items()
        if old.blob != committed.get(path) and old != version_at(root / path)
    ]


def _is_elsewhere(result: Step, keeper: Keeper) -> bool:
    def is_kept(branch: Branch) -> bool:
        repository = Repository(Path(result.root, branch.repository), keeper.environ)
        return bool(repository.refs("--count=1", f"--contains={branch.commit}"))

    with suppress(GitError):
        if result.branches and not result.is_partial and all(map(is_kept, result.branches)):
            return True
    with suppress(GitError, ChangeError, OSError):  # As after a squash.
        changes, merge = plan_applying(keeper, [result], Path(result.root), "stop")
        return not (changes or merge.conflicts)
    return False


def delete(runs: Sequence[Run], *, keeps_snapshots: bool = False) -> None:
    """Their branches stay."""
    places, roots = find_places(), set[str]()
    for run in runs:
        run.hold()
        try:
            manifest, keeper = None, Keeper(run.folder, places, os.environ)
            with suppress(StorageError):  # `--force` is how a damaged run is deleted.
                manifest = run.manifest()
            roots.update([manifest.root, *manifest.options.get("add_dirs", ())] if manifest else ())
            for copy in list(Copy.all_in(run.folder)):
                saving.remove(copy, keeper, Path(manifest.root if manifest else places.root))
            run.delete()
        finally:
            run.release()
    if not keeps_snapshots:
        _drop_snapshots(map(Path, roots), places.state)


def _drop_snapshots(roots: Iterator[Path], state: Path) -> None:
    """They only save time, except to a command or a copy that is under way. The next run makes them anew."""
    for root in roots:
        if (folder := store_for(root, state)).exists():
            with Store(folder, state, os.environ).locked():
                if not any(_needs_snapshots(run, root) for run in Runs(state).latest(None)):
                    (folder / "HEAD").unlink(missing_ok=True)
                    # A kill must not leave the index without its objects.
                    (folder / "index").unlink(missing_ok=True)
                    remove_tree(folder)
                    folder.with_suffix(".known").unlink(missing_ok=True)


def _needs_snapshots(run: Run, root: Path) -> bool:
    if any(each.root == str(root) for each in unsettled(Record(run.folder))):
        return True
    return run.is_live or (any(Copy.all_in(run.folder)) and run.is_of(root))
