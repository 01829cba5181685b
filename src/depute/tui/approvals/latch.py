"""Telling an answer from a key that was on its way before the question could be read."""

from time import monotonic

# Keyboards begin to repeat a held key after up to 0.66 s, and then do so many times a second.
_READING_SECONDS = 0.75
_REPEAT_SECONDS = 0.25


class Latch:
    def __init__(self) -> None:
        self._opens = 0.0

    @property
    def is_open(self) -> bool:
        return monotonic() >= self._opens

    def close(self, *, briefly: bool = False) -> None:
        self._opens = max(self._opens, monotonic() + (_REPEAT_SECONDS if briefly else _READING_SECONDS))

    def admits(self) -> bool:
        """Every press keeps it closed a little longer, so a held key never gets through."""
        was_open = self.is_open
        self.close(briefly=True)
        return was_open

    def holds_back(self) -> bool:
        """As `admits`, but once it has opened, it stays open."""
        return not (self.is_open or self.admits())
