"""Clearing away the throwaway folders of a depute that was killed. A scratch layer can hold a whole build."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from depute.workspace.sandbox.folders import PREFIX, remove_tree

_LOCK = "depute-throwaway.lock"


def hold(folder: Path) -> BinaryIO:
    """Marks `folder` as throwaway, and as in use until the returned file is closed or the process ends."""
    draft = folder / f"{_LOCK}.new"
    lock = draft.open("xb")
    fcntl.flock(lock, fcntl.LOCK_EX)
    # It takes its name only once it is locked, so it never looks abandoned.
    draft.rename(folder / _LOCK)
    return lock


def remove_abandoned(parent: Path) -> None:
    """Touches only this user's folders that `hold` marked, and that nothing holds now."""
    for folder in parent.glob(f"{PREFIX}*"):
        with suppress(OSError):
            if folder.lstat().st_uid == os.geteuid() and not folder.is_symlink():
                with (folder / _LOCK).open("r+b") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    remove_tree(folder)
