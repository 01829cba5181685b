"""What the spans beneath one agent have in common."""

from msgspec import Struct
from opentelemetry.trace import Span, SpanKind, Tracer, set_span_in_context

from depute.tracing.content import Content
from depute.tracing.conventions import Attributes, nanoseconds


class Scope(Struct, frozen=True):
    tracer: Tracer
    agent: Span
    identity: Attributes
    content: Content

    def start(self, operation: str, subject: str, kind: SpanKind, facts: Attributes, time: float) -> Span:
        return self.tracer.start_span(
            f"{operation} {subject}",
            set_span_in_context(self.agent),
            kind,
            {"gen_ai.operation.name": operation} | self.identity | facts,
            start_time=nanoseconds(time),
        )
