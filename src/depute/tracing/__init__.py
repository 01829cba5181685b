"""OpenTelemetry spans, made from the stream of events."""
