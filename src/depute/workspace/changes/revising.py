"""Applying an isolated agent's work to a tree, and undoing steps. Call these while the keeper is held."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec.structs import replace

from depute.core.errors import ChangeError, ConflictError, GitError
from depute.core.revision import Revision
from depute.core.text import well_formed
from depute.workspace import storing
from depute.workspace.changes import history, writing
from depute.workspace.changes.keeper import Keeper
from depute.workspace.changes.merging import Merge, OnConflict
from depute.workspace.changes.record import Change, GitChanges, Stash, Step
from depute.workspace.repository import Repository


def plan_applying(
    keeper: Keeper, agent: str, root: Path, on_conflict: OnConflict
) -> tuple[list[Change], Merge]:
    steps = keeper.record.steps()
    merge = _merge_onto(keeper, root, history.results_of(steps, agent)[-1], on_conflict)
    merge.add(history.to_apply(steps, agent))
    return merge.finish(), merge


def apply(
    keeper: Keeper,
    agent: str,
    root: Path,
    *,
    by: str | None = None,
    force: bool = False,
    dry_run: bool = False,
) -> Revision:
    """`by` is the agent that asks. Raises `ChangeError`."""
    result, tracker = history.results_of(keeper.record.steps(), agent)[-1], keeper.tracker(root)
    with storing.changing(root / root.name), tracker.apart():
        changes, merge = plan_applying(keeper, agent, root, "overwrite" if force else "stop")
        _check(merge.conflicts)
        head = tracker.staging.head() if tracker.staging else None
        step = Step(
            kind="apply",
            agents=(by,) if by else (),
            root=str(root),
            changes=tuple(changes),
            git=GitChanges(head, head),
            of=(result.id,),
        )
        if not dry_run:
            writing.carry_out(step, keeper.record)
    return Revision(id=step.id if changes and not dry_run else None, files=_named([step]))


def undo(keeper: Keeper, targets: Sequence[Step], *, force: bool = False, dry_run: bool = False) -> Revision:
    """`targets` are cut down to the changes to revert. Raises `ChangeError`."""
    by_root, steps, conflicts = history.by_root(targets), list[Step](), dict[str, str]()
    undo_id = os.urandom(6).hex()
    with ExitStack() as stack:
        stack.enter_context(storing.changing(Path(min(by_root), "any")))
        for place, (root, past) in enumerate(by_root.items()):
            merge = _merge_onto(keeper, Path(root), past[-1], "overwrite" if force else "stop")
            for batch in reversed(history.rounds(past)):
                merge.add([each.reversed() for each in batch])
            ids, step_id = tuple(each.id for each in past), f"{undo_id}-{place}" if place else undo_id
            steps.append(Step(id=step_id, kind="undo", root=root, changes=tuple(merge.finish()), of=ids))
            conflicts |= {
                os.path.join(root, path) if place else path: why for path, why in merge.conflicts.items()
            }
        _check(conflicts)
        restored: list[str] = []
        for step in steps:
            restored += _undo_in_one_tree(keeper, step, by_root[step.root], dry_run=dry_run)
    files = _named(steps)
    return Revision(
        id=undo_id if (files or restored) and not dry_run else None, files=files, in_git=tuple(restored)
    )


def _undo_in_one_tree(keeper: Keeper, step: Step, past: Sequence[Step], *, dry_run: bool) -> list[str]:
    """Says what it restores in git."""
    staging = keeper.tracker(Path(step.root)).staging
    assert staging
    staged, stashes = list[Change](), list[Stash]()
    with suppress(GitError):  # The files matter more.
        staged, stashes = staging.restorable([each.git for each in past])
    if not dry_run and (step.changes or staged or stashes):
        head = staging.head()
        writing.carry_out(replace(step, git=GitChanges(head, head, tuple(staged))), keeper.record)
        try:
            staging.restore(staged, stashes)
        except GitError as error:
            raise ChangeError(
                f"The files are restored, but not git's index or stash: {error}. Try again."
            ) from None
    return [well_formed(each) for each in (*(f"{each.path} (staged)" for each in staged), *map(str, stashes))]


def only(steps: Sequence[Step], paths: Collection[Path]) -> list[Step]:
    """Cut down to what lies at or under `paths`."""

    def within(step: Step, changes: Sequence[Change]) -> tuple[Change, ...]:
        return tuple(each for each in changes if any(map(Path(step.root, each.path).is_relative_to, paths)))

    return [
        replace(step, changes=within(step, step.changes), git=replace(git, staged=within(step, git.staged)))
        for step in steps
        for git in [replace(step.git, dropped=())]
    ]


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


def _named(steps: Sequence[Step]) -> dict[str, str]:
    """What becomes of each file, by its path from the first step's root."""
    return {
        well_formed(each.path if step is steps[0] else os.path.join(step.root, each.path)): each.kind
        for step in steps
        for each in step.changes
    }
