"""What agents can refer to in their project: settings, skills, servers and other agents.

Each is read only when a check asks for it. The project counts as trusted, since nothing is started.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from depute.core.errors import UsageError
from depute.core.layers import Layer
from depute.core.places import Places
from depute.core.plugin import Plugin
from depute.core.settings import DEFAULT_LIMITS, Limits, Settings
from depute.definitions.definition import Definition
from depute.definitions.other_tools import OtherTools
from depute.definitions.roster import Library
from depute.definitions.sources import Source, find_spots
from depute.plugins.loading import load_plugins
from depute.settings.config import load_settings
from depute.settings.layers import SOURCES, read_layers

if TYPE_CHECKING:
    from depute.context.shelf import Shelf
    from depute.mcp.config import ServerList


class Surroundings:
    """Its properties raise `UsageError` where settings cannot be read."""

    def __init__(self, places: Places) -> None:
        self.places = places
        self._shelves: dict[Path | None, Shelf] = {}
        self._names: dict[Path | None, list[str]] = {}
        self._agents: dict[bool, dict[str, list[Definition]]] = {}

    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.places, trusted=True)[0]

    @cached_property
    def limits(self) -> Limits:
        """The defaults where settings cannot be read."""
        with suppress(UsageError):
            return self.settings.limits
        return DEFAULT_LIMITS

    @cached_property
    def _layers(self) -> list[Layer]:
        return read_layers(self.places, None, SOURCES, trusted=True)

    @cached_property
    def plugins(self) -> Sequence[Plugin]:
        return load_plugins(self.places, self._layers, ()).plugins

    @cached_property
    def servers(self) -> "ServerList":
        from depute.mcp.config import load_servers

        return load_servers(
            self.places,
            self._layers,
            self.plugins,
            (),
            os.environ,
            trusted=True,
            sources=SOURCES,
            strict=False,
        )

    def shelf(self, own: Plugin | None) -> "Shelf":
        from depute.context.shelf import Shelf

        if (key := own.root if own else None) not in self._shelves:
            others = [each for each in self.plugins if not own or each.name != own.name]
            self._shelves[key] = Shelf(self.places, SOURCES, [own, *others] if own else others, trusted=True)
        return self._shelves[key]

    def agents(self, *, with_the_projects: bool) -> dict[str, list[Definition]]:
        """By name, from the highest precedence to the lowest. Plugins' agents have names of their own."""
        if with_the_projects not in self._agents:
            by_name = self._agents[with_the_projects] = {}
            library = Library(
                self.places, None, SOURCES if with_the_projects else ("user",), limits=self.limits
            )
            for each in library.scan().definitions:
                by_name.setdefault(each.name, []).append(each)
        return self._agents[with_the_projects]

    def agent_names(self, *, leaving_out: Path | None) -> list[str]:
        if leaving_out not in self._names:
            library = Library(
                self.places, None, SOURCES, self.plugins, limits=self.limits, leaving_out=leaving_out
            )
            self._names[leaving_out] = [each.name for each in library.scan().definitions]
        return self._names[leaving_out]

    @cached_property
    def other_tools_settings(self) -> list[Source]:
        spots = find_spots(self.places, SOURCES, trusted=True)
        return OtherTools([each for each in spots if each.kind != "agents"]).sources()

    def is_writable(self, name: str) -> bool:
        with suppress(UsageError):
            return name in self.settings.writable
        return False
