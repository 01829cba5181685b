"""The `chat` spans of one agent: a request each, with all of its attempts."""

from msgspec import Struct
from opentelemetry.trace import SpanKind

from depute.core import events
from depute.core.messages import Text, ToolResult
from depute.core.model import Reply
from depute.core.receipt import Bill
from depute.tracing import conventions
from depute.tracing.scope import Scope


class _Request(Struct):
    began: float
    bill: Bill = Bill()
    model: str | None = None
    answered: float | None = None
    retries: list[events.Retrying] = []
    is_between_attempts: bool = False


class Chats:
    """An agent has one request under way at most. Its span is made at its end, when its model is known."""

    def __init__(self, scope: Scope, started: events.Started) -> None:
        self._scope = scope
        self._started = started
        self._request: _Request | None = None
        self._news: list[Text | ToolResult] = []
        """Since the last reply. The whole conversation in each span would grow with the square of turns."""

    def apply(self, event: events.StoredEvent) -> None:
        request = self._request
        match event:
            case events.Reserved() if request and request.is_between_attempts:
                request.is_between_attempts = False
            case events.Reserved():
                self.end(event.time)
                self._request = _Request(event.time)
            case events.Retrying() if request:
                request.retries.append(event)
                request.is_between_attempts = True
            case events.Charged():
                self._charge(event)
            case events.Replied(reply):
                self.end(event.time, reply=reply)
            case events.Resumed(started):  # Its model has failed, and it goes on with another.
                self.end(event.time)
                self._started = started
            case _ if self._scope.content.is_wanted:
                self._hear(event)

    def end(self, time: float, error: str = "model_error", reply: Reply | None = None) -> None:
        """`error` is for a request that has had no answer."""
        request, self._request = self._request, None
        if request is None:
            return
        content, facts = self._scope.content, conventions.of_model(self._started, request.model)
        model = str(facts["gen_ai.request.model"])
        span = self._scope.start("chat", model, SpanKind.CLIENT, facts, request.began)
        span.set_attributes(conventions.of_bill(request.bill))
        for retry in request.retries:
            about = {"depute.attempt": retry.attempt, "depute.delay_seconds": retry.delay}
            why = content.text("depute.error", retry.reason)
            span.add_event("depute.retry", {**about, **why}, conventions.nanoseconds(retry.time))
        if reply:
            reason, news, self._news = conventions.finish_reason(reply), self._news, []
            span.set_attribute("gen_ai.response.finish_reasons", [reason])
            span.set_attributes({**content.input(news), **content.output(reply.blocks, reason)})
        conventions.end(span, request.answered or time, None if request.answered else error)

    def _charge(self, event: events.Charged) -> None:
        request = self._request = self._request or _Request(event.time - event.duration_ms / 1000)
        request.bill += Bill(event.usage, event.cost_usd)
        request.model = event.model
        if not event.forfeited_tokens:
            request.answered, request.is_between_attempts = event.time, False

    def _hear(self, event: events.StoredEvent) -> None:
        match event:
            case events.Prompted(text):
                self._news.append(Text(text))
            case events.ToolFinished(result):
                self._news.append(result)
            case events.Compacted(opening):
                self._news = [Text(opening)]
