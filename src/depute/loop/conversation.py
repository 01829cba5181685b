"""An agent's history. It changes only by applying events, so replaying a journal rebuilds it."""

from collections.abc import Collection, Iterable

import msgspec

from depute.core.events import (
    Briefing,
    Compacted,
    Event,
    Forked,
    Past,
    Preamble,
    Prompted,
    Replied,
    Resumed,
    Started,
    ToolFinished,
    ToolStarted,
    TurnedAway,
)
from depute.core.messages import IMAGE_BYTES, Block, Message, Text, ToolCall, ToolResult
from depute.core.model import Reply
from depute.core.text import BYTES_PER_TOKEN, byte_size

# What a server adds of its own: around each block, and to explain tools.
_BLOCK_OVERHEAD = 32
_REQUEST_OVERHEAD = 600
# A count this far below the text's size comes from a server that leaves out what it had cached.
_IMPLAUSIBLE_BYTES_PER_TOKEN = 10


class Step(msgspec.Struct, frozen=True):
    """The latest reply, while nothing has followed it but some of its results."""

    reply: Reply
    number: int
    unanswered: list[ToolCall]
    begun: Collection[str]


class Conversation:
    def __init__(self, preamble: Preamble) -> None:
        self.orders: list[str] = []
        """All that the caller has said, which survives compaction word for word."""
        self._replies = 0
        self._model = ""
        self._restart(preamble)

    def _restart(self, preamble: Preamble) -> None:
        self.preamble = preamble
        self.preamble_bytes = byte_size(preamble.system) + len(msgspec.json.encode(preamble.tools))
        self._sent: list[Message] = []
        self._latest: Reply | None = None
        self._awaited: list[ToolCall] = []
        self._begun: set[str] = set()
        self._results: dict[str, ToolResult] = {}
        self._reports: list[Text] = []
        self._briefings: list[Text] = []
        self._prompts: list[Text] = []
        self.briefed_on: set[str] = set()
        """The files of instructions that it has been given since it began afresh."""
        self._bytes = self._uncounted_bytes = self.preamble_bytes
        self._counted_tokens = 0

    def apply(self, event: Event) -> None:
        match event:
            case Prompted(text, from_caller, about):
                self.orders += [text] * from_caller
                self._prompts.append(Text(text, remark=None if from_caller else about or "news"))
                self._grow(text)
                self._brief(event.effects.briefings)
            case ToolStarted(call_id):
                self._begun.add(call_id)
            case ToolFinished(result, effects):
                self._reports += [Text(result.content, remark="news")] * bool(
                    effects.reports or effects.skill
                )
                self._results[result.call_id] = result
                self._grow(result.content, len(result.images) * IMAGE_BYTES)
                self._brief(effects.briefings)
            case TurnedAway():
                self._begun.clear()
            case Replied(reply):
                self._add_reply(reply)
            case Started():
                self._restart(Preamble(event.system, event.tools, event.gist))
                self._model = event.model
            case Resumed(started):
                self._resume(started)
            case Compacted(opening, preamble=preamble):
                self._restart(preamble or self.preamble)
                self.apply(Prompted(opening))
            case Forked(history):
                self._inherit(history)

    def _resume(self, started: Started) -> None:
        # It was stopped before it did anything, perhaps before its MCP tools had come.
        if self._bytes == self.preamble_bytes and not self._begun:
            self.apply(started)
        elif started.model != self._model:  # Its tokenizer may count more.
            self._model, self._counted_tokens, self._uncounted_bytes = started.model, 0, self._bytes

    def _brief(self, briefings: Iterable[Briefing]) -> None:
        for briefing in briefings:
            if briefing.file not in self.briefed_on:
                self.briefed_on.update(filter(None, [briefing.file]))
                self._briefings.append(Text(briefing.text, remark="news"))
                self._grow(briefing.text)

    def _inherit(self, history: Iterable[Past]) -> None:
        for event in history:
            self.apply(event)
        for call in self.step.unanswered if self.step else ():
            self.apply(
                ToolFinished(ToolResult(call.id, "The result goes to the original, not to this copy."))
            )
        self.orders.clear()

    def _add_reply(self, reply: Reply) -> None:
        self._replies += 1
        if not reply.blocks:
            return
        self._sent += [*self._unsent(), Message("assistant", reply.blocks)]
        self._latest, self._awaited = reply, reply.calls
        self._begun, self._results, self._reports, self._briefings, self._prompts = set(), {}, [], [], []
        self._grow(reply.text + "".join(call.arguments for call in reply.calls))
        if reply.usage and reply.usage.total_tokens * _IMPLAUSIBLE_BYTES_PER_TOKEN > self._bytes:
            self._counted_tokens, self._uncounted_bytes = reply.usage.total_tokens, _BLOCK_OVERHEAD

    def _grow(self, text: str, more_bytes: int = 0) -> None:
        size = byte_size(text) + more_bytes + _BLOCK_OVERHEAD
        self._bytes += size
        self._uncounted_bytes += size

    def _unsent(self) -> list[Message]:
        """Results stand in the order of their calls, whichever finished first."""
        results = (self._results[call.id] for call in self._awaited if call.id in self._results)
        blocks: tuple[Block, ...] = (*results, *self._prompts, *self._briefings)
        return [Message("user", blocks)] if blocks else []

    @property
    def messages(self) -> tuple[Message, ...]:
        return (*self._sent, *self._unsent())

    @property
    def step(self) -> Step | None:
        if self._latest is None or self._prompts:
            return None
        unanswered = [call for call in self._awaited if call.id not in self._results]
        return Step(self._latest, self._replies, unanswered, frozenset(self._begun))

    @property
    def unanswered(self) -> list[Text]:
        """What the model has yet to see, and a summary must not stand in for."""
        return [*self._reports, *self._prompts, *self._briefings]

    def has_begun(self, call_id: str) -> bool:
        return call_id in self._begun

    @property
    def awaits_a_reply(self) -> bool:
        return bool(self._results or self._prompts)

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
