"""What the three protocols have in common."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import msgspec
from msgspec.structs import astuple, replace

from depute.core.messages import Image, Message, ReplyBlock, Text, ToolCall
from depute.core.model import Reply, Request, Usage
from depute.core.text import well_formed
from depute.providers.failures import AttemptError, Kind
from depute.providers.known import Quirks
from depute.providers.wire.codec import encode
from depute.providers.wire.search import Findings

Json = dict[str, Any]

EMPTY = "(empty)"
"""Stands in for a message or a result with nothing in it, which many servers refuse."""

_WORTH_REMEMBERING = 16
_MOST_TOKENS = 10**10
_REPLY = msgspec.json.Decoder(Reply)


class Reader(ABC):
    """Builds one reply from the events of one response."""

    def __init__(self, quirks: Quirks, on_text: Callable[[str], None]) -> None:
        self._quirks = quirks
        self._on_text = on_text
        self._unshown: list[str] = []
        self.finished = False
        self.writing = False
        """Output is flowing, so silence now is a stall and not thought."""

    def read(self, events: Iterable[bytes]) -> bool:
        """Whether any of these events took the reply further."""
        progressed = False
        try:
            for data in events:
                if data and not self.finished:
                    progressed |= self._read(data)
        finally:
            if self._unshown:  # What arrived together is shown together, so a busy run does less for it.
                text, self._unshown = "".join(self._unshown), []
                self._on_text(well_formed(text))
        return progressed

    def reply(self) -> Reply:
        if not self._is_whole():
            raise AttemptError(Kind.BROKEN, "the stream ended before the reply was whole")
        return self._reply()

    def _show(self, delta: str) -> None:
        self._unshown.append(delta)

    def _is_whole(self) -> bool:
        return self.finished

    @abstractmethod
    def _read(self, data: bytes) -> bool: ...

    @abstractmethod
    def _reply(self) -> Reply: ...


class Adapter(ABC):
    route: ClassVar[str]
    reader: ClassVar[type[Reader]]

    def __init__(self, model: str, conversations: int) -> None:
        self._model = model
        self._capacity = conversations
        self._remembered: dict[int, tuple[Quirks, tuple[Message, ...], list[bytes]]] = {}

    @abstractmethod
    def body(self, request: Request, quirks: Quirks) -> bytes: ...

    def findings(self, reply: Reply) -> Findings:
        """What the search that a request asked for brought."""
        return Findings(None, failure="this protocol has none")

    @abstractmethod
    def _items(self, message: Message, quirks: Quirks) -> list[Json]:
        """One message, as one or more of the protocol's own."""

    def _history(self, messages: tuple[Message, ...], quirks: Quirks) -> list[bytes]:
        """Each message's JSON. History only grows, so a long one is encoded once and not on every turn."""
        key = id(messages[0])
        earlier_quirks, earlier, parts = self._remembered.pop(key, (quirks, (), []))
        if earlier_quirks != quirks or messages[: len(earlier)] != earlier:
            parts = []
        parts += [encode(self._items(message, quirks))[1:-1] for message in messages[len(parts) :]]
        if len(messages) >= _WORTH_REMEMBERING:
            self._remembered[key] = quirks, messages, parts
            if len(self._remembered) > self._capacity:
                del self._remembered[next(iter(self._remembered))]
        return parts.copy()


def assemble(fields: Json, name: str, parts: list[bytes]) -> bytes:
    """A request's body: the fields that have a value, then a list of parts that are already JSON."""
    head = encode({field: value for field, value in fields.items() if value is not None})
    return b"".join((head[:-1], f',"{name}":['.encode(), b",".join(parts), b"]}"))


def filled(text: str) -> str:
    return EMPTY if not text or text.isspace() else text


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"


def objects(value: Any) -> list[Json]:
    """The objects in what should be a list of them."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


class TokenDetails(msgspec.Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


def split_usage(prompt: int, output: int, details: TokenDetails | None) -> Usage:
    """OpenAI's count of the prompt includes what was read from the cache and written to it."""
    read, written = (details.cached_tokens or 0, details.cache_write_tokens or 0) if details else (0, 0)
    return Usage(max(0, prompt - read - written), output, read, written)


def settle(reply: Reply, history: tuple[Message, ...]) -> Reply:
    """Makes a reply fit to store and to replay: whole characters, and a distinct id on every call.

    Counts that cannot be true are dropped, so that the request is charged by an estimate.
    """
    if reply.usage and not all(0 <= count <= _MOST_TOKENS for count in astuple(reply.usage)):
        reply = replace(reply, usage=None)
    taken = set()
    if reply.calls:
        taken = {block.id for message in history for block in message.blocks if type(block) is ToolCall}
    blocks: list[ReplyBlock] = []
    for block in _REPLY.decode(encode(reply)).blocks:
        if isinstance(block, ToolCall):
            if not block.id or block.id in taken:
                # Nine letters and digits is the one form that every server takes.
                block = replace(block, id=os.urandom(5).hex()[:9])
            if not block.arguments.strip() and reply.stop == "done":
                block = replace(block, arguments="{}")
            taken.add(block.id)
        if block != Text(""):
            blocks.append(block)
    return replace(reply, blocks=tuple(blocks))
