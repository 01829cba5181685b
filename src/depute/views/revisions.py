"""The words for what applying or undoing did, or would do."""

import os
from collections.abc import Iterator
from pathlib import Path

from depute.core.revision import Revision
from depute.core.text import counted

PATCH_COLOURS = {"+": "green", "-": "red", "@": "cyan", "#": "yellow"}
"""By a line's first character."""
MAKE_WAY = "Move what is in the way, and try again."
"""For a conflict that force does not overcome."""
NO_CHANGE = "It changed no file."


def changes_in(revision: Revision) -> Iterator[str]:
    yield from (f"{outcome:9}{_shown(path, revision)}" for path, outcome in revision.files.items())
    yield from (f"restored {each}" for each in revision.in_git)


def warnings_on(revision: Revision) -> Iterator[str]:
    for words, paths in (
        ("This overwrites uncommitted work in {}.", revision.overwritten),
        ("Left unless named, as they may not be its work: {}", revision.in_doubt),
    ):
        if paths:
            yield words.format(", ".join(_shown(path, revision) for path in paths))
    yield from revision.notes


def upshot(revision: Revision, verb: str, *, dry_run: bool = False) -> str | None:
    """None where the warnings say all."""
    files = counted(len(revision.files), "file")
    if revision.id or dry_run:
        return f"Changed {files}." if revision.id else f"Would change {files}."
    return None if revision.in_doubt else f"There is nothing to {verb}."


def _shown(path: str, revision: Revision) -> str:
    """As the next command would take it."""
    whole = os.path.join(revision.root, path)
    shown = os.path.relpath(whole) if Path.cwd().is_relative_to(revision.root) else whole
    return shown.replace("\n", "\\n")
