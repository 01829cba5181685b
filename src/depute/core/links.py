"""Following links. Those that a project supplies must not decide what is opened to an agent."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path


def real_path(path: str | Path) -> Path:
    """At a loop of links, `realpath` gives up and tidies the rest, which can leave a link unfollowed."""
    first = os.path.realpath(path)
    if first == os.fspath(path) or (second := os.path.realpath(first)) == first:
        return Path(first)
    # If a link is left even now, `first` runs into a loop as well, and nothing can open it.
    return Path(second if os.path.realpath(second) == second else first)


def links_along(path: Path) -> Iterator[Path]:
    """The path and each folder above it, where that is a link."""
    step, below = str(path), None
    while step != below:
        if os.path.islink(step):
            yield Path(step)
        step, below = os.path.dirname(step), step


def passes_project_link(path: Path, projects: Iterable[Path], home: Path) -> bool:
    """In a project that takes in the home folder, the links are the user's own."""
    holders = [link.parent.resolve() for link in links_along(path)]
    return any(
        holder.is_relative_to(folder) and not home.is_relative_to(folder)
        for folder in projects
        for holder in holders
    )
