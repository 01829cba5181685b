"""Sending spans to a collector, from a thread, and counting those that do not arrive."""

import logging
import os
import threading
from collections.abc import Sequence

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult

from depute.core.version import VERSION

# A wide fan-out ends its spans in bursts, which the SDK's own 2,048 would not hold.
_QUEUE = 8192

_log = logging.getLogger("depute")

# Otherwise each attempt at a dead collector is printed, some with a traceback.
logging.getLogger("opentelemetry").addHandler(logging.NullHandler())


class _Ended(SpanProcessor):
    count = 0

    def on_end(self, span: ReadableSpan) -> None:
        self.count += 1


class _Exporter(OTLPSpanExporter):
    delivered = 0

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result = super().export(spans)
        if result is SpanExportResult.SUCCESS:
            self.delivered += len(spans)
        return result


class Export:
    def __init__(self, endpoint: str, flush_seconds: float) -> None:
        """Blocks. The SDK reads the other standard variables itself."""
        self.endpoint = endpoint
        self._flush_seconds = flush_seconds
        self._ended, self._exporter = _Ended(), _Exporter(endpoint)
        service = Resource.create({"service.name": "depute", "service.version": VERSION})
        queue = None if os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE") else _QUEUE
        self.provider = TracerProvider(
            resource=service.merge(OTELResourceDetector().detect()), shutdown_on_exit=False
        )
        self.provider.add_span_processor(self._ended)
        self.provider.add_span_processor(BatchSpanProcessor(self._exporter, max_queue_size=queue))

    def close(self) -> int:
        """Blocks, for `flush_seconds` at most. Gives the number of spans that have not arrived."""
        # The SDK's own wait takes no limit from here, and a pool's thread would hold up the exit.
        flushing = threading.Thread(target=self.provider.shutdown, daemon=True)
        flushing.start()
        flushing.join(self._flush_seconds)
        if flushing.is_alive():
            _log.debug("tracing: gave up after %g s, which OTEL_BSP_EXPORT_TIMEOUT sets", self._flush_seconds)
        return self._ended.count - self._exporter.delivered
