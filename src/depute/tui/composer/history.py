"""Past prompts, and where Up and Down have got to among them."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from depute.tui.composer.drafts import Draft
from depute.tui.composer.history_file import MAX_ENTRIES, append_history, read_history

# One thread keeps the prompts in order, and Python waits for it before it exits.
_DISK = ThreadPoolExecutor(1, "history")
_MAX_CHARACTERS = 32_000_000


class History:
    """Where the file cannot be written, it still serves for this conversation."""

    def __init__(self, path: Path, warn: Callable[[str], None]) -> None:
        self._path = path
        self._warn = warn
        self._has_warned = False
        self._loop = asyncio.get_running_loop()
        self._stored = self._loop.run_in_executor(_DISK, self._read)
        self._added: list[Draft] = []
        self._walk: list[Draft] = []
        """From the draft backwards, with any changes that were made on the way."""
        self._place = 0

    async def newest_first(self) -> list[Draft]:
        """Each only once."""
        drafts = [*await asyncio.shield(self._stored), *self._added]
        return list({(each.shown, *each.pastes.values()): each for each in reversed(drafts)}.values())

    def add(self, draft: Draft) -> None:
        """Also ends a walk. The draft that it began with is kept as the entry before this one."""
        unsent = self._walk[0] if self._place else Draft()
        self._walk, self._place = [], 0
        for each in (unsent, draft):
            if each.shown.strip() and [each] != self._added[-1:]:
                self._added.append(each)
                _DISK.submit(self._write, each)
        while len(self._added) > MAX_ENTRIES or _size(self._added[:-1]) > _MAX_CHARACTERS:
            del self._added[0]

    async def step(self, back: int, current: Draft) -> Draft | None:
        """None at either end."""
        self._walk = self._walk or [current, *await self.newest_first()]
        if not 0 <= self._place + back < len(self._walk):
            return None
        self._walk[self._place] = current
        self._place += back
        return self._walk[self._place]

    def _read(self) -> list[Draft]:
        with suppress(OSError):
            return read_history(self._path)
        return []

    def _write(self, draft: Draft) -> None:
        try:
            append_history(self._path, draft)
        except OSError as error:
            if not (self._has_warned or self._loop.is_closed()):
                self._has_warned = True
                warning = f"History is not saved: {error.strerror}: {self._path.parent}"
                self._loop.call_soon_threadsafe(self._warn, warning)


def _size(drafts: list[Draft]) -> int:
    return sum(len(text) for each in drafts for text in each.pastes.values())
