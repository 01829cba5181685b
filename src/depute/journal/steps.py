"""What a workflow's own code worked out, kept beside the journals so that it is worked out once."""

from hashlib import blake2b
from pathlib import Path
from typing import Any

from msgspec import Struct

from depute.core.errors import StorageError
from depute.core.stored_json import load_json, save_json
from depute.journal.runs import Run

STEP_VERSION = 1


class StoredStep(Struct):
    key: str
    value: Any


def digest(*parts: object, size: int = 16) -> str:
    return blake2b(ascii(parts).encode(), digest_size=size).hexdigest()


def load_step(run: Run, key: str) -> StoredStep | None:
    """Blocks. Raises `StorageError`."""
    try:
        return load_json(_path(run, key), StoredStep, STEP_VERSION)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise StorageError(f"The step {key!r} cannot be read: {error.filename}: {error.strerror}.") from None


def save_step(run: Run, step: StoredStep) -> None:
    """Blocks."""
    (path := _path(run, step.key)).parent.mkdir(mode=0o700, exist_ok=True)
    save_json(path, step, STEP_VERSION)


def _path(run: Run, key: str) -> Path:
    return run.folder / "steps" / f"{digest(key)}.json"
