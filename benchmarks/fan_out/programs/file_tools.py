"""The three tools of a peer that brings none. They are as cheap as such tools can be."""

import re
from pathlib import Path


def Read(file_path: str) -> str:  # noqa: N802
    """Read a file."""
    return Path(file_path).read_text()


def Grep(pattern: str) -> str:  # noqa: N802
    """List the files that match a regular expression."""
    return "\n".join(str(path) for path in Path().glob("*.py") if re.search(pattern, path.read_text()))


def Glob(pattern: str) -> str:  # noqa: N802
    """List the files whose names fit a pattern."""
    return "\n".join(map(str, Path().glob(pattern)))
