"""One agent's view of the tree that it works in."""

from msgspec import Struct

from depute.core.shell import Shell
from depute.core.workspace import Files, Hits, Jobs, Search, WebAccess
from depute.workspace.search import Searcher


class LocalWorkspace(Struct, frozen=True, kw_only=True):
    read_only: bool
    files: Files
    shell: Shell
    jobs: Jobs
    searcher: Searcher
    web: WebAccess

    async def search(self, search: Search) -> Hits:
        return await self.searcher.search(search)
