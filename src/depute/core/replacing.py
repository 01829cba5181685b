"""Replacing a file in one step, so that a crash or a full disk leaves the old one whole."""

import os
from pathlib import Path


def replace_file(path: Path, data: bytes, mode: int = 0o666, *, durable: bool = True) -> None:
    """`durable` makes it outlast a power cut too."""
    # The draft is always a new file, since a repository may have put a link under its name.
    draft = path.with_name(f".{path.name}.new")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.unlink(missing_ok=True)
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        try:
            file.write(data)
            file.flush()
            if durable:
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
