"""depute's own settings, with their defaults. `depute.settings` reads them from files."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from depute.core.model import Price
from depute.core.text import MAX_USER_FILE_BYTES

DEEPEST_FRONTMATTER = 100

Count = Annotated[int, Meta(gt=0)]
Amount = Annotated[float, Meta(gt=0, le=1e12)]
WireProtocol = Literal["anthropic", "chat", "responses"]
BaseRef = Literal["head", "fresh"]
Backend = Literal["bubblewrap", "landlock", "seatbelt", "none"]


class _Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class ProviderSettings(_Table, frozen=True):
    """A provider of the user's own, or changes to a named one."""

    protocol: WireProtocol | None = None
    base_url: str | None = None
    key_variable: str | None = None
    aliases: dict[str, str] = {}
    """What `haiku`, `sonnet`, `opus`, `fable` or a Claude id means while this provider is the main one."""


class ModelSettings(_Table, frozen=True):
    window: Annotated[int, Meta(ge=2048)] | None = None
    max_output: Count | None = None
    price: Price | None = None


class Limits(_Table, frozen=True):
    concurrency: Count = 64
    max_depth: Count = 3
    max_agents: Count = 1000
    """That models may start in a run."""
    report_tokens: Count = 3000
    batch_tokens: Count = 50_000
    listing_tokens: Count = 2000
    max_turns: Count = 200
    max_budget_usd: Amount = 25
    max_tokens: Count | None = None
    unpriced_tokens: Count = 10_000_000
    """Stands in for the budget of a run, on models with no known price."""
    timeout: Amount | None = None
    output_tokens: Count = 16_000
    repeats_before_warning: Count = 3
    repeats_before_stop: Count = 6
    report_repairs: Annotated[int, Meta(ge=0)] = 3
    retry_seconds: Annotated[float, Meta(ge=0)] = 300
    stall_seconds: Amount = 120
    check_seconds: Amount = 600
    heartbeat_seconds: Annotated[float, Meta(ge=1, le=3600)] = 30
    """How long a cluster's worker may be silent before another takes its agents."""
    piped_bytes: Annotated[int, Meta(gt=0, le=1 << 30)] = 10 << 20
    # These only go up. Any project may lower a limit, and could so put aside an agent that outranks its own.
    agent_file_bytes: Annotated[int, Meta(ge=MAX_USER_FILE_BYTES, le=1 << 30)] = MAX_USER_FILE_BYTES
    frontmatter_bytes: Annotated[int, Meta(ge=64 << 10)] = 64 << 10
    frontmatter_depth: Annotated[int, Meta(ge=20, le=DEEPEST_FRONTMATTER)] = 20


DEFAULT_LIMITS = Limits()


class SandboxSettings(_Table, frozen=True):
    backend: Backend | Literal["auto"] = "auto"
    readable: tuple[str, ...] = ()
    """Hidden paths that commands may read, such as a toolchain in the home folder."""
    pass_env: tuple[str, ...] = ()
    """Variables that commands get although they look like secrets. Never a provider's key."""


class SearchSettings(_Table, frozen=True):
    """The service behind WebSearch."""

    service: Literal["brave", "searxng", "tavily"]
    base_url: str | None = None
    key_variable: str | None = None


class Settings(_Table, frozen=True):
    version: Literal[1] = 1
    model: str | None = None
    writable: tuple[str, ...] = ()
    """Agents whose shell may write although they have no editing tool."""
    undo: bool = True
    """Whether snapshots are taken around commands."""
    providers: dict[str, ProviderSettings] = {}
    models: dict[str, ModelSettings] = {}
    limits: Limits = DEFAULT_LIMITS
    sandbox: SandboxSettings = SandboxSettings()
    search: SearchSettings | None = None
