"""Paths, short enough for a narrow screen."""

from pathlib import Path

from depute.core.places import Places


def from_home(path: Path, places: Places) -> str:
    return str("~" / path.relative_to(places.home) if path.is_relative_to(places.home) else path)
