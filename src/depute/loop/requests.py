"""Sending one request within the model's window and the budget, and charging for it."""

import math
from typing import Any

from msgspec import Struct

from depute.core.errors import ContextOverflowError
from depute.core.events import Charged, Recorder, Retrying, TextDelta
from depute.core.model import FREE, CacheTtl, Effort, Model, Reply, Request, Usage
from depute.core.text import estimate_tokens
from depute.loop.budget import Budget, Spend
from depute.loop.conversation import Conversation
from depute.loop.outcome import CannotGoOnError, Ending

USEFUL_OUTPUT = 1024
LEAST_OUTPUT = 128


class Manner(Struct, frozen=True, kw_only=True):
    """What stays the same in all of an agent's requests."""

    window: int
    effort: Effort | None = None
    cache_ttl: CacheTtl = "5m"
    output_schema: dict[str, Any] | None = None


class Requester:
    def __init__(
        self, model: Model, manner: Manner, budget: Budget, recorder: Recorder, output_tokens: int
    ) -> None:
        self.window = manner.window
        self.output_tokens = min(output_tokens, model.info.max_output, manner.window // 4)
        self._model = model
        self._manner = manner
        self._budget = budget
        self._recorder = recorder
        self._held: Spend | None = None
        self._worst = Spend()
        self._billed = False

    def allow_longer_replies(self) -> None:
        self.output_tokens = min(self.output_tokens * 2, self._model.info.max_output)

    async def shortage(self, conversation: Conversation) -> Ending | None:
        """What runs out unless this is the closing turn. Waits while other requests hold the room."""
        needed = self._worst_case(conversation.most_tokens, USEFUL_OUTPUT) + self._closing_turn(conversation)
        return await self._wait_for(needed)

    def affordable_bytes(self, conversation: Conversation) -> float:
        """How much tool output can be taken in while a closing turn can still be paid for."""
        spare = self._budget.unspent - self._worst_case(conversation.most_tokens, USEFUL_OUTPUT)
        return _how_many(
            self._worst_case(conversation.most_tokens + 1, 0) - self._worst_case(conversation.most_tokens, 0),
            spare,
        )

    async def send(self, conversation: Conversation, *, last: bool = False, plain: bool = False) -> Reply:
        """`last` asks for text, and may use all the room. `plain` leaves out the report's schema."""
        window_room = self.window - conversation.likely_tokens
        if window_room < LEAST_OUTPUT:
            raise ContextOverflowError(
                f"The prompt takes about {conversation.likely_tokens:,} tokens, and the window of "
                f"{self._model.info.name} holds {self.window:,}. Shorten it, or use a larger model."
            )
        await self._recorder.flush()
        prompt = conversation.most_tokens
        await self._require(self._worst_case(prompt, LEAST_OUTPUT))
        max_output = min(self.output_tokens, window_room, self._affordable_output(conversation, last=last))
        request = Request(
            system=conversation.system,
            tools=conversation.tools,
            messages=conversation.messages,
            max_output=int(max_output),
            effort=self._manner.effort,
            cache_ttl=self._manner.cache_ttl,
            may_call_tools=not last,
            output_schema=None if plain else self._manner.output_schema,
        )
        self._worst = self._worst_case(prompt, request.max_output)
        self._hold()
        usage = None
        try:
            reply = await self._model.complete(request, self)
            usage = reply.usage or _estimated_usage(conversation, reply)
        finally:
            self._settle(usage)
        return reply

    def began(self) -> None:
        self._billed = True

    def text(self, delta: str) -> None:
        self._recorder.emit(TextDelta(delta))

    async def retrying(self, attempt: int, delay: float, reason: str) -> None:
        if self._billed:
            self._settle(None)
            await self._require(self._worst)
            self._hold()
        self._recorder.emit(Retrying(attempt, delay, reason))

    def _worst_case(self, prompt: int, output: int) -> Spend:
        price = self._model.info.price or FREE
        usages = (Usage(prompt, output), Usage(output_tokens=output, cache_creation_input_tokens=prompt))
        return Spend(max(price.cost(usage, self._manner.cache_ttl) for usage in usages), prompt + output)

    def _closing_turn(self, conversation: Conversation) -> Spend:
        return self._worst_case(conversation.likely_tokens + USEFUL_OUTPUT, USEFUL_OUTPUT)

    def _affordable_output(self, conversation: Conversation, *, last: bool) -> float:
        prompt = conversation.most_tokens
        spare = self._budget.room - self._worst_case(prompt, 0)
        each = self._worst_case(prompt, 1) - self._worst_case(prompt, 0)
        tokens = _how_many(each, spare if last else spare - self._closing_turn(conversation))
        return max(tokens - 1, LEAST_OUTPUT)

    async def _wait_for(self, needed: Spend) -> Ending | None:
        while not needed.fits(room := self._budget.room):
            if not await self._budget.wait_for_room():
                if needed.usd > room.usd:
                    return Ending("max_budget", "The budget cannot cover more work. Raise --max-budget-usd.")
                return Ending("max_tokens", "The token limit cannot cover more work. Raise --max-tokens.")
        return None

    async def _require(self, needed: Spend) -> None:
        if ending := await self._wait_for(needed):
            raise CannotGoOnError(ending)

    def _hold(self) -> None:
        self._budget.hold(self._worst)
        self._held, self._billed = self._worst, False

    def _settle(self, usage: Usage | None) -> None:
        held, self._held = self._held, None
        if held is None:
            return
        price = self._model.info.price
        if usage:
            spent = Spend((price or FREE).cost(usage, self._manner.cache_ttl), usage.total_tokens)
            self._recorder.emit(Charged(usage, spent.usd if price else None))
        elif self._billed:
            spent = held
            self._recorder.emit(Charged(Usage(), held.usd if price else None, int(held.tokens)))
        else:
            spent = Spend()
        self._budget.settle(held, spent)


def _how_many(each: Spend, room: Spend) -> float:
    return min(room.tokens / each.tokens, room.usd / each.usd if each.usd > 0 else math.inf)


def _estimated_usage(conversation: Conversation, reply: Reply) -> Usage:
    written = reply.text + "".join(call.arguments for call in reply.calls)
    return Usage(conversation.likely_tokens, estimate_tokens(written))
