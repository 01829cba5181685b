"""SKELETON"""

from typing import Any

Review = Any
"""What `cli` hands down so that /review runs the command line's own code."""
