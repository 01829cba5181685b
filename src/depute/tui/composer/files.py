"""The project's files and folders, by the names that an agent would use."""

import asyncio

from depute.core.errors import ToolError
from depute.core.workspace import Hit, Search
from depute.runtime.setup import Setup
from depute.workspace.search import Searcher
from depute.workspace.search_queue import SearchQueue


async def list_paths(setup: Setup) -> list[str]:
    """Without those that git ignores. A folder ends in a slash."""
    places = setup.places
    searcher = Searcher(places, setup.environ, lambda _: False, SearchQueue())
    try:
        hits = await searcher.search(Search(mode="files", path=str(places.root)))
    except ToolError:
        return []
    way_up = "../" * (len(places.project_dirs) - 1)
    return await asyncio.to_thread(_with_folders, hits.found, f"{places.root}/", way_up)


def _with_folders(hits: list[Hit], root: str, way_up: str) -> list[str]:
    paths: set[str] = set()
    for hit in hits:
        path = way_up + hit.path.removeprefix(root) if hit.path.startswith(root) else hit.path
        while path and path not in paths and path.isprintable():
            paths.add(path)
            path = path[: path.rfind("/", 0, -1) + 1]
    return list(paths)
