"""The providers that need no settings, and how their servers differ, as data."""

from collections.abc import Mapping
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from depute.core.model import Effort
from depute.core.settings import Settings, WireProtocol
from depute.providers.claude import LATEST

EFFORTS: tuple[Effort, ...] = get_args(Effort)
LOCAL = "local"
CLOUDS = ("bedrock", "vertex", "foundry")
ANTHROPIC_TOKEN = "ANTHROPIC_AUTH_TOKEN"

# No adapter reads these, but each is a key to some model service.
OTHER_KEY_VARIABLES = (
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AZURE_OPENAI_API_KEY",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "HF_TOKEN",
)


class Quirks(Struct, frozen=True, kw_only=True):
    """The optional parts of a protocol that a server takes."""

    efforts: tuple[Effort, ...] = EFFORTS
    output_limit_field: str = "max_tokens"
    adaptive_thinking: bool = False
    cache_marks: bool = False
    encrypted_reasoning: bool = True
    replays_reasoning: bool = True
    stream_options: bool = True
    tool_choice: bool = True
    signs_calls: bool = False
    """A replayed tool call must carry a thought signature."""
    buffers_calls: bool = False
    """The stream is silent while the model writes a tool call."""

    def effort(self, wanted: Effort | None) -> Effort | None:
        """The highest supported level that is not above `wanted`."""
        allowed = EFFORTS[: EFFORTS.index(wanted) + 1] if wanted else ()
        return next((level for level in reversed(allowed) if level in self.efforts), None)


class Provider(Struct, frozen=True, kw_only=True):
    name: str
    protocol: WireProtocol | None = None
    """None means Responses at the official address, and Chat Completions at any other."""
    official_url: str | None = None
    base_url: str | None = None
    url_variable: str | None = None
    key_variables: tuple[str, ...] = ()
    needs_key: bool = False
    """At any address. The official one always does."""
    default_model: str | None = None
    aliases: dict[str, str] = {}
    quirks: Quirks = Quirks()

    def key_variable(self, environ: Mapping[str, str]) -> str | None:
        """The first of this provider's variables that holds a key."""
        return next((name for name in self.key_variables if environ.get(name, "").strip()), None)


NAMED = (
    Provider(
        name="anthropic",
        protocol="anthropic",
        official_url="https://api.anthropic.com/v1",
        url_variable="ANTHROPIC_BASE_URL",
        key_variables=(ANTHROPIC_TOKEN, "ANTHROPIC_API_KEY"),
        default_model=LATEST["sonnet"],
    ),
    Provider(
        name="openai",
        official_url="https://api.openai.com/v1",
        url_variable="OPENAI_BASE_URL",
        key_variables=("OPENAI_API_KEY",),
        default_model="gpt-6.2-sol",
    ),
    Provider(
        name="gemini",
        protocol="chat",
        official_url="https://generativelanguage.googleapis.com/v1beta/openai",
        url_variable="GEMINI_BASE_URL",
        key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        default_model="gemini-3.8-flash",
        quirks=Quirks(efforts=EFFORTS[:3], signs_calls=True),
    ),
    Provider(
        name="openrouter",
        protocol="chat",
        official_url="https://openrouter.ai/api/v1",
        url_variable="OPENROUTER_BASE_URL",
        key_variables=("OPENROUTER_API_KEY",),
        default_model="anthropic/claude-sonnet-5.5",
    ),
    Provider(
        name="ollama",
        protocol="chat",
        url_variable="OLLAMA_HOST",
        key_variables=("OLLAMA_API_KEY",),
        quirks=Quirks(efforts=EFFORTS[:3], tool_choice=False, buffers_calls=True),
    ),
    Provider(name=LOCAL),
    *(Provider(name=cloud) for cloud in CLOUDS),
)


def configured(settings: Settings) -> dict[str, Provider]:
    """The named providers as the settings change them, then the user's own, by lower-case name."""
    providers = {provider.name: provider for provider in NAMED}
    for written, own in settings.providers.items():
        name = written.lower()
        base = providers.get(name) or Provider(name=name)
        aliases = {alias.lower(): model for alias, model in own.aliases.items()}
        providers[name] = replace(
            base,
            protocol=own.protocol or base.protocol,
            base_url=own.base_url,
            key_variables=(own.key_variable,) if own.key_variable else base.key_variables,
            needs_key=bool(own.key_variable),
            default_model=aliases.get("default") or aliases.get("sonnet") or base.default_model,
            aliases=aliases,
        )
    return providers


def key_variables(providers: Mapping[str, Provider]) -> frozenset[str]:
    """A usual variable stays secret even where the settings name another."""
    every = (*NAMED, *providers.values())
    return frozenset(OTHER_KEY_VARIABLES).union(*(provider.key_variables for provider in every))
