"""Whether spans are wanted, and where. This loads nothing of OpenTelemetry.

Only the process's own environment counts. `env` in a settings file was written for Claude Code, and a
repository must not choose where a record of the user's work goes.
"""

import os
import sys
from collections.abc import Iterable
from importlib.util import find_spec

from msgspec import Struct

_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_EXTRA = ("opentelemetry.sdk", "opentelemetry.exporter.otlp.proto.http")
_DEFAULT_COLLECTOR = "http://localhost:4318"
_FLUSH_MILLISECONDS = 2000


class Wanted(Struct, frozen=True, kw_only=True):
    endpoint: str | None
    """None for the tracer provider that the program has set."""
    has_content: bool
    flush_seconds: float


class Off(Struct, frozen=True):
    obstacle: str | None = None
    """Set when the user did ask for spans."""
    choice: str | None = None
    """What turned them off on purpose, which deserves no warning."""


def read_settings() -> Wanted | Off:
    exporters = {name.strip() for name in _variable("OTEL_TRACES_EXPORTER").lower().split(",")} - {""}
    if _variable("OTEL_SDK_DISABLED").lower() == "true":
        return Off(choice="OTEL_SDK_DISABLED is true.")
    if _program_has_a_provider():
        return _wanted(None)
    own, shared = _variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), _variable("OTEL_EXPORTER_OTLP_ENDPOINT")
    if "none" in exporters:
        return Off(choice="OTEL_TRACES_EXPORTER is none.")
    if not (exporters or own or shared):
        return Off()
    # Claude Code sends only the signals that are named, so its users' collector may expect no spans.
    if not (exporters or own) and _variable("CLAUDE_CODE_ENABLE_TELEMETRY"):
        return Off(choice="with CLAUDE_CODE_ENABLE_TELEMETRY set, it also needs OTEL_TRACES_EXPORTER=otlp.")
    endpoint = own or f"{(shared or _DEFAULT_COLLECTOR).removesuffix('/')}/v1/traces"
    obstacle = _obstacle(exporters, endpoint)
    return Off(obstacle) if obstacle else _wanted(endpoint)


def describe_tracing(set_by_settings: Iterable[str]) -> str:
    """For `depute doctor`. `set_by_settings` are the variables in the `env` of settings files."""
    if isinstance(settings := read_settings(), Wanted):
        content = "with" if settings.has_content else "without"
        return f"on, to {settings.endpoint or 'the global tracer provider'}, {content} prompts and results"
    if reason := settings.obstacle or settings.choice:
        return f"off: {reason}"
    is_misplaced = any(name.startswith("OTEL_") for name in set_by_settings)
    return (
        "off: OTEL_* variables count in your environment, not in `env` of settings" if is_misplaced else "off"
    )


def _wanted(endpoint: str | None) -> Wanted:
    wait = _variable("OTEL_BSP_EXPORT_TIMEOUT")
    return Wanted(
        endpoint=endpoint,
        has_content=_variable(_CAPTURE).lower() in ("true", "span_only", "span_and_event"),
        flush_seconds=(int(wait) if wait.isdecimal() and len(wait) < 10 else _FLUSH_MILLISECONDS) / 1000,
    )


def _obstacle(exporters: set[str], endpoint: str) -> str | None:
    protocol = _variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or _variable("OTEL_EXPORTER_OTLP_PROTOCOL")
    if exporters and "otlp" not in exporters:
        return f"OTEL_TRACES_EXPORTER is {min(exporters)}, and depute has only otlp."
    if protocol.lower() == "grpc":
        return (
            "depute does not speak gRPC. Set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf, "
            "and OTEL_EXPORTER_OTLP_TRACES_ENDPOINT to the collector's HTTP address."
        )
    if not endpoint.lower().startswith(("http://", "https://")):
        return "the collector's address must begin with http:// or https://."
    if not _has_the_extra():
        return 'it needs the extra `otel`. Run `pip install ".[otel]"` in a clone of depute.'
    return None


def _has_the_extra() -> bool:
    try:
        return all(map(find_spec, _EXTRA))
    except ModuleNotFoundError:
        return False


def _program_has_a_provider() -> bool:
    # Another thread may be halfway through importing it, for the MCP client.
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None or not hasattr(trace, "get_tracer_provider"):
        return False
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider | trace.NoOpTracerProvider)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
