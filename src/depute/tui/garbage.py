"""A full collection of garbage stops both threads for up to 100 ms, so it waits for a pause in typing."""

import gc
from time import monotonic

PAUSE_SECONDS = 2
_BRIEF = 700, 10
"""Python's own thresholds for the younger generations, at which no key waits for them."""
# These count collections of the middle generation. Python's own threshold is 10.
_DUE = 50
_OVERDUE = 1000


class Collector:
    def __init__(self) -> None:
        self._last_key = 0.0

    def note_key(self) -> None:
        self._last_key = monotonic()

    def collect_in_a_pause(self) -> None:
        if gc.get_count()[2] >= _DUE and monotonic() - self._last_key >= PAUSE_SECONDS:
            gc.collect()


def put_off_full_collections() -> None:
    """For the whole process."""
    gc.set_threshold(*_BRIEF, _OVERDUE)
