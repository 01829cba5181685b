"""The `invoke_agent` span: one agent, from a start to the next end."""

from opentelemetry.context import Context
from opentelemetry.trace import Span, Tracer

from depute.core import events
from depute.core.messages import Text
from depute.core.receipt import Bill, Report
from depute.tracing import conventions
from depute.tracing.calls import Calls
from depute.tracing.chats import Chats
from depute.tracing.content import Content
from depute.tracing.scope import Scope


class Invocation:
    def __init__(
        self, tracer: Tracer, content: Content, event: events.Started | events.Resumed, above: Context
    ) -> None:
        started = event.started
        identity: conventions.Attributes = {
            "gen_ai.conversation.id": started.run_id,
            "gen_ai.agent.id": event.agent_id,
            "gen_ai.agent.name": started.agent,
        }
        manner: conventions.Attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "depute.depth": started.depth,
            "depute.background": bool(started.errand and started.errand.background),
            "depute.resumed": started is not event,
            "depute.read_only": started.read_only,
            "depute.permission_mode": started.permission_mode,
        }
        self._span = tracer.start_span(
            f"invoke_agent {started.agent}",
            above,
            attributes={
                **identity,
                **manner,
                **conventions.of_model(started),
                **content.instructions(started.system),
            },
            start_time=conventions.nanoseconds(event.time),
        )
        scope = Scope(tracer, self._span, identity, content)
        self._content = content
        self._chats, self._calls = Chats(scope, started), Calls(scope, started)
        self._tasks: list[Text] = []
        self._bill = Bill()
        """A receipt would also count the agent's earlier invocations."""

    def span_above(self, child: events.Started | events.Resumed) -> Span:
        """The call that set a child to work. One that the user asked for by name has none."""
        return self._calls.awaiting(child.agent_id, child.started) or self._span

    def apply(self, event: events.StoredEvent) -> None:
        self._chats.apply(event)
        self._calls.apply(event)
        match event:
            case events.Received(text, from_caller=True) if self._content.is_wanted:
                self._tasks.append(Text(text))
            case events.Charged(usage, cost_usd):
                self._bill += Bill(usage, cost_usd)
            case events.Compacted(tokens_before=tokens):
                time = conventions.nanoseconds(event.time)
                self._span.add_event("depute.compacted", {"depute.tokens_before": tokens}, time)
            case events.Ended(report):
                self._sign(report, event.time)

    def inherit(self, forfeit: events.Charged) -> None:
        """A request that a crash cut off, whose span was lost with the process."""
        self.apply(forfeit)
        self._chats.end(forfeit.time, "interrupted")

    def end(self, time: float, error: str | None, *, is_cancelled: bool = False) -> None:
        """To be stopped is no fault of the agent's, but what it had under way did not succeed."""
        self._chats.end(time, "cancelled" if is_cancelled else error or "model_error")
        self._calls.end(time, "cancelled" if is_cancelled else error)
        self._span.set_attributes({**conventions.of_bill(self._bill), **self._content.input(self._tasks)})
        conventions.end(self._span, time, None if is_cancelled else error)

    def _sign(self, report: Report, time: float) -> None:
        self._span.set_attributes(
            {
                "depute.status": report.status,
                **({"depute.cause": report.cause} if report.cause else {}),
                **self._content.text("depute.error", report.error),
                **self._content.output([Text(report.text)], report.cause or "stop"),
            }
        )
        error = None if report.status == "completed" else report.cause or report.status
        self.end(time, error, is_cancelled=report.status == "cancelled")
