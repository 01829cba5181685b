"""One thin adapter for each protocol: a request to bytes, and a stream of events to a reply."""
