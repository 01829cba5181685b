"""Keeps git working while a tracked file is hidden.

git would take the file for changed or deleted: it would fail, print the old content as a diff, or
commit the deletion. Marked skip-worktree, the file is not looked at.
"""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from depute.workspace.sandbox.folders import AgentFolders, remove_tree
from depute.workspace.sandbox.policy import StandInIndex
from depute.workspace.sandbox.surroundings import Surroundings


@contextmanager
def overlooking(
    hidden: Sequence[Path], around: Surroundings, folders: AgentFolders, *, in_place: bool
) -> Iterator[StandInIndex | None]:
    """Marks the files in a copy of the index, or for a command that may commit, in the real one."""
    inside = [str(path.relative_to(around.root)) for path in hidden if around.root in path.parents]
    tracked = around.git.tracked(inside) if inside and around.git_dirs else None
    if not tracked:
        yield None
        return
    real = around.git_dirs[0] / "index"
    if in_place:
        around.git.set_skip_worktree(tracked, skip=True, index=real)
        try:
            yield None
        finally:
            # git would refuse the whole list if the command had taken one file out of the index.
            remaining = around.git.tracked(tracked, skipped=True) or ()
            around.git.set_skip_worktree(remaining, skip=False, index=real)
        return
    folder = folders.new_folder()
    try:
        copy = Path(shutil.copy2(real, folder / "index"))
        around.git.set_skip_worktree(tracked, skip=True, index=copy)
        yield StandInIndex(real, copy)
    finally:
        remove_tree(folder)
