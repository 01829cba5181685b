"""Which definition each name means."""

import unicodedata
from collections import defaultdict

from msgspec.structs import replace

from depute.core.errors import UsageError, did_you_mean
from depute.core.rules import fold, short_names
from depute.definitions.definition import Definition

# Models ask for these three unprompted, so only their exact names replace them.
_ALWAYS_THERE = ("Explore", "Plan", "general-purpose")


def bundled_name(name: str) -> str:
    return f"depute:{name}"


class Names:
    def __init__(self) -> None:
        self.hidden: defaultdict[tuple[str, str], list[Definition]] = defaultdict(list)
        """By the name and the source of the definition that hides them."""
        self._holders: dict[str, Definition] = {}
        self._bundled: dict[str, Definition] = {}
        # These three are by folded name.
        self._alike: defaultdict[str, dict[str, Definition]] = defaultdict(dict)
        self._in_plugins: defaultdict[str, dict[str, Definition]] = defaultdict(dict)
        self._in_files: defaultdict[str, list[Definition]] = defaultdict(list)

    def admit(self, definition: Definition) -> Definition:
        """Call it from the highest precedence to the lowest. The result says what shadows it."""
        rivals = self._rivals(definition)
        if definition.scope == "built-in":
            self._bundled[bundled_name(definition.name)] = definition
        if definition.path and not (rivals and definition.scope == "built-in"):
            self._in_files[fold(definition.path.stem.removesuffix(".agent"))].append(definition)
        if not rivals:
            self._hold(definition)
        if not (rivals and definition.agent):
            return definition
        if definition.scope == "built-in" and all(each.scope == "plugin" for each in rivals):
            self._keep_in_reach(definition, is_one_of_several=len(rivals) > 1)
        shadowed = replace(definition, shadowed_by=rivals[0].source)
        for rival in rivals:
            self.hidden[rival.name, rival.source].append(shadowed)
        return shadowed

    def _rivals(self, definition: Definition) -> list[Definition]:
        # A rejected file keeps its name: the agent beneath it may have wider access than its author wanted.
        holder = self._holders.get(definition.name)
        if holder and not holder.is_plain_markdown:
            return [holder]
        if definition.scope != "built-in" or definition.name in _ALWAYS_THERE:
            return []
        return self._loose_matches(fold(definition.name))

    def _hold(self, definition: Definition) -> None:
        name = definition.name
        self._holders[name] = self._alike[fold(name)][name] = definition
        for short in short_names(fold(name)) if definition.scope == "plugin" else ():
            self._in_plugins[short][name] = definition

    def _keep_in_reach(self, bundled: Definition, *, is_one_of_several: bool) -> None:
        """Installing a plugin takes no agent away: the bundled one is then `depute:name`."""
        name = bundled_name(bundled.name)
        if bundled.agent and name not in self._holders:
            self._hold(renamed := replace(bundled, name=name, agent=replace(bundled.agent, name=name)))
            if is_one_of_several:
                self._in_plugins[fold(bundled.name)][name] = renamed

    def hidden_bundled(self, name: str) -> Definition | None:
        return None if name in self._holders else self._bundled.get(name)

    def namesake_of(self, bundled: str) -> Definition | None:
        """The file that is named exactly as a bundled agent, and so is meant to replace it."""
        holder = self._holders.get(bundled)
        return holder if holder and not holder.is_plain_markdown else None

    def holder_of(self, name: str) -> Definition:
        """It may be rejected. Raises `UsageError`."""
        normal = unicodedata.normalize("NFC", name)
        holder, folded = self._holders.get(normal), fold(normal)
        if holder and not holder.is_plain_markdown:
            return holder
        matches, in_files = self._loose_matches(folded), self._in_files.get(folded, [])
        if len(matches) > 1:
            raise UsageError(f"{name!r} could mean {' or '.join(repr(each.name) for each in matches)}.")
        if found := matches or [each for each in in_files[:1] if each.agent is None]:
            return found[0]
        hint = f" {in_files[0].path} is named {in_files[0].name!r}." if in_files else ""
        hint = hint or did_you_mean(name, self._holders)
        raise UsageError(f"There is no agent {name!r}.{hint} `depute agents list` shows them all.")

    def _loose_matches(self, folded: str) -> list[Definition]:
        alike = [each for each in self._alike.get(folded, {}).values() if not each.is_plain_markdown]
        in_files = [each for each in self._in_files.get(folded, ()) if not each.is_plain_markdown]
        # A broken file of the user's own must not hand its name to a plugin or a bundled agent.
        broken = [each for each in in_files if each.agent is None and each.scope != "plugin"]
        # Copilot's `name` is a title, and there an agent is called by the name of its file.
        titled = [self._holders[each.name] for each in in_files if each.format == "copilot" and each.agent]
        return (
            [each for each in alike if each.format == "claude"]
            or alike
            or broken[:1]
            or list(self._in_plugins.get(folded, {}).values())
            or titled[:1]
        )


def likeness(name: str, found: Definition) -> str:
    """Why `holder_of` gave this for a name that is not exactly its own."""
    folded = fold(unicodedata.normalize("NFC", name))
    if folded == fold(found.name):
        return "they differ only in case or separators"
    if folded in short_names(fold(found.name)):
        return "a plugin's prefix may be left out"
    return "that is the name of its file"
