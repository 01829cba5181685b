"""Claude Code's `availableModels`: which Claude models may be used."""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from depute.core.errors import UsageError
from depute.providers.choosing import Choice, Chooser, choice
from depute.providers.claude import ALIASES, LATEST, Claude, identify
from depute.providers.clouds.names import owner
from depute.providers.known import LOCAL, Provider

# `claude-opus-4` stands for each 4.x, and `claude-opus-4-5` or `claude-opus-4-20250514` for one model.
_GENERATION = re.compile(r"[a-z]-\d$")
_NEWEST_OF_A_GENERATION = (*LATEST.values(), "claude-haiku-4-5", "claude-sonnet-4-6", "claude-opus-4-8")
_DEFAULT_FAMILIES = ("sonnet", "opus", "haiku", "fable")


class Available:
    """An entry is a family, a generation or an id. Naming a version of a family shuts out its others."""

    def __init__(
        self,
        entries: Sequence[str] | None,
        providers: Mapping[str, Provider],
        chooser: Chooser,
        wider: "Available | None" = None,
    ) -> None:
        self._wider = wider
        self._providers = providers
        self._chooser = chooser
        self._binds = entries is not None
        self._entries = [entry.strip().lower().removesuffix("[1m]") for entry in entries or ()]
        self._versions = [(entry, claude) for entry in self._entries if (claude := identify(entry))]
        aliases = (ALIASES.get(entry.removeprefix("claude-")) for entry in self._entries)
        self._families = set(filter(None, aliases)) - {claude.family for _, claude in self._versions}

    def allows(self, chosen: Choice) -> bool:
        if self._wider and not self._wider.allows(chosen):
            return False
        provider = self._providers.get(chosen.provider)
        # An open model may have Claude in its name, for having learnt from it.
        if not self._binds or provider is None or provider.name in (LOCAL, "ollama"):
            return True
        if claude := identify(chosen.model):
            return self._lists(claude)
        # All that a cloud serves is Claude, whatever a profile or a deployment is called.
        is_listed = chosen.model.lower() in self._entries or self._family(chosen) in self._families
        return is_listed or not provider.cloud

    def require(self, chosen: Choice) -> Choice:
        if not self.allows(chosen):
            raise UsageError(
                f"{self._blocked(chosen)} It allows: {', '.join(self._entries) or 'no Claude model'}."
            )
        return chosen

    def main(self, chosen: Choice, asked: str) -> Choice:
        """An alias asks for a family, and no name at all for any model, so neither is tied to one version."""
        family = ALIASES.get(asked.lower().rpartition(":")[2])
        found = self._within(chosen, [family] if family else []) if asked else self.default(chosen)
        return found or self.require(chosen)

    def default(self, chosen: Choice) -> Choice | None:
        return self._within(chosen, _DEFAULT_FAMILIES)

    def for_agent(self, chosen: Choice, main: Choice) -> Choice:
        if found := self._within(chosen, [self._family(chosen)]):
            return found
        if chosen.provider != main.provider:
            return self.require(chosen)  # The file says where the code may go.
        return self._instead(chosen, main)

    def _within(self, chosen: Choice, families: Sequence[str]) -> Choice | None:
        if self.allows(chosen):
            return chosen
        if not self._providers[chosen.provider].serves_claude:
            return None
        others = (other for family in families for other in self._of_family(chosen.provider, family))
        return next((self._instead(chosen, other) for other in others if self.allows(other)), None)

    def _of_family(self, home: str, family: str) -> list[Choice]:
        """The user's own choice for the family, then the models that may be allowed, newest first."""
        named = {claude: claude.id for claude in map(identify, _NEWEST_OF_A_GENERATION) if claude}
        named |= {claude: entry if owner(entry) == home else claude.id for entry, claude in self._versions}
        newest = sorted(
            (each for each in named if each.family == family), key=lambda each: each.version, reverse=True
        )
        return [
            choice(home, model)
            for model in (self._chooser.pin(home, family), *map(named.get, newest))
            if model
        ]

    def _lists(self, claude: Claude) -> bool:
        return claude.family in self._families or any(
            claude == listed or (_GENERATION.search(entry) and _generation(claude) == _generation(listed))
            for entry, listed in self._versions
        )

    def _family(self, chosen: Choice) -> str:
        if claude := identify(chosen.model):
            return claude.family
        return next((each for each in LATEST if self._chooser.pin(chosen.provider, each) == chosen.model), "")

    def _instead(self, chosen: Choice, other: Choice) -> Choice:
        return replace(other, warnings=(*chosen.warnings, f"{self._blocked(chosen)} Using {other.name}."))

    def _blocked(self, chosen: Choice) -> str:
        return f"The setting availableModels does not allow {chosen.name}."


def _generation(claude: Claude) -> tuple[str, int]:
    return claude.family, claude.version[0]
