"""A conversation, in a form that belongs to no provider."""

from typing import Any, Literal

from msgspec import Struct


class _Block(Struct, frozen=True, omit_defaults=True):
    pass


class Text(_Block, frozen=True, tag="text"):
    text: str
    extra: dict[str, Any] | None = None
    """Fields that the provider wants back with this block."""
    remark: str | None = None
    """Set where the runtime speaks in the user's role: what about, or else "news"."""


INTERRUPTED = "The user interrupted your earlier work. Take it up again only if their latest message asks."
"""The remark that follows such a message."""


class ToolCall(_Block, frozen=True, tag="tool_call"):
    id: str
    name: str
    arguments: str
    """JSON as the model wrote it, which may be malformed or cut off."""
    extra: dict[str, Any] | None = None


IMAGE_BYTES = 6000
"""The text that an image counts as, in a window and in a budget."""


class Image(Struct, frozen=True):
    media_type: str
    data: str
    """In base 64."""


class ToolResult(_Block, frozen=True, tag="tool_result"):
    call_id: str
    content: str
    is_error: bool = False
    images: tuple[Image, ...] = ()


class Opaque(_Block, frozen=True, tag="opaque"):
    """A block that only its protocol understands, such as signed thinking. It is replayed unchanged."""

    protocol: str
    data: dict[str, Any]


ReplyBlock = Text | ToolCall | Opaque
Block = ReplyBlock | ToolResult


class Message(Struct, frozen=True):
    """Roles alternate. In a user message, the results of all the previous calls come before any text."""

    role: Literal["user", "assistant"]
    blocks: tuple[Block, ...]

    @property
    def text(self) -> str:
        return "\n\n".join(block.text for block in self.blocks if isinstance(block, Text))


class ToolSpec(Struct, frozen=True):
    """A tool as a model sees it."""

    name: str
    description: str
    schema: dict[str, Any]
