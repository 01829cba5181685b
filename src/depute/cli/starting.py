"""Loading what a run needs, quickly."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

# With Python's 700 young objects, those of a single request grow old, and a crowd of agents spends a quarter
# of its time on looking them over. The older generations come round sooner to make up for it.
_THRESHOLDS = 10_000, 3, 3


@contextmanager
def loading(*, will_fork: bool) -> Iterator[None]:
    """For the imports of a command that runs agents. They make many objects, and no garbage."""
    gc.disable()
    if not will_fork:
        # Over half of this import is reading certificates, which needs no interpreter lock.
        threading.Thread(target=import_module, args=["aiohttp"]).start()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*_THRESHOLDS)
        gc.enable()
