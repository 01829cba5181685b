"""Bedrock's request signatures and binary event frames. Only a run on Bedrock imports this."""

import struct

import msgspec
from botocore.auth import SigV4Auth  # type: ignore[import-untyped]
from botocore.awsrequest import AWSRequest  # type: ignore[import-untyped]
from botocore.credentials import ReadOnlyCredentials  # type: ignore[import-untyped]
from botocore.eventstream import EventStreamBuffer, ParserError  # type: ignore[import-untyped]
from msgspec import Struct
from yarl import URL

from depute.providers.clouds.sign_in import Grant
from depute.providers.sse import Parser


def signature(grant: Grant, url: str, body: bytes) -> dict[str, str]:
    """The headers that sign a request, whose address counts in the form in which aiohttp sends it."""
    request = AWSRequest("POST", str(URL(url)), data=body)
    keys = ReadOnlyCredentials(grant.access_key, grant.secret_key, grant.token or None)
    SigV4Auth(keys, "bedrock", grant.region).add_auth(request)
    return {name.lower(): value for name, value in request.headers.items()}


class _Payload(Struct):
    event: bytes = msgspec.field(default=b"", name="bytes")
    message: str = ""


class FrameParser(Parser):
    """A frame wraps one event of the Messages protocol, or reports a failure, which becomes such an event."""

    def __init__(self) -> None:
        super().__init__()
        self._frames = EventStreamBuffer()

    def _events(self, chunk: bytes) -> list[bytes]:
        self._frames.add_data(chunk)
        events = []
        try:
            for frame in self._frames:
                events.append(_event(frame.headers, frame.payload))
        except (ParserError, ValueError, KeyError, struct.error, RecursionError):
            # As an event, so that the frames before it count however the bytes were split.
            events.append(_failure("unreadable", "the server sent a frame that cannot be read"))
        return events


def _event(headers: dict[str, str], data: bytes) -> bytes:
    payload = msgspec.json.decode(data or b"{}", type=_Payload)
    if failure := headers.get(":exception-type") or headers.get(":error-code"):
        return _failure(failure, payload.message or headers.get(":error-message") or failure)
    return payload.event


def _failure(kind: str, message: str) -> bytes:
    return msgspec.json.encode({"type": "error", "error": {"type": kind, "message": message}})
