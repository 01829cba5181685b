"""The stores of clusters that this machine has used, so that their runs are found beside its own."""

import os
import threading
from concurrent.futures import Future
from pathlib import Path

from depute.core.errors import UsageError

MARKER = "depute-store.json"
VARIABLE = "DEPUTE_STORE"

_PATIENCE_SECONDS = 3


def reach(folder: Path) -> Path:
    """Its real path. Raises `UsageError`, even where a share that is gone would block for ever."""
    answer: Future[Path] = Future()

    def look() -> None:
        try:
            real = folder.expanduser().resolve(strict=True)
            os.listdir(real)
            answer.set_result(real)
        except (OSError, RuntimeError, ValueError) as error:
            answer.set_exception(UsageError(getattr(error, "strerror", None) or str(error)))

    threading.Thread(target=look, daemon=True).start()
    try:
        return answer.result(_PATIENCE_SECONDS)
    except (UsageError, TimeoutError) as error:
        why = str(error) or f"no answer in {_PATIENCE_SECONDS} s"
        raise UsageError(f"The store {folder} cannot be reached: {why}.") from None


def remember(folder: Path, store_id: str, state: Path) -> None:
    """Raises `OSError`."""
    (state / "stores").mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder not in remembered(state):
        (draft := state / f".store-{os.urandom(6).hex()}").symlink_to(folder)
        draft.replace(state / "stores" / store_id)


def known(state: Path) -> list[Path]:
    named = os.environ.get(VARIABLE)
    return list(dict.fromkeys([*remembered(state), *([Path(named)] if named else ())]))


def remembered(state: Path) -> list[Path]:
    return list(dict.fromkeys(each.readlink() for each in state.glob("stores/*") if each.is_symlink()))
