"""The agents that the files of one folder can name."""

from collections.abc import Iterable
from functools import cached_property

from depute.core.errors import did_you_mean
from depute.core.rules import Rule, spellings
from depute.lint.surroundings import Surroundings
from depute.lint.targets import Folder

# Each hint compares a name with every agent's.
_MAX_HINTS = 20


class KnownAgents:
    def __init__(self, folder: Folder, neighbours: Iterable[str], surroundings: Surroundings) -> None:
        self._read_already = folder.path if folder.scope == "project" else None
        self._neighbours = dict.fromkeys(neighbours)
        self._surroundings = surroundings
        self._hints: dict[str, str] = {}

    def has(self, name: str) -> bool:
        """Raises `UsageError` where settings cannot be read."""
        return name in self._neighbours or Rule("Agent", name).names_agent_among(self._spellings)

    def hint(self, missing: str) -> str:
        if missing not in self._hints and len(self._hints) < _MAX_HINTS:
            self._hints[missing] = did_you_mean(missing, self._names)
        return self._hints.get(missing, "")

    @cached_property
    def _names(self) -> list[str]:
        return [*self._neighbours, *self._surroundings.agent_names(leaving_out=self._read_already)]

    @cached_property
    def _spellings(self) -> set[str]:
        return {each for name in self._names for each in spellings(name)}
