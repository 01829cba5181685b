"""Whether snapshots can be taken of a folder, so that what commands do there can be undone."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from depute.workspace.changes.coverage import CACHE_FOLDERS
from depute.workspace.git_folders import git_dirs
from depute.workspace.git_program import GitProgram

# A folder that is no repository may be anything, such as all of a person's downloads.
MAX_LOOSE_FILES = 20_000
MAX_LOOSE_BYTES = 1024**3


def why_no_snapshots(tree: Path, home: Path, environ: Mapping[str, str]) -> str | None:
    if not GitProgram(tree, environ).path:
        return "git is not installed"
    if home.is_relative_to(tree):
        return "it takes in the home folder"
    if not (git_dirs(tree) or _is_modest(tree)):
        return f"it is no git repository, and has over {MAX_LOOSE_FILES:,} files or 1 GB"
    return None


def _is_modest(tree: Path) -> bool:
    count = size = 0
    for folder, folders, files in os.walk(tree):
        folders[:] = set(folders) - CACHE_FOLDERS - {".git"}
        count += len(folders) + len(files)
        for name in files if count <= MAX_LOOSE_FILES else ():
            with suppress(OSError):
                size += os.lstat(f"{folder}/{name}").st_size
        if count > MAX_LOOSE_FILES or size > MAX_LOOSE_BYTES:
            return False
    return True
