"""Making a step's changes: all of them or none, and each file in one stroke."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from depute.core.errors import ChangeError
from depute.workspace.changes.blobs import LINK, PROGRAM, Blobs, version_at
from depute.workspace.changes.record import Change, Record, Step


def carry_out(step: Step, record: Record) -> None:
    """The step is recorded first, with both versions of each file, so a kill loses nothing."""
    record.save(replace(step, is_under_way=True))
    try:
        write(step.changes, Path(step.root), record.blobs, _draft_name(step))
    except ChangeError:
        settle(step, record)
        raise
    record.save(step)


def settle(step: Step, record: Record) -> None:
    """Cuts an interrupted step down to what it did. Making it again then does the rest."""
    root = Path(step.root)
    for folder in {(root / each.path).parent for each in step.changes}:
        with suppress(OSError):
            (folder / _draft_name(step)).unlink()
    if made := tuple(each for each in step.changes if version_at(root / each.path) == each.after):
        record.save(replace(step, changes=made, is_under_way=False, is_partial=made != step.changes))
    else:
        record.drop(step)


def write(changes: Iterable[Change], root: Path, blobs: Blobs, draft_name: str = ".depute-draft") -> None:
    """Raises `ChangeError`, once it has taken back what it had done."""
    made: list[Change] = []
    # Deletions come first, since a file may have to make way for a folder, or a folder for a file.
    for change in sorted(changes, key=lambda each: each.after is not None):
        try:
            _make(change, root, blobs, draft_name)
        except OSError as error:
            stuck = [
                each.path for each in reversed(made) if not _try(each.reversed(), root, blobs, draft_name)
            ]
            outcome = f"These could not be put back: {', '.join(stuck)}." if stuck else "Nothing was changed."
            outcome += " Make its folder writable." if isinstance(error, PermissionError) else ""
            raise ChangeError(
                f"{change.path} cannot be written: {error.strerror or error}. {outcome}"
            ) from None
        made.append(change)


def _try(change: Change, root: Path, blobs: Blobs, draft_name: str) -> bool:
    with suppress(OSError):
        _make(change, root, blobs, draft_name)
        return True
    return False


def _make(change: Change, root: Path, blobs: Blobs, draft_name: str) -> None:
    path = root / change.path
    if not change.after:
        _check_unchanged(path, change)
        path.unlink()
        _remove_empty_folders(path.parent, root)
        return
    draft = path.with_name(draft_name)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        permissions = 0o777 if change.after.mode == PROGRAM else 0o666
        blobs.copy_to(change.after, draft, permissions & 0o700 if change.private else permissions)
        _check_unchanged(path, change)
        if change.before and LINK not in (change.before.mode, change.after.mode):
            _take_after(draft, path.stat(), is_program=change.after.mode == PROGRAM)
        elif not path.is_symlink():
            for folder, _, _ in os.walk(path, topdown=False):
                os.rmdir(folder)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _check_unchanged(path: Path, change: Change) -> None:
    if version_at(path) != change.before:
        raise OSError("something else changed it just now")


def _take_after(draft: Path, old: os.stat_result, *, is_program: bool) -> None:
    mode = stat.S_IMODE(old.st_mode)
    if is_program != bool(mode & stat.S_IXUSR):
        mode = mode | (mode & 0o444) >> 2 if is_program else mode & ~0o111
    with suppress(PermissionError):
        os.chown(draft, old.st_uid, old.st_gid)
    draft.chmod(mode)


def _remove_empty_folders(folder: Path, root: Path) -> None:
    with suppress(OSError):
        while root in folder.parents and folder != Path.cwd():
            folder.rmdir()
            folder = folder.parent


def _draft_name(step: Step) -> str:
    return f".depute-{step.id}"
