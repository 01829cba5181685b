"""A checkout on a worker. Agents only read it, since each writer gets a copy."""

import asyncio
import os
from pathlib import Path

from depute.cluster.papers import SentAgent
from depute.cluster.shipping.cloning import clone
from depute.cluster.shipping.remotes import Remote, local_path
from depute.cluster.shipping.unpacking import unpack
from depute.cluster.worker.capping import Capper
from depute.core.calling import to_the_end
from depute.core.errors import GitError
from depute.runtime.setup import Setup
from depute.workspace import git
from depute.workspace.changes.record import CLONED
from depute.workspace.sandbox.folders import remove_tree


class Ground:
    def __init__(self, quarters: Path, capper: Capper, remote: Remote | None) -> None:
        """Without `remote`, it is for the submitter's snapshot."""
        name = remote.name if remote else Path(capper.charter.root).name or "project"
        self.folder = quarters / os.urandom(4).hex()
        self.root = self.folder / "tree" / name
        self.origin = f"{CLONED}{remote.url}" if remote else capper.charter.origin
        self._remote = remote
        self._capper = capper
        self._setups: dict[str, Setup] = {}
        self._status: asyncio.Task[str | None] | None = None

    def unpack(self, snapshot: Path) -> None:
        """Blocks. Raises `StorageError`."""
        unpack(snapshot, self.root, self._capper.own.environ)

    def clone(self, commit: str | None) -> str:
        """Gives the commit. Blocks. Raises `GitError`."""
        assert self._remote
        places, path = self._capper.own.places, local_path(self._remote)
        closed = (*places.private, self._capper.store, *(() if self._capper.trusts else [places.home]))
        if path and any(map(path.is_relative_to, closed)):
            raise GitError(f"{self._remote.url} lies among the worker's own files")
        return clone(self._remote, self.root, commit)

    async def setup(self, also: SentAgent | None) -> Setup:
        """Raises `UsageError`."""
        if (key := repr(also)) not in self._setups:
            self._setups[key] = await asyncio.to_thread(
                self._capper.setup_in,
                self.root,
                self.folder / "state",
                is_the_submitters=self._remote is None,
                also=also,
            )
        return self._setups[key]

    async def git_status(self) -> str | None:
        self._status = self._status or asyncio.create_task(
            git.status_summary(self.root, self._capper.own.environ)
        )
        return await asyncio.shield(self._status)

    async def aclose(self) -> None:
        await to_the_end(remove_tree, self.folder)
