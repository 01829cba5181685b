"""A project's past prompts on disk: JSON Lines, each with its format version. Everything here blocks."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from depute.core.places import Places
from depute.core.replacing import replace_file
from depute.core.text import well_formed
from depute.tui.composer.drafts import Draft
from depute.workspace.locking import exclusively

MAX_ENTRIES = 1000
MAX_ENTRY_BYTES = 100_000
MAX_FILE_BYTES = 2_000_000


class _Line(msgspec.Struct, omit_defaults=True):
    version: Literal[1]
    text: str
    pastes: dict[str, str] = {}


def history_file(places: Places) -> Path:
    return places.state / "history" / f"{hashlib.sha256(os.fsencode(places.root)).hexdigest()[:16]}.jsonl"


def read_history(path: Path) -> list[Draft]:
    """From the oldest. A line that is torn, or of a later format, is passed over."""
    drafts = []
    for data in _last_lines(path, MAX_FILE_BYTES)[-MAX_ENTRIES:] if path.is_file() else ():
        with suppress(ValueError):
            line = msgspec.json.decode(data, type=_Line)
            draft = Draft(line.text, line.pastes)
            drafts.append(draft if draft.is_safe_to_show else Draft.of(draft.text))
    return drafts


def append_history(path: Path, draft: Draft) -> None:
    """One that is too large is left out. Raises `OSError`."""
    pastes = {marker: well_formed(text) for marker, text in draft.pastes.items()}
    line = msgspec.json.encode(_Line(1, well_formed(draft.shown), pastes)) + b"\n"
    if len(line) > MAX_ENTRY_BYTES:
        return
    path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with exclusively(path.with_suffix(".lock")):
        with open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            size = file.tell()
            is_torn = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
            file.write(b"\n" * is_torn + line)
        if size + len(line) > MAX_FILE_BYTES:
            replace_file(path, b"".join(_last_lines(path, MAX_FILE_BYTES // 2)), 0o600)


def _last_lines(path: Path, most_bytes: int) -> list[bytes]:
    with path.open("rb") as file:
        if (excess := os.fstat(file.fileno()).st_size - most_bytes) > 0:
            file.seek(excess - 1)
            file.readline()
        return file.readlines()
