"""What Ollama's own API tells and its OpenAI-style one does not."""

import msgspec
from msgspec import Struct

from depute.providers.connection import PATIENCE, Connection
from depute.providers.failures import AttemptError, Kind, explain

_LISTING_SECONDS = 1
_REPORT_SECONDS = 10


class _Entry(Struct):
    name: str
    context_length: int = 0


class _Listing(Struct):
    models: list[_Entry] | None = None


class _Card(Struct):
    capabilities: list[str] | None = None


async def installed(connection: Connection) -> list[str]:
    """The models that can chat, or none if no server answers at once."""
    entries = await _list(connection, "tags", _LISTING_SECONDS)
    return [entry.name for entry in entries if "embed" not in entry.name]


async def window_in_force(connection: Connection, model: str) -> int | None:
    """Loads the model, because the server settles its window only then, from its memory and settings."""
    try:
        body = msgspec.json.encode({"model": model, "stream": False})
        seconds = connection.limits.stall_seconds * PATIENCE
        await connection.fetch(_url(connection, "generate"), body, timeout=seconds)
    except AttemptError as failure:
        if failure.kind in (Kind.UNREACHABLE, Kind.WRONG_KEY, Kind.WRONG_MODEL):
            raise explain(failure, connection.endpoint, model) from None
        return None
    names = (model.lower(), f"{model.lower()}:latest")
    running = await _list(connection, "ps", _REPORT_SECONDS)
    return next((entry.context_length for entry in running if entry.name.lower() in names), 0) or None


async def sees_images(connection: Connection, model: str) -> bool | None:
    """None from a server that is too old to say."""
    try:
        body = msgspec.json.encode({"model": model})
        answer = await connection.fetch(_url(connection, "show"), body, timeout=_REPORT_SECONDS)
        capabilities = msgspec.json.decode(answer, type=_Card).capabilities
    except (AttemptError, msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    return "vision" in capabilities if capabilities else None


async def _list(connection: Connection, route: str, seconds: float) -> list[_Entry]:
    try:
        answer = await connection.fetch(_url(connection, route), timeout=seconds)
        return msgspec.json.decode(answer, type=_Listing).models or []
    except (AttemptError, msgspec.DecodeError, UnicodeError, RecursionError):
        return []


def _url(connection: Connection, route: str) -> str:
    return f"{connection.endpoint.base.removesuffix('/v1')}/api/{route}"
