"""A scripted model, for testing code that runs agents. It says nothing about how a real model would do."""

import inspect
import json
from collections.abc import Awaitable, Callable, Iterable
from itertools import count
from typing import Any

from msgspec.structs import replace

from depute.core.errors import ModelError
from depute.core.messages import Text, ToolCall, ToolResult
from depute.core.model import FREE, ModelInfo, Price, Reply, Request, Watcher

__all__ = ["ModelError", "Price", "Reply", "Request", "ScriptedModel", "call"]

Turn = str | ToolCall | list[str | ToolCall] | Reply | Exception


def call(tool: str, /, **arguments: Any) -> ToolCall:
    """A tool call for a script."""
    return ToolCall("", tool, json.dumps(arguments))


class ScriptedModel:
    """Replies with each turn of a list in order, or with what a function makes of each request.

    A turn is text, a `call`, a list of those, a whole `Reply`, or an exception to raise.
    """

    def __init__(
        self,
        script: Iterable[Turn] | Callable[[Request], Turn | Awaitable[Turn]],
        *,
        window: int = 200_000,
        price: Price | None = FREE,
    ) -> None:
        self.info = ModelInfo(name="scripted", window=window, max_output=64_000, price=price)
        self.requests: list[Request] = []
        self._script = script if callable(script) else iter(script)
        self._numbers = count(1)

    @property
    def results(self) -> list[ToolResult]:
        """The tool results in the latest request."""
        messages = self.requests[-1].messages if self.requests else ()
        return [block for message in messages for block in message.blocks if isinstance(block, ToolResult)]

    async def complete(self, request: Request, watcher: Watcher) -> Reply:
        await watcher.sending()
        self.requests.append(request)
        reply = self._as_reply(await self._next_turn(request))
        watcher.began()
        if reply.text:
            watcher.text(reply.text)
        return reply

    async def _next_turn(self, request: Request) -> Turn:
        if not callable(self._script):
            return next(
                self._script, ModelError(f"The script has no reply for request {len(self.requests)}.")
            )
        turn = self._script(request)
        return await turn if inspect.isawaitable(turn) else turn

    def _as_reply(self, turn: Turn) -> Reply:
        if isinstance(turn, Exception):
            raise turn
        if not isinstance(turn, Reply):
            parts = turn if isinstance(turn, list) else [turn]
            turn = Reply(tuple(Text(part) if isinstance(part, str) else part for part in parts))
        blocks = (
            replace(block, id=f"call_{next(self._numbers)}")
            if isinstance(block, ToolCall) and not block.id
            else block
            for block in turn.blocks
        )
        return replace(turn, blocks=tuple(blocks))
