"""The Python for helper programs that need only the standard library."""

import os
import sys
from functools import cache


@cache
def base_interpreter() -> str:
    """The installation's own, since a virtual environment may lie in a project that commands can write."""
    return os.path.realpath(getattr(sys, "_base_executable", sys.executable))
