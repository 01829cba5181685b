"""TOML that a person wrote."""

import re
import tomllib
from typing import Any

_MAX_KEY_PARTS = 32
_LONG_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+){{{_MAX_KEY_PARTS}}}"""
)


def parse_toml(text: str) -> dict[str, Any]:
    """Raises `ValueError`, or `RecursionError` if it nests too deeply."""
    # tomllib's time and memory grow with the square of a dotted key's length.
    if _LONG_KEY.search(text):
        raise RecursionError(f"a key has more than {_MAX_KEY_PARTS} parts")
    return tomllib.loads(text)
