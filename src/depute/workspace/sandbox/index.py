"""Keeps git working while a tracked file is hidden.

git would take the file for changed or deleted: it would fail, print the old content as a diff, or
commit the deletion. Marked skip-worktree, the file is not looked at.
"""

import re
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from depute.core.errors import ToolError
from depute.core.links import real_path
from depute.workspace.git import Git
from depute.workspace.sandbox.folders import AgentFolders, remove_tree
from depute.workspace.sandbox.ledger import Ledger
from depute.workspace.sandbox.policy import StandInIndex
from depute.workspace.sandbox.surroundings import Surroundings

PATIENCE_SECONDS = 5
STILL_MARKED = (
    "git overlooks changes to it, since depute could not clear its skip-worktree mark. "
    "Run `git update-index --no-skip-worktree` on it"
)

_UNLOCKING = re.compile(r"\s*rm( -f)? [\w./-]*index\.lock\s*")


def tracked_among(hidden: Sequence[Path], around: Surroundings) -> list[str]:
    inside = [str(path.relative_to(around.root)) for path in hidden if around.root in path.parents]
    return list(around.git.skip_worktree(inside) or ()) if inside and around.git_dirs else []


@contextmanager
def marked_copy(names: Sequence[str], around: Surroundings, folders: AgentFolders) -> Iterator[StandInIndex]:
    """For a command that cannot commit."""
    real, folder = real_path(around.git_dirs[0] / "index"), folders.new_folder()
    try:
        copy = Path(shutil.copy2(real, folder / "index"))
        around.git.set_skip_worktree(names, skip=True, index=copy)
        yield StandInIndex(real, copy)
    finally:
        remove_tree(folder)


class Marks:
    """Those in the real index, for a command that may commit. Every method blocks."""

    def __init__(self, git: Git, git_dir: Path, state: Path) -> None:
        self._git = git
        self._index = real_path(git_dir / "index")
        self._lock = self._index.with_suffix(".lock")
        self._ledger = Ledger(state / "marks", self._index)
        self.stuck: list[str] = []
        """The files whose marks could not be cleared."""

    @contextmanager
    def on(self, names: Sequence[str], command: str) -> Iterator[None]:
        try:
            needs_none = _UNLOCKING.fullmatch(command)
            if not (needs_none or self._retried(lambda: self._set(names))) and self._lock.exists():
                raise ToolError(
                    f"The command was not run: {self._lock} exists, so git cannot be told to pass over "
                    "the files that a Read rule hides, and a commit could delete them. Try again, or if "
                    "no git is running, remove that file with a command that does nothing else."
                )
            yield
        finally:
            self.clear()

    def clear(self, patience: float = PATIENCE_SECONDS) -> None:
        """Unless another command still relies on them."""
        if self._ledger.exists() and self._retried(lambda: self._ledger.leave(self._unset), patience):
            self.stuck = []

    def _set(self, names: Sequence[str]) -> bool:
        with self._ledger.joining():
            # A mark that is there already is another command's, or the user's own, which must stay.
            unmarked = self._having(names, mark=False)
            self._ledger.add(unmarked or ())
            return self._change(unmarked, skip=True)

    def _unset(self, names: list[str]) -> bool:
        marked = self._having(names, mark=True)
        self.stuck = names if marked is None else marked
        return self._change(marked, skip=False)

    def _having(self, names: Sequence[str], *, mark: bool) -> list[str] | None:
        """git would refuse a whole list for one file that has left the index."""
        marks = self._git.skip_worktree(names) if names else {}
        return None if marks is None else [name for name in names if marks.get(name) is mark]

    def _change(self, names: list[str] | None, *, skip: bool) -> bool:
        if not names:
            return names is not None
        return self._git.set_skip_worktree(names, skip=skip, index=self._index)

    def _retried(self, attempt: Callable[[], bool], patience: float = PATIENCE_SECONDS) -> bool:
        deadline = time.monotonic() + patience
        for _ in range(5):
            if attempt():
                return True
            while self._lock.exists() and time.monotonic() < deadline:
                time.sleep(0.02)
        return False
