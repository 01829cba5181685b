"""JSON that survives what models and file names put in it."""

import json
import re
import zlib
from typing import Any, TypeVar

import msgspec

from depute.providers.failures import AttemptError, Kind

T = TypeVar("T")

_OBJECT = msgspec.json.Decoder(dict[str, Any])
_UNPORTABLE = re.compile(r"[^a-zA-Z0-9_-]")


def encode(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        # Going through UTF-16 joins the halves of a pair that was split, and replaces a lone one.
        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False, separators=(",", ":"))
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def decode(data: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    try:
        return decoder.decode(data)
    except (ValueError, msgspec.DecodeError, RecursionError):
        text = data.decode(errors="replace")
    try:
        # Slower, but it takes lone surrogates and bytes that are not UTF-8.
        event: T = msgspec.convert(json.loads(text, strict=False), decoder.type, strict=False)
    except (ValueError, msgspec.DecodeError, RecursionError):
        raise AttemptError(Kind.BROKEN, f"the server sent an event that cannot be read: {text}") from None
    return event


def as_object(arguments: str) -> dict[str, Any] | None:
    try:
        return _OBJECT.decode(arguments)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None


def replayable(arguments: str) -> str:
    """Servers parse the calls in a history, and refuse a request for one that the model got wrong."""
    return "{}" if as_object(arguments) is None else arguments


def portable(name: str) -> str:
    """A call's id or tool name in the form that the strictest servers demand. Distinct ones stay distinct."""
    if 0 < len(name) <= 64 and not _UNPORTABLE.search(name):
        return name
    return f"{_UNPORTABLE.sub('_', name[:55])}_{zlib.crc32(name.encode(errors='replace')):08x}"
