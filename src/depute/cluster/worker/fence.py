"""One try at a part writes only in a folder of its own, and the next try takes that folder away.

So a worker that was only slow finds its paths gone, and can neither append nor publish. No lock is
needed, which a frozen worker would keep. All of it blocks, and raises `OSError` or `SupersededError`.
"""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from msgspec import Struct

from depute.core.errors import StorageError

_NEW, _OLD = ".new", ".old"


class SupersededError(StorageError):
    def __init__(self) -> None:
        super().__init__("Its folder is gone. Another try has taken over, or the store has dropped off.")


class Attempt(Struct, frozen=True):
    folder: Path

    @classmethod
    def take(cls, part: Path, sitting: int, number: int, prepare: Callable[[Path], None]) -> Self:
        """It begins as a copy of the latest earlier try, which `prepare` may change."""
        rank = f"{sitting:06}-{number:09}"
        (draft := part / f"{rank}{_NEW}").mkdir(parents=True)
        try:
            if earlier := _fence_off(part, rank):
                shutil.copytree(earlier, draft, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
            prepare(draft)
            draft.rename(part / rank)
        except Exception:
            # It stays, empty, since its name still keeps earlier tries out.
            shutil.rmtree(draft, ignore_errors=True)
            with suppress(OSError):
                draft.mkdir()
            raise
        # A later try either saw this one whole, or is seen here.
        for name in _earlier(part, rank):
            shutil.rmtree(part / name, ignore_errors=True)
        return cls(part / rank)

    def publish(self, content: bytes | Path, target: Path) -> None:
        """Gives `target` these bytes, or makes it another name of this file of the folder."""
        draft = self.folder / f".{os.urandom(6).hex()}"
        try:
            if isinstance(content, Path):
                os.link(content, draft)
            else:
                with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                    file.write(content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def check_is_current(self) -> None:
        if not self.folder.is_dir():
            raise SupersededError

    def discard(self) -> None:
        """Only once the part is settled, which is what then keeps other tries out."""
        shutil.rmtree(self.folder, ignore_errors=True)
        with suppress(OSError):
            self.folder.parent.rmdir()


def _earlier(part: Path, rank: str) -> list[str]:
    names = sorted(name for name in os.listdir(part) if not name.startswith((rank, ".")))
    if names and names[-1] > rank:
        raise SupersededError
    return names


def _fence_off(part: Path, rank: str) -> Path | None:
    while whole := [name for name in _earlier(part, rank) if not name.endswith(_NEW)]:
        if (latest := part / whole[-1]).suffix == _OLD:
            return latest
        with suppress(FileNotFoundError):  # Another try was quicker.
            return latest.rename(latest.with_suffix(_OLD))
    return None
