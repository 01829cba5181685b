"""Keeping the list up with the typing, which never waits for it."""

import asyncio
from collections.abc import Callable, Sequence

from textual.widget import Widget

from depute.runtime.setup import Setup
from depute.tui.composer.completion import Suggestion, commands_for, references_for
from depute.tui.composer.files import list_paths


class Suggester:
    def __init__(
        self,
        owner: Widget,
        setup: Callable[[], Setup],
        commands: Callable[[], dict[str, str]] | None,
        show: Callable[[Sequence[Suggestion]], None],
    ) -> None:
        self.word = ""
        """The one that is being completed."""
        self._owner = owner
        self._setup = setup
        self._commands = commands
        self._show = show
        self._paths: list[str] = []
        self._is_listing = self._wants_listing = self._is_stale = False
        self._idle = asyncio.Event()
        self._idle.set()

    def follow(self, word: str) -> None:
        if word == self.word:
            return
        # Each new reference lists the files again. The last list serves meanwhile.
        if word.startswith("@") and not self.word.startswith("@"):
            self._wants_listing = True
            if not self._is_listing:
                self._is_listing = True
                self._owner.run_worker(self._list)  # type: ignore[arg-type]
        self.word = word
        if word:
            self._look_again()
        else:
            self._show(())

    async def settled(self) -> None:
        await self._idle.wait()

    async def _list(self) -> None:
        """A listing that began before the reference did may lack a new file."""
        while self._wants_listing:
            self._wants_listing = False
            self._paths = await list_paths(self._setup())
            self._look_again()
        self._is_listing = False

    def _look_again(self) -> None:
        self._is_stale = True
        if self._idle.is_set():
            self._idle.clear()
            self._owner.run_worker(self._look)  # type: ignore[arg-type]

    async def _look(self) -> None:
        """One search at a time, for the latest word."""
        try:
            while self._is_stale and (word := self.word):
                self._is_stale = False
                found = await self._find(word)
                if word == self.word:
                    self._show(found)
        finally:
            self._idle.set()

    async def _find(self, word: str) -> list[Suggestion]:
        setup = self._setup()
        if word.startswith("@"):
            return await asyncio.to_thread(
                references_for, word, self._paths, setup if self._commands else None
            )
        return await asyncio.to_thread(commands_for, word, self._commands(), setup) if self._commands else []
