"""The wiring of every layer below, and the public API."""
