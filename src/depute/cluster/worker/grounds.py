"""A checkout on a worker. Agents only read it, since each writer gets a copy."""

import asyncio
import os
from pathlib import Path
from typing import cast

from msgspec.structs import replace

from depute.cluster.papers import SentAgent
from depute.cluster.preferences import layers_of
from depute.cluster.shipping.cloning import clone
from depute.cluster.shipping.remotes import Remote, local_path
from depute.cluster.shipping.unpacking import unpack
from depute.cluster.worker.capping import Capper
from depute.core.calling import to_the_end
from depute.core.errors import GitError
from depute.runtime.options import Options
from depute.runtime.setup import Setup, load_setup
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
                lambda: self._capper.apply(self._load(), self.root, also)
            )
        return self._setups[key]

    def _load(self) -> Setup:
        capper, charter, is_the_submitters = self._capper, self._capper.charter, self._remote is None
        (cwd := self.root / (charter.subfolder if is_the_submitters else "")).mkdir(
            parents=True, exist_ok=True
        )
        trusted = capper.trusts and charter.is_trusted and is_the_submitters
        setup = load_setup(
            cast("Options", capper.options() | {"cwd": cwd, "trust": trusted}),
            layers_of(charter.preferences, charter.root, self.root),
            capper.on_trust(is_the_submitters=is_the_submitters),
        )
        places = replace(
            setup.places,
            state=self.folder / "state",
            hidden=(capper.own.places.state, capper.store),
            sent_from=Path(charter.root) if is_the_submitters else None,
        )
        return replace(setup, places=places)

    async def git_status(self) -> str | None:
        self._status = self._status or asyncio.create_task(
            git.status_summary(self.root, self._capper.own.environ)
        )
        return await asyncio.shield(self._status)

    async def aclose(self) -> None:
        await to_the_end(remove_tree, self.folder)
