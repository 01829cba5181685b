"""A model behind an HTTP server: a protocol's adapter, a connection, and retries."""

import asyncio
import time

from msgspec.structs import replace

from depute.core.model import ModelInfo, Reply, Request, Watcher
from depute.core.settings import WireProtocol
from depute.providers.claude import identify
from depute.providers.connection import Connection
from depute.providers.endpoint import Endpoint
from depute.providers.failures import AttemptError, describe, explain
from depute.providers.known import Quirks
from depute.providers.retries import Backoff, concede
from depute.providers.warming import Warmer
from depute.providers.wire.anthropic import Messages
from depute.providers.wire.base import Adapter, settle
from depute.providers.wire.chat import ChatCompletions
from depute.providers.wire.responses import Responses

_ADAPTERS: dict[WireProtocol, type[Adapter]] = {
    "anthropic": Messages,
    "chat": ChatCompletions,
    "responses": Responses,
}


class RemoteModel:
    def __init__(self, model: str, info: ModelInfo, connection: Connection) -> None:
        self.info = info
        self._model = model
        self._connection = connection
        self._adapter = _ADAPTERS[connection.endpoint.protocol](model, connection.limits.concurrency)
        self._quirks = _expected_quirks(connection.endpoint, model)
        self._warmer = Warmer()

    async def complete(self, request: Request, watcher: Watcher) -> Reply:
        endpoint = self._connection.endpoint
        backoff = Backoff(self._connection.limits.retry_seconds)
        conceded: Quirks | None = None
        while True:
            quirks = conceded or self._quirks
            try:
                reply = await self._attempt(request, quirks, watcher)
            except AttemptError as error:
                failure = error
            else:
                # Only a success proves that the part which was left out was the one at fault.
                self._quirks = conceded or self._quirks
                return settle(reply, request.messages)
            if fewer := concede(quirks, failure, request.effort):
                conceded = fewer
                await watcher.retrying(backoff.attempts + 1, 0, describe(failure, endpoint))
                continue
            delay = backoff.delay(failure, time.monotonic())
            if delay is None:
                raise explain(failure, endpoint, self._model, backoff.attempts)
            await watcher.retrying(backoff.attempts, delay, describe(failure, endpoint))
            await asyncio.sleep(delay)

    async def _attempt(self, request: Request, quirks: Quirks, watcher: Watcher) -> Reply:
        connection, adapter = self._connection, self._adapter
        async with self._warmer.turn(request) as answering, connection.limiter.place():
            await watcher.sending()
            reader = adapter.reader(quirks, watcher.text)
            url = connection.endpoint.url(adapter.route)
            await connection.stream(url, adapter.body(request, quirks), reader, watcher.began, answering)
            return reader.reply()


def _expected_quirks(endpoint: Endpoint, model: str) -> Quirks:
    quirks, claude = endpoint.provider.quirks, identify(model)
    if claude:
        quirks = replace(quirks, efforts=claude.efforts, adaptive_thinking=claude.thinks_adaptively)
    if endpoint.protocol == "anthropic" or (claude and endpoint.provider.name == "openrouter"):
        quirks = replace(quirks, cache_marks=True)
    if endpoint.provider.name == "openai" and endpoint.official:
        quirks = replace(quirks, output_limit_field="max_completion_tokens")
    return quirks
