"""The tree of spans. Only agents that are at work are kept."""

import os
import time

from msgspec.structs import replace
from opentelemetry import context, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from depute.core.events import Charged, Ended, Resumed, Started, StoredEvent
from depute.core.version import VERSION
from depute.tracing.content import Content
from depute.tracing.invocation import Invocation


class Spans:
    def __init__(self, provider: trace.TracerProvider | None, content: Content) -> None:
        """Without a `provider`, the program's global one is used."""
        self._tracer = trace.get_tracer("depute", VERSION, provider)
        self._content = content
        self._at_work: dict[str, Invocation] = {}
        self._forfeits: dict[str, Charged] = {}
        """A request that a crash cut off is charged just before its agent resumes."""

    def apply(self, event: StoredEvent) -> None:
        if invocation := self._at_work.get(event.agent_id):
            invocation.apply(event)
            if isinstance(event, Ended):
                del self._at_work[event.agent_id]
        elif isinstance(event, Started | Resumed):
            parent = self._at_work.get(event.parent_id or "")
            above = trace.set_span_in_context(parent.span_above(event)) if parent else _outside()
            invocation = self._at_work[event.agent_id] = Invocation(self._tracer, self._content, event, above)
            if forfeit := self._forfeits.pop(event.agent_id, None):
                invocation.inherit(replace(forfeit, time=event.time))
        elif isinstance(event, Charged):
            self._forfeits[event.agent_id] = event

    def close(self) -> None:
        """An agent whose journal failed has had no last event."""
        while self._at_work:
            self._at_work.popitem()[1].end(time.time(), "interrupted")


def _outside() -> context.Context:
    """The program's current span, or else that of the process which started this one."""
    if trace.get_current_span().get_span_context().is_valid:
        return context.get_current()
    carrier = {name: os.environ.get(name.upper(), "") for name in ("traceparent", "tracestate")}
    return TraceContextTextMapPropagator().extract(carrier, context.get_current())
