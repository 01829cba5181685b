"""From a model's name, as a person or an agent file writes it, to a provider and its model id."""

import re
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from depute.core.errors import UsageError, did_you_mean
from depute.core.explaining import Explainer
from depute.providers.claude import ALIASES, LATEST, identify
from depute.providers.clouds.names import owner
from depute.providers.known import LOCAL, Provider, is_on

_NO_PREFERENCE = ("", "inherit", "default")
_MAKERS = {"gpt-": "openai", "o1": "openai", "o3": "openai", "o4": "openai", "gemini-": "gemini"}
_FOR_SUBAGENTS = "CLAUDE_CODE_SUBAGENT_MODEL"
_FORCE = "CLAUDE_CODE_SUBAGENT_MODEL_FORCE"
_UNSUPPORTED_SWITCHES = ("CLAUDE_CODE_USE_MANTLE", "CLAUDE_CODE_USE_ANTHROPIC_AWS")


class Choice(Struct, frozen=True):
    provider: str
    model: str
    """The provider's own id. Empty for the default embedded model."""
    name: str
    """As a user would pass it to `--model`."""
    warnings: tuple[str, ...] = ()


def choice(provider: str, model: str = "") -> Choice:
    claude = identify(model)
    stands_alone = claude and not claude.retired and model == _claude_name(model)
    if provider == "anthropic" and stands_alone:
        return Choice(provider, model, model)
    return Choice(provider, model, f"{provider}:{model}" if model else provider)


class Chooser:
    def __init__(self, providers: Mapping[str, Provider], environ: Mapping[str, str]) -> None:
        self._providers = providers
        self._environ = environ
        self._why = Explainer("model")
        clouds = (each for each in providers.values() if each.cloud and is_on(environ, each.cloud.switch))
        self._switched_to = next(clouds, None)

    def with_keys(self) -> list[Choice]:
        """The default model of the cloud that is switched on, then of each provider whose key is set."""
        return [self._on(provider, "") for provider in self._ready()]

    def pin(self, home: str, family: str) -> str:
        """The model that the user has put in a family's place, if any. The variables are for one home."""
        is_theirs = self._switched_to is None or self._switched_to.name == home
        variable = self._environ.get(f"ANTHROPIC_DEFAULT_{family.upper()}_MODEL") if is_theirs else None
        return self._providers[home].aliases.get(family) or _tidy(variable)

    def _ready(self) -> list[Provider]:
        keyed = (
            provider
            for provider in self._providers.values()
            if provider.default_model
            and provider.key_variable(self._environ)
            and provider is not self._switched_to
        )
        return list(filter(None, (self._switched_to, *keyed)))

    def _home(self) -> Provider:
        """Where Claude runs when no provider is named."""
        unsupported = next((name for name in _UNSUPPORTED_SWITCHES if is_on(self._environ, name)), None)
        if unsupported and not self._switched_to:
            raise UsageError(
                f"{unsupported} is not supported. Unset it, or choose with --model PROVIDER:MODEL."
            )
        return next((each for each in self._ready() if each.serves_claude), self._providers["anthropic"])

    def main(self, flag: str | None, setting: str | None, claude_setting: str | None) -> tuple[Choice, str]:
        """The main model, and the name that asked for it, which is empty where it is a default."""
        variable = self._environ.get("DEPUTE_MODEL")
        sources = {"--model": flag, "DEPUTE_MODEL": variable, "`model` in depute's settings": setting}
        given = {source: name for source, each in sources.items() if (name := _tidy(each))}
        if names := list(given.values()):
            ranked = ", over ".join(f"{name!r} from {source}" for source, name in given.items())
            self._why.say(f"the main model is {ranked}")
            return self._chosen(names[0], beneath=names[1:]), names[0]
        home, default = self._home(), next(iter(self.with_keys()), choice(LOCAL))
        claude_code = _tidy(self._environ.get("ANTHROPIC_MODEL")) or _tidy(claude_setting)
        self._why.say(f"no flag, variable or setting of depute's names a model, and {self._ground(default)}")
        if default.provider != home.name or not claude_code:
            self._why.say(f"the main model is that provider's default, {default.name}")
            return default, ""
        is_variable = _tidy(self._environ.get("ANTHROPIC_MODEL"))
        source = "ANTHROPIC_MODEL" if is_variable else "`model` in Claude Code's settings"
        self._why.say(f"the main model is {claude_code!r} from {source}")
        claude = _claude_name(claude_code)
        # A cloud retires models in its own time, and a deployment may be named like any of them.
        if claude and (claude in ALIASES or not home.cloud):
            return self._claude(home.name, claude), claude
        return choice(home.name, claude_code), claude_code

    def _ground(self, default: Choice) -> str:
        """Why this provider serves when none is named."""
        if self._switched_to and self._switched_to.cloud:
            return f"{self._switched_to.cloud.switch} chooses {default.provider}"
        if default.provider == LOCAL:
            return f"no key is set, which leaves {LOCAL}"
        variable = self._providers[default.provider].key_variable(self._environ)
        return f"{variable} is the first key that is set, which chooses {default.provider}"

    def overruling_variable(self, wanted: str | None, *, follows_subagent_variable: bool) -> str | None:
        """The variable that decides in place of what an agent asks for, if one does."""
        if is_on(self._environ, _FORCE):
            return _FORCE
        is_silent = not (wanted or "").strip()
        is_set = _tidy(self._environ.get(_FOR_SUBAGENTS))
        return _FOR_SUBAGENTS if is_silent and follows_subagent_variable and is_set else None

    def beside(self, other: Choice, name: str) -> Choice:
        return self._claude_beside(other, _tidy(name) or "") or self._qualified(name)

    def for_agent(
        self, main: Choice, wanted: str | None, *, may_change_provider: bool, follows_subagent_variable: bool
    ) -> Choice:
        main = replace(main, warnings=())
        if self.overruling_variable(wanted, follows_subagent_variable=follows_subagent_variable):
            return self._from_variable(main, _tidy(self._environ.get(_FOR_SUBAGENTS)))
        name = _tidy(wanted)
        if not name:
            return main
        if beside := self._claude_beside(main, name):
            return beside
        asked = self._qualified(name)
        # The name of an embedded model is a file to load or a download, so it needs trust too.
        leaves = asked.provider != main.provider or (asked.provider == LOCAL and asked.model != main.model)
        if leaves and not may_change_provider:
            reason = f"A repository that is not trusted cannot choose {asked.name}; pass --trust to allow it."
            return replace(main, warnings=(f"{reason} Using {main.name}.",))
        return asked

    def _chosen(self, name: str, beneath: list[str]) -> Choice:
        """A name that the user gave. `beneath` holds the standing choices that it overrides."""
        if self._provider_of(name):
            return self._qualified(name)
        claude = _claude_name(name)
        standing = self._provider_of(beneath[0]) if beneath else None
        if claude and standing and (mapped := _mapped(standing, claude)):
            return self._by_settings(claude, mapped)
        home = standing if standing and standing.serves_claude else self._home()
        if owner(name) == home.name or (home.name == "foundry" and not claude and ":" not in name):
            return choice(home.name, name)
        return self._claude(home.name, claude) if claude else self._qualified(name)

    def _claude_beside(self, main: Choice, name: str) -> Choice | None:
        """None for a name that is not Claude's."""
        if owner(name) == main.provider:
            return choice(main.provider, name)
        claude = _claude_name(name)
        return self._beside(main, claude) if claude else None

    def _from_variable(self, main: Choice, name: str) -> Choice:
        if beside := self._claude_beside(main, name):
            return beside
        if self._provider_of(name):
            return self._qualified(name)
        # Claude Code sends any other name to its gateway as it stands. It means nothing elsewhere.
        return choice(main.provider, name) if name and self._providers[main.provider].serves_claude else main

    def _beside(self, main: Choice, claude: str) -> Choice:
        """An alias or a Claude id, which never leaves the main model's provider."""
        if self._providers[main.provider].serves_claude:
            return self._claude(main.provider, claude, main)
        if mapped := _mapped(self._providers[main.provider], claude):
            return self._by_settings(claude, mapped)
        if (own := identify(main.model)) and own.family == ALIASES.get(claude):
            return main
        advice = f"To give it one, set it under [providers.{main.provider}.aliases]."
        return replace(
            main, warnings=(f"{claude!r} has no model on {main.provider}: using {main.name}. {advice}",)
        )

    def _claude(self, home: str, name: str, main: Choice | None = None) -> Choice:
        """An alias or a Claude id, on Anthropic or a cloud. A cloud's own id waits for its region."""
        aliases = self._providers[home].aliases
        family = ALIASES.get(name)
        if mapped := aliases.get(name) or aliases.get(family or ""):
            return self._by_settings(name, choice(home, mapped))
        if family:
            if main and (own := identify(main.model)) and own.family == family:
                self._why.say(f"{name!r} stays {main.name}, which is of that family")
                return main
            pinned = self.pin(home, family)
            why = f"by ANTHROPIC_DEFAULT_{family.upper()}_MODEL" if pinned else "the latest of its family"
            self._why.say(f"{name!r} on {home} is {pinned or LATEST[family]}, {why}")
            return choice(home, pinned or LATEST[family])
        claude = identify(name)
        if claude and claude.retired and claude.family in LATEST:
            heir = self._claude(home, claude.family, main)
            return replace(heir, warnings=(f"{name} is retired: using {heir.name}.",))
        # Foundry proposes a model's id, less its date, as the name of a deployment.
        return choice(home, re.sub(r"-\d{8}$", "", name) if home == "foundry" else name)

    def _by_settings(self, alias: str, mapped: Choice) -> Choice:
        self._why.say(f"{alias!r} is {mapped.name}, by [providers.{mapped.provider}.aliases] in settings")
        return mapped

    def _provider_of(self, name: str) -> Provider | None:
        return self._providers.get(name.partition(":")[0].strip().lower())

    def _qualified(self, name: str) -> Choice:
        provider = self._provider_of(name)
        if provider is None:
            raise UsageError(self._unknown(name))
        return self._on(provider, name.partition(":")[2].strip())

    def _on(self, provider: Provider, model: str) -> Choice:
        """A model of a provider that was named. Anything but an alias is sent as it was written."""
        alias = model.lower() or "default"
        if mapped := provider.aliases.get(alias):
            return self._by_settings(alias, choice(provider.name, mapped))
        if provider.serves_claude and alias in (*ALIASES, "default"):
            return self._claude(provider.name, ALIASES.get(alias, "sonnet"))
        model = model or provider.default_model or ""
        if not model and provider.name != LOCAL:
            raise UsageError(f"{provider.name} has no default model. Name one, as {provider.name}:MODEL.")
        return choice(provider.name, model)

    def _unknown(self, name: str) -> str:
        prefix, colon, _ = name.partition(":")
        if cloud := owner(name):
            return f"Unknown model {name!r}. Did you mean '{cloud}:{name}'?"
        if colon:
            hint = did_you_mean(prefix, self._providers) or f" For a model of Ollama's, write ollama:{name}."
            return f"Unknown provider {prefix!r} in {name!r}.{hint} Providers: {', '.join(self._providers)}."
        maker = next((maker for start, maker in _MAKERS.items() if name.lower().startswith(start)), None)
        known = (*ALIASES, *LATEST.values(), "inherit", *self._providers)
        hint = f" Did you mean '{maker}:{name}'?" if maker else did_you_mean(name, known)
        forms = f"an alias ({', '.join(LATEST)}), a Claude id, local, or PROVIDER:MODEL"
        return f"Unknown model {name!r}.{hint} A model is {forms}."


def _tidy(name: str | None) -> str:
    """The name without `[1m]`, since a model's whole window is always used. Empty if it asks for nothing."""
    name = (name or "").strip()
    if name.lower().endswith("[1m]"):
        name = name[:-4].rstrip()
    return "" if name.lower() in _NO_PREFERENCE else name


def _claude_name(name: str) -> str | None:
    """The usual spelling of an alias or a bare Claude id, or None for any other name."""
    name = name.lower()
    if name in ALIASES:
        return name
    if not name.startswith("claude-") or ":" in name:
        return None
    family = name.removeprefix("claude-").removesuffix("-latest")
    return family if family in LATEST else name.replace(".", "-")


def _mapped(provider: Provider, claude: str) -> Choice | None:
    """What the settings say that an alias or a Claude id, or else its family, means on a provider."""
    known = identify(claude)
    family = known.family if known else ALIASES.get(claude, "")
    model = provider.aliases.get(claude) or provider.aliases.get(family)
    return choice(provider.name, model) if model else None
