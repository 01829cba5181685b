"""The providers that need no settings, and how their servers differ, as data."""

from collections.abc import Iterable, Mapping
from typing import Any, get_args

from msgspec import Struct
from msgspec.structs import replace

from depute.core.model import Effort, SearchTerms
from depute.core.settings import Settings, WireProtocol
from depute.providers.claude import LATEST

EFFORTS: tuple[Effort, ...] = get_args(Effort)
LOCAL = "local"
ANTHROPIC_TOKEN = "ANTHROPIC_AUTH_TOKEN"
_FOUNDRY_TOKEN = "ANTHROPIC_FOUNDRY_AUTH_TOKEN"

# OpenAI states this limit on what a search adds. Anthropic states none, so its figure is an allowance.
_CLAUDE_SEARCH = SearchTerms(usd=0.01, tokens=100_000)
_OPENAI_SEARCH = SearchTerms(usd=0.01, tokens=128_000)

# No adapter reads these, but each is a key to some model service.
OTHER_KEY_VARIABLES = (
    "ANTHROPIC_CUSTOM_HEADERS",
    "AZURE_OPENAI_API_KEY",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "HF_TOKEN",
    # A collector's key, under names that do not look like a secret's.
    *(f"OTEL_EXPORTER_OTLP_{signal}HEADERS" for signal in ("", "TRACES_", "METRICS_", "LOGS_")),
)


def is_on(environ: Mapping[str, str], variable: str) -> bool:
    return environ.get(variable, "").strip().lower() in ("1", "true", "yes", "on")


def first_set(environ: Mapping[str, str], variables: Iterable[str]) -> str | None:
    return next((name for name in variables if environ.get(name, "").strip()), None)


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
    image_detail: str | None = None
    lists_search_results: bool = True
    search_headers: dict[str, str] = {}
    body_fields: dict[str, Any] = {}
    """These replace a request's own, and None removes one."""

    def effort(self, wanted: Effort | None) -> Effort | None:
        """The highest supported level that is not above `wanted`."""
        allowed = EFFORTS[: EFFORTS.index(wanted) + 1] if wanted else ()
        return next((level for level in reversed(allowed) if level in self.efforts), None)


class Cloud(Struct, frozen=True, kw_only=True):
    """A service that sells Claude to users who sign in with its own accounts."""

    switch: str
    """The variable that makes this the home of aliases and Claude ids."""
    skip_variable: str
    route: str | None = None
    """Replaces Anthropic's route and version. A key is then a bearer token."""
    identity_variables: tuple[str, ...] = ()
    """Secrets that sign in to the whole cloud, and so serve the user's commands too."""
    advice: str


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
    search: SearchTerms | None = None
    cloud: Cloud | None = None

    @property
    def serves_claude(self) -> bool:
        return self.name == "anthropic" or self.cloud is not None

    @property
    def has_own_route(self) -> bool:
        return bool(self.cloud and self.cloud.route)

    def key_variable(self, environ: Mapping[str, str]) -> str | None:
        """The first of this provider's variables that holds a key."""
        return first_set(environ, self.key_variables)

    def takes_as_bearer(self, variable: str) -> bool:
        """Whether a key from this variable goes as a bearer token, where the protocol has another header."""
        return self.has_own_route or variable in (ANTHROPIC_TOKEN, _FOUNDRY_TOKEN)

    def address(self, environ: Mapping[str, str]) -> str:
        """As the user wrote it, if they did."""
        return (self.base_url or environ.get(self.url_variable or "", "")).strip().strip("\"'")

    def signs_in(self, environ: Mapping[str, str]) -> bool:
        """Whether requests go under the user's identity on a cloud."""
        has_a_key = self.needs_key or self.key_variable(environ)
        return self.cloud is not None and not has_a_key and not is_on(environ, self.cloud.skip_variable)


NAMED = (
    Provider(
        name="anthropic",
        protocol="anthropic",
        official_url="https://api.anthropic.com/v1",
        url_variable="ANTHROPIC_BASE_URL",
        key_variables=(ANTHROPIC_TOKEN, "ANTHROPIC_API_KEY"),
        default_model=LATEST["sonnet"],
        search=_CLAUDE_SEARCH,
    ),
    Provider(
        name="openai",
        official_url="https://api.openai.com/v1",
        url_variable="OPENAI_BASE_URL",
        key_variables=("OPENAI_API_KEY",),
        default_model="gpt-6.2-sol",
        search=_OPENAI_SEARCH,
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
    # Where several switches are on, Claude Code takes the first in this order.
    Provider(
        name="bedrock",
        protocol="anthropic",
        url_variable="ANTHROPIC_BEDROCK_BASE_URL",
        key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
        default_model=LATEST["sonnet"],
        quirks=Quirks(body_fields={"model": None, "stream": None, "anthropic_version": "bedrock-2023-05-31"}),
        cloud=Cloud(
            switch="CLAUDE_CODE_USE_BEDROCK",
            skip_variable="CLAUDE_CODE_SKIP_BEDROCK_AUTH",
            route="/model/{model}/invoke-with-response-stream",
            identity_variables=(
                "AWS_ACCESS_KEY_ID",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN",
                "AWS_SECRET_ACCESS_KEY",
                "AWS_SECURITY_TOKEN",
                "AWS_SESSION_TOKEN",
            ),
            advice="Run `aws sso login`, or set AWS_PROFILE, AWS access keys or AWS_BEARER_TOKEN_BEDROCK.",
        ),
    ),
    Provider(
        name="foundry",
        protocol="anthropic",
        url_variable="ANTHROPIC_FOUNDRY_BASE_URL",
        key_variables=(_FOUNDRY_TOKEN, "ANTHROPIC_FOUNDRY_API_KEY"),
        default_model=LATEST["sonnet"],
        search=_CLAUDE_SEARCH,
        cloud=Cloud(
            switch="CLAUDE_CODE_USE_FOUNDRY",
            skip_variable="CLAUDE_CODE_SKIP_FOUNDRY_AUTH",
            identity_variables=(
                "AZURE_CLIENT_CERTIFICATE_PASSWORD",
                "AZURE_CLIENT_SECRET",
                "AZURE_PASSWORD",
                "IDENTITY_HEADER",
                "MSI_SECRET",
            ),
            advice="Run `az login`, or set ANTHROPIC_FOUNDRY_API_KEY.",
        ),
    ),
    Provider(
        name="vertex",
        protocol="anthropic",
        url_variable="ANTHROPIC_VERTEX_BASE_URL",
        default_model=LATEST["sonnet"],
        quirks=Quirks(
            body_fields={"model": None, "anthropic_version": "vertex-2023-10-16"},
            search_headers={"anthropic-beta": "web-search-2025-03-05"},
        ),
        search=_CLAUDE_SEARCH,
        cloud=Cloud(
            switch="CLAUDE_CODE_USE_VERTEX",
            skip_variable="CLAUDE_CODE_SKIP_VERTEX_AUTH",
            route="/projects/{project}/locations/{region}/publishers/anthropic/models/{model}:streamRawPredict",
            advice="Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS.",
        ),
    ),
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
