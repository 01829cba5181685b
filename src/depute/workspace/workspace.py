"""One agent's view of the user's own working tree."""

import asyncio
import hashlib
from pathlib import Path

from depute.core.errors import StorageError
from depute.core.workspace import Files, Hits, Search
from depute.workspace.search import Searcher
from depute.workspace.shell import AgentShell


class LocalWorkspace:
    def __init__(
        self, files: Files, searcher: Searcher, shell: AgentShell, outputs: Path, *, read_only: bool
    ) -> None:
        self.read_only = read_only
        self.files = files
        self.shell = shell
        self._searcher = searcher
        self._outputs = outputs

    async def search(self, search: Search) -> Hits:
        return await self._searcher.search(search)

    async def keep(self, text: str) -> Path:
        try:
            return await asyncio.to_thread(self._keep, text.encode())
        except OSError as error:
            raise StorageError(
                f"A long text could not be saved in {self._outputs}: {error.strerror}."
            ) from None

    def _keep(self, data: bytes) -> Path:
        self._outputs.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = self._outputs / f"{hashlib.blake2b(data, digest_size=4).hexdigest()}.txt"
        path.write_bytes(data)
        return path
