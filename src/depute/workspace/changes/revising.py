"""Applying an isolated agent's work to a tree, and undoing steps. Call these while the keeper is held."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from depute.core.errors import ChangeError, ConflictError, GitError
from depute.core.revision import Revision
from depute.core.text import well_formed
from depute.workspace import storing
from depute.workspace.changes import history, losses
from depute.workspace.changes.blobs import version_at
from depute.workspace.changes.keeper import Keeper
from depute.workspace.changes.merging import Merge, OnConflict
from depute.workspace.changes.record import Change, Stash, Step
from depute.workspace.repository import Repository


def plan_applying(
    keeper: Keeper, results: Sequence[Step], root: Path, on_conflict: OnConflict
) -> tuple[list[Change], Merge]:
    """What to do to the disk, and the merge with its conflicts."""
    merge = _merge_onto(keeper, root, results[-1], on_conflict)
    skipped = giving_way(results, root)
    for batch in history.rounds(results):
        merge.add([each for each in batch if each.path not in skipped])
    changes = merge.finish()
    marked = (path for result in results for path in result.unresolved if on_conflict != "overwrite")
    merge.conflicts |= dict.fromkeys(marked, "the agent left conflict markers in it")
    return changes, merge


def giving_way(results: Sequence[Step], root: Path) -> set[str]:
    made = (each for result in results for each in result.changes if each.path in result.optional)
    return {
        each.path
        for each in made
        if os.path.lexists(root / each.path) and version_at(root / each.path) != each.after
    }


def apply(
    keeper: Keeper,
    results: Sequence[Step],
    root: Path,
    *,
    by: str | None = None,
    may_change: Callable[[str], bool] = bool,
    force: bool = False,
    dry_run: bool = False,
) -> Revision:
    """`by` is the agent that asks. Raises `ChangeError`."""
    with _alone_in(keeper, [str(root)]):
        changes, merge = plan_applying(keeper, results, root, "overwrite" if force else "stop")
        _check(merge.conflicts)
        if strays := [each.path for each in changes if not may_change(each.path)]:
            raise ChangeError(
                well_formed(f"That would change {', '.join(strays)} too, so the user must apply it.")
            )
        step = Step(
            kind="apply",
            agents=(by,) if by else (),
            round=keeper.round,
            root=str(root),
            changes=tuple(changes),
            git=keeper.head_of(root),
            of=tuple(each.id for each in results),
            forced=tuple(sorted(merge.forced)),
        )
        if not dry_run:
            keeper.carry_out(step)
    lost = sorted(losses.overwritten(root, [step], keeper.record.blobs, keeper.environ, is_made=not dry_run))
    revision = _revision([step], is_made=bool(changes) and not dry_run)
    notes = (
        f"{path} is left as you have it, since git ignores it." for path in sorted(giving_way(results, root))
    )
    return replace(revision, overwritten=tuple(map(well_formed, lost)), notes=tuple(map(well_formed, notes)))


def undo(keeper: Keeper, targets: Sequence[Step], *, force: bool = False, dry_run: bool = False) -> Revision:
    """`targets` are cut down to the changes to revert. Raises `ChangeError`."""
    by_root, steps, conflicts = history.by_root(targets), list[Step](), dict[str, str]()
    undo_id = os.urandom(6).hex()
    with _alone_in(keeper, by_root):
        for place, (root, past) in enumerate(by_root.items()):
            merge = _merge_onto(keeper, Path(root), past[-1], "overwrite" if force else "stop")
            for batch in reversed(history.rounds(past)):
                merge.add([each.reversed() for each in batch])
            step = Step(
                id=f"{undo_id}-{place}" if place else undo_id,
                kind="undo",
                root=root,
                changes=tuple(merge.finish()),
                git=keeper.head_of(Path(root)),
                of=tuple(each.id for each in past),
                is_doubtful=any(each.is_doubtful for each in past),
                forced=tuple(sorted(merge.forced)),
            )
            steps.append(step)
            conflicts |= {
                os.path.join(root, path) if place else path: why for path, why in merge.conflicts.items()
            }
        _check(conflicts)
        restored = [
            each for step in steps for each in _undo_in_one_tree(keeper, step, by_root[step.root], dry_run)
        ]
    is_made = bool(restored or any(step.changes for step in steps)) and not dry_run
    return replace(_revision(steps, is_made=is_made), in_git=tuple(map(well_formed, restored)))


@contextmanager
def _alone_in(keeper: Keeper, roots: Iterable[str]) -> Iterator[None]:
    with storing.in_this_process, ExitStack() as stack:
        for root in sorted(roots):
            stack.enter_context(keeper.tracker(Path(root)).between_snapshots())
        yield


def _undo_in_one_tree(keeper: Keeper, step: Step, past: Sequence[Step], dry_run: bool) -> list[str]:
    """Says what it restores in git."""
    staging = keeper.tracker(Path(step.root)).staging
    assert staging
    staged, stashes = list[Change](), list[Stash]()
    with suppress(GitError):  # The files matter more.
        staged, stashes = staging.restorable([each.git for each in past])
    if not dry_run and (step.changes or staged or stashes):
        keeper.carry_out(replace(step, git=replace(step.git, staged=tuple(staged))))
        try:
            staging.restore(staged, stashes, keeper.record.packs)
        except GitError as error:
            raise ChangeError(f"The files are restored, but not git's index or stash: {error}.") from None
    return [*(f"{each.path} (staged)" for each in staged), *map(str, stashes)]


def _merge_onto(keeper: Keeper, root: Path, since: Step, on_conflict: OnConflict) -> Merge:
    if not root.is_dir():
        raise ChangeError(f"The run worked in {root}, which is gone. Move it back there first.")

    def renamed() -> Mapping[str, str]:
        with suppress(GitError):
            if since.git.head_before:
                return Repository(root, keeper.environ).renames_since(since.git.head_before)
        return {}

    return Merge(root, keeper.record.blobs, keeper.environ, on_conflict, renamed)


def _check(conflicts: Mapping[str, str]) -> None:
    if conflicts:
        lines = "".join(f"\n  {path}: {why}" for path, why in sorted(conflicts.items()))
        message = well_formed(f"Nothing was changed, because of a conflict in:{lines}")
        raise ConflictError(message, map(well_formed, sorted(conflicts)))


def _revision(steps: Sequence[Step], *, is_made: bool) -> Revision:
    files = {
        well_formed(each.path if step is steps[0] else os.path.join(step.root, each.path)): each.kind
        for step in steps
        for each in step.changes
    }
    return Revision(id=steps[0].id if is_made else None, root=well_formed(steps[0].root), files=files)
