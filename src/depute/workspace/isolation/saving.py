"""Saving what was done in a copy, and then removing it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from depute.core.errors import GitError
from depute.core.globs import lineage
from depute.workspace.changes import history
from depute.workspace.changes.keeper import Keeper
from depute.workspace.changes.record import Branch, Change, GitChanges, Step
from depute.workspace.changes.snapshots import Snapshot
from depute.workspace.isolation.branches import Brancher
from depute.workspace.isolation.layout import Beginning, Copy, Twin
from depute.workspace.repository import Repository
from depute.workspace.sandbox.folders import remove_tree


class Saved(Struct, frozen=True):
    result: Step | None
    problem: str | None
    """Why the copy must be kept."""


def save(copy: Copy, keeper: Keeper) -> Saved:
    """The record gets the files first, so that they can be applied even if the branch cannot be made."""
    beginning, record = copy.beginning(), keeper.record
    assert beginning
    steps, result = record.steps(), None
    earlier = [each for each in history.results_of(steps, copy.agent) if each.subject == _start_of(beginning)]
    by_tools = (step for step in steps if step.kind in ("tool", "apply") and step.root == str(copy.root))
    written = {
        each.path
        for step in (*by_tools, *history.results_of(steps, copy.agent)[-1:])
        for each in step.changes
    }
    try:
        snapshots = keeper.tracker(copy.root).snapshots
        files = snapshots.take(also=written)
        # A file tool's file counts even in a build folder, which was not in the copy at first.
        changes = snapshots.between(
            replace(beginning.files, left_out=frozenset(beginning.files.too_large)), files
        )
        snapshots.export(changes, record.blobs)
        head = beginning.twins[0].head
        result = Step(
            kind="result",
            agents=(copy.agent,),
            root=beginning.project,
            changes=tuple(changes),
            git=GitChanges(head, head),
            subject=_start_of(beginning),
            is_partial=True,
        )
        record.save(result)
        result = _on_branches(result, copy, beginning, keeper, written, earlier)
        if earlier and replace(earlier[-1], id=result.id, time=result.time) == result:
            record.drop(result)
            result = earlier[-1]
        return Saved(record.save(result), next(_beyond_saving(copy, beginning, files, changes), None))
    except (GitError, OSError) as error:
        return Saved(result, str(error))


def _start_of(beginning: Beginning) -> str:
    return f"{beginning.files.tree} {beginning.time}"


def _on_branches(
    result: Step, copy: Copy, beginning: Beginning, keeper: Keeper, written: set[str], earlier: Sequence[Step]
) -> Step:
    rest, kept, is_partial = list(result.changes), list[Change](), False
    branches, became, tips = list[Branch](), dict[str, str | None](), dict[str, str]()
    for twin in reversed(beginning.twins):
        brancher = Brancher(copy, beginning, twin, keeper.environ)
        own = {each.path.removeprefix(twin.path): each for each in rest if each.path.startswith(twin.path)}
        rest = [each for each in rest if not each.path.startswith(twin.path)]
        ignored = brancher.ignored(own) if own else set()
        inside = {
            path.removeprefix(twin.path)[:-1]: tips.pop(path)
            for path in [*tips]
            if path.startswith(twin.path)
        }
        filtered = brancher.commit_the_rest(own.keys() - ignored, inside)
        built = {name for name in ignored if not own[name].before and own[name].path not in written}
        dropped = built | _left_with_its_base(brancher, twin)
        kept += [each for name, each in own.items() if name not in dropped]
        is_partial |= bool(filtered or ignored - built)
        branches[:0] = brancher.save(became, [each for step in earlier for each in step.branches])
        if brancher.tip and brancher.tip != twin.base:
            tips[twin.path] = brancher.tip
    changes = tuple(sorted(kept, key=lambda each: each.path))
    return replace(result, changes=changes, branches=tuple(branches), is_partial=is_partial)


def _left_with_its_base(brancher: Brancher, twin: Twin) -> set[str]:
    """An agent that checks out another commit loses the user's edits, without meaning to undo them."""
    if not (twin.made and brancher.has_left_its_base()):
        return set()
    return brancher.differing(twin.head, twin.base) - brancher.differing(twin.head, brancher.tip)


def _beyond_saving(
    copy: Copy, beginning: Beginning, files: Snapshot, changes: Sequence[Change]
) -> Iterator[str]:
    for name in files.too_large:
        if (copy.root / name).stat().st_mtime >= beginning.time:
            yield f"{name} is too large to save"
    folders = {each for change in changes for each in lineage(os.path.dirname(change.path))}
    for folder in sorted(folders - {twin.path[:-1] for twin in beginning.twins}):
        if (copy.root / folder / ".git").is_dir():
            yield f"{folder} is a new repository, whose files are saved but whose history is not"


def remove(copy: Copy, keeper: Keeper, project: Path) -> None:
    beginning = copy.beginning()
    for path in [twin.path for twin in beginning.twins] if beginning else [""]:
        with suppress(GitError):
            Repository(project / path, keeper.environ).git("update-ref", "-d", copy.pin)
    # From here on it counts as gone, so a kill cannot make half of it look like the agent's deletions.
    copy.mark_spent()
    keeper.forget(copy.root)
    remove_tree(copy.home)
