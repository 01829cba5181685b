"""An agent's history. It changes only by applying events, so replaying a journal rebuilds it."""

import msgspec

from depute.core.events import Compacted, Event, Prompted, Replied, ToolFinished
from depute.core.messages import Block, Message, Text, ToolCall, ToolResult, ToolSpec
from depute.core.model import Reply
from depute.core.text import BYTES_PER_TOKEN, byte_size

# What a server adds of its own: around each block, and to explain tools.
_BLOCK_OVERHEAD = 32
_REQUEST_OVERHEAD = 600
# A count this far below the text's size comes from a server that leaves out what it had cached.
_IMPLAUSIBLE_BYTES_PER_TOKEN = 10


class Conversation:
    def __init__(self, system: str, tools: tuple[ToolSpec, ...]) -> None:
        self.system = system
        self.tools = tools
        self.preamble_bytes = byte_size(system) + len(msgspec.json.encode(tools))
        self._restart()

    def _restart(self) -> None:
        self._sent: list[Message] = []
        self._awaited: list[ToolCall] = []
        self._results: dict[str, ToolResult] = {}
        self._prompts: list[Text] = []
        self._bytes = self._uncounted_bytes = self.preamble_bytes
        self._counted_tokens = 0

    def apply(self, event: Event) -> None:
        match event:
            case Prompted(text):
                self._prompts.append(Text(text))
                self._grow(text)
            case ToolFinished(result):
                self._results[result.call_id] = result
                self._grow(result.content)
            case Replied(reply):
                self._add_reply(reply)
            case Compacted(opening):
                self._restart()
                self.apply(Prompted(opening))

    def _add_reply(self, reply: Reply) -> None:
        if not reply.blocks:
            return
        self._sent = [*self.messages, Message("assistant", reply.blocks)]
        self._awaited, self._results, self._prompts = reply.calls, {}, []
        self._grow(reply.text + "".join(call.arguments for call in reply.calls))
        if reply.usage and reply.usage.total_tokens * _IMPLAUSIBLE_BYTES_PER_TOKEN > self._bytes:
            self._counted_tokens, self._uncounted_bytes = reply.usage.total_tokens, _BLOCK_OVERHEAD

    def _grow(self, text: str) -> None:
        size = byte_size(text) + _BLOCK_OVERHEAD
        self._bytes += size
        self._uncounted_bytes += size

    @property
    def messages(self) -> tuple[Message, ...]:
        """Results stand in the order of their calls, whichever finished first."""
        results = (self._results[call.id] for call in self._awaited if call.id in self._results)
        blocks: tuple[Block, ...] = (*results, *self._prompts)
        return (*self._sent, Message("user", blocks)) if blocks else tuple(self._sent)

    @property
    def unanswered(self) -> list[str]:
        return [prompt.text for prompt in self._prompts]

    @property
    def has_replies(self) -> bool:
        return bool(self._sent)

    @property
    def likely_tokens(self) -> int:
        return self._counted_tokens + self._uncounted_bytes // BYTES_PER_TOKEN

    @property
    def most_tokens(self) -> int:
        """A bound for budgets: no tokenizer makes more than one token of a byte."""
        return (
            self._counted_tokens + self._uncounted_bytes + (0 if self._counted_tokens else _REQUEST_OVERHEAD)
        )
