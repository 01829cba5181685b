"""Sizing each request to the model's window and the budget, and sending it."""

import asyncio
from typing import Any

from msgspec import Struct

from depute.core.errors import ContextOverflowError
from depute.core.events import Recorder
from depute.core.model import CacheTtl, Effort, Model, Reply, Request, Usage
from depute.core.text import estimate_tokens
from depute.loop.billing import Meter, Tariff, require
from depute.loop.budget import Budget, Spend
from depute.loop.conversation import Conversation

USEFUL_OUTPUT = 1024
LEAST_OUTPUT = 128


class Manner(Struct, frozen=True, kw_only=True):
    """What stays the same in all of an agent's requests."""

    window: int
    output_tokens: int
    effort: Effort | None = None
    cache_ttl: CacheTtl = "5m"
    output_schema: dict[str, Any] | None = None


class Requester:
    def __init__(self, model: Model, manner: Manner, budget: Budget, recorder: Recorder) -> None:
        self.window = manner.window
        self.interrupted_text = ""
        """What had arrived of a reply when its request was cancelled."""
        self._output_tokens = min(manner.output_tokens, model.info.max_output, manner.window // 4)
        self._model = model
        self._manner = manner
        self._tariff = Tariff(model.info.price, manner.cache_ttl)
        self._budget = budget
        self._recorder = recorder

    def allow_longer_replies(self) -> None:
        self._output_tokens = min(self._output_tokens * 2, self._model.info.max_output)

    def affordable_bytes(self, conversation: Conversation) -> float:
        """How much tool output can be taken in while a closing turn can still be paid for."""
        return self._tariff.affordable_growth(conversation.most_tokens, USEFUL_OUTPUT, self._budget.unspent)

    async def send(self, conversation: Conversation, *, last: bool = False, plain: bool = False) -> Reply:
        """`last` asks for text, and may use all the budget. `plain` is no part of the report.

        Raises `OutOfBudgetError` unless the request can be paid for, with a closing one after it if need be.
        """
        window_room = self.window - conversation.likely_tokens
        if window_room < LEAST_OUTPUT:
            raise ContextOverflowError(
                f"The prompt takes about {conversation.likely_tokens:,} tokens, and the window of "
                f"{self._model.info.name} holds {self.window:,}. Shorten it, or use a larger model."
            )
        prompt, wanted = conversation.most_tokens, min(self._output_tokens, window_room)
        least = min(wanted, LEAST_OUTPUT if last else USEFUL_OUTPUT)
        closing = Spend() if last else self._tariff.worst_case(conversation.likely_tokens + least, least)

        def choose_output(unspent: Spend) -> int:
            require(self._tariff.worst_case(prompt, least) + closing, unspent)
            return int(max(least, min(wanted, self._tariff.affordable_output(prompt, unspent - closing))))

        await self._recorder.flush()
        meter, usage = Meter(self._budget, self._tariff, self._recorder), None
        try:
            request = Request(
                system=conversation.system,
                tools=conversation.tools,
                messages=conversation.messages,
                max_output=await meter.reserve(prompt, choose_output),
                effort=self._manner.effort,
                cache_ttl=self._manner.cache_ttl,
                may_call_tools=not last,
                output_schema=None if plain else self._manner.output_schema,
            )
            reply = await self._model.complete(request, meter)
            usage = reply.usage or _estimated_usage(conversation, reply)
        except asyncio.CancelledError:
            self.interrupted_text = "" if plain else "".join(meter.streamed)
            raise
        finally:
            meter.settle(usage)
        return reply


def _estimated_usage(conversation: Conversation, reply: Reply) -> Usage:
    written = reply.text + "".join(call.arguments for call in reply.calls)
    return Usage(conversation.likely_tokens, estimate_tokens(written))
