"""An OTLP/HTTP collector on loopback, which decodes the real protobuf."""

import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


@dataclass
class Span:
    name: str
    id: str
    parent: str
    trace: str
    start: int
    end: int
    is_client: bool
    has_failed: bool
    facts: dict
    events: list
    resource: dict


class Collector:
    """With `stalls`, it answers nothing until it is closed."""

    def __init__(self, *, status=200, stalls=False):
        self.spans, self.headers, self.data = [], [], b""
        self._status, self._stalls = status, stalls
        self._closing = threading.Event()

    def __enter__(self):
        collector = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                collector._receive(self)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def environ(self):
        """The long wait is for a loaded machine."""
        return {"OTEL_EXPORTER_OTLP_ENDPOINT": self.url, "OTEL_BSP_EXPORT_TIMEOUT": "60000"}

    def named(self, start):
        return sorted((each for each in self.spans if each.name.startswith(start)), key=lambda s: s.start)

    def paths(self):
        """Each span's name, after those of its ancestors."""
        by_id = {span.id: span for span in self.spans}

        def path(span):
            return f"{path(by_id[span.parent])} > {span.name}" if span.parent in by_id else span.name

        return sorted(map(path, self.spans))

    def _receive(self, http):
        data = http.rfile.read(int(http.headers["content-length"]))
        if self._stalls:
            self._closing.wait()
            return
        status = self._status if http.path == "/v1/traces" else 404
        if status == 200:
            self.headers.append({name.lower(): value for name, value in http.headers.items()})
            self.data += data
            self.spans += _spans(ExportTraceServiceRequest.FromString(data))
        http.send_response(status)
        http.send_header("content-length", "0")
        http.end_headers()


def _spans(request):
    return [
        Span(
            span.name,
            span.span_id.hex(),
            span.parent_span_id.hex(),
            span.trace_id.hex(),
            span.start_time_unix_nano,
            span.end_time_unix_nano,
            span.kind == span.SPAN_KIND_CLIENT,
            span.status.code == span.status.STATUS_CODE_ERROR,
            _facts(span),
            [event.name for event in span.events],
            _facts(batch.resource),
        )
        for batch in request.resource_spans
        for scope in batch.scope_spans
        for span in scope.spans
    ]


def _facts(holder):
    return {each.key: _value(each.value) for each in holder.attributes}


def _value(value):
    kind = value.WhichOneof("value")
    return (
        [_value(each) for each in value.array_value.values] if kind == "array_value" else getattr(value, kind)
    )
