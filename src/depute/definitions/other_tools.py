"""Other tools' agents, which are read again when any file that they depend on has changed."""

import os
from collections.abc import Sequence
from pathlib import Path

from depute.core.settings import DEFAULT_LIMITS, Limits
from depute.definitions.definition import Definition
from depute.definitions.files import Stamp, stamp_of
from depute.definitions.sources import Source, Spot


class OtherTools:
    def __init__(self, spots: Sequence[Spot], limits: Limits = DEFAULT_LIMITS) -> None:
        self._limits = limits
        self._spots = spots
        self._sources: list[Source] = []
        self._stamps: dict[Path, Stamp | None] = {}
        self._definitions: list[Definition] = []

    def sources(self) -> list[Source]:
        return [each for spot in self._spots if os.path.lexists(spot.path) for each in spot.sources()]

    def load(self) -> list[Definition]:
        sources = self.sources()
        if not any(each.kind == "agents" or each.format == "opencode" for each in sources):
            return []
        is_fresh = all(stamp and stamp == stamp_of(path) for path, stamp in self._stamps.items())
        if sources != self._sources or not is_fresh:
            from depute.definitions.foreign.loading import load_sources
            from depute.definitions.foreign.reader import Reader

            self._definitions = load_sources(sources, sources, reader := Reader(self._limits))
            self._sources, self._stamps = sources, reader.stamps
        return self._definitions
