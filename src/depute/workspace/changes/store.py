"""A git folder of depute's own. It takes files byte for byte, whatever attributes the project gives them."""

import os
import tempfile
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from depute.core.errors import GitError
from depute.core.replacing import replace_file
from depute.workspace.changes.blobs import Blobs
from depute.workspace.git_program import GitProgram, committer, join, split
from depute.workspace.locking import exclusively

_CONFIGURATION = b"""\
[core]
    repositoryFormatVersion = 0
    fileMode = true
    symlinks = true
    ignoreCase = false
    ignoreStat = false
    trustCtime = true
    checkStat = default
    protectNTFS = false
    splitIndex = false
    untrackedCache = false
    sparseCheckout = false
    compression = 1
    fsync = none
    deltaBaseCacheLimit = 8m
[checkout]
    workers = 0
[gc]
    auto = 0
"""
_ATTRIBUTES = b"* -text -eol -filter -ident -working-tree-encoding !diff\n"


class Store:
    """Every method raises `GitError` or `OSError`."""

    def __init__(self, folder: Path, tree: Path, environ: Mapping[str, str]) -> None:
        self.folder = folder
        self._program = GitProgram(tree, environ)
        self._variables = {"GIT_DIR": str(folder), "GIT_WORK_TREE": str(tree)}
        self._holding = threading.local()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other threads and processes out."""
        with exclusively(self.folder.with_suffix(".lock")) as lock:
            self._holding.locks = (lock,)
            try:
                yield
            finally:
                self._holding.locks = ()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Locked, and ready for use."""
        with self.locked():
            for name in ("index.lock", "index.seed.lock"):  # Their git is dead, or it would hold the lock.
                (self.folder / name).unlink(missing_ok=True)
            if not (self.folder / "HEAD").exists():
                self._create()
            yield

    def mend(self) -> None:
        """A power cut can leave files empty. Without an index, the next snapshot reads the tree afresh."""
        empty = [each for each in self.folder.glob("objects/*/*") if not each.stat().st_size]
        heads = (self.folder / name for name in ("index", "HEAD"))
        if empty or any(each.exists() and not each.stat().st_size for each in heads):
            for file in (*empty, self.folder / "index"):
                file.unlink(missing_ok=True)
            self._create()

    def revise(self, title: str, gone: Iterable[str], new: Iterable[str]) -> frozenset[str]:
        """A set of names that lasts beside the index."""
        path = self.folder / title
        known = frozenset(split(path.read_bytes()) if path.exists() else ())
        if (names := known.difference(gone).union(new)) != known:
            replace_file(path, join(names), durable=False)
        return names

    def _create(self) -> None:
        for name in ("objects/info", "objects/pack", "refs", "info"):
            (self.folder / name).mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.folder / "config").write_bytes(_CONFIGURATION)
        (self.folder / "info/attributes").write_bytes(_ATTRIBUTES)
        replace_file(self.folder / "HEAD", b"ref: refs/heads/none\n", durable=False)

    def git(self, *arguments: str | Path, **options: Any) -> bytes:
        variables = self._variables | options.pop("variables", {})
        locks = getattr(self._holding, "locks", ())
        return self._program.run(*arguments, variables=variables, holding=locks, **options).stdout

    def set_entries(self, entries: Iterable[str], variables: Mapping[str, str] | None = None) -> None:
        if listing := join(entries):
            self.git(
                "update-index",
                "--replace",
                "-z",
                "--index-info",
                stdin=listing,
                variables=dict(variables or {}),
            )

    def write_tree(self) -> str:
        return self.git("write-tree", "--missing-ok").decode().strip()

    def commit(self) -> str:
        """The index's tree. HEAD is set to it, so that `git status` has little to compare."""
        tree = self.write_tree()
        commit = self.git("commit-tree", "-m", "snapshot", tree, variables=committer(0))
        replace_file(self.folder / "HEAD", commit, durable=False)
        return tree

    def export(self, ids: Collection[str], blobs: Blobs) -> None:
        if not (missing := [each for each in ids if each not in blobs]):
            return
        with tempfile.TemporaryFile(dir=self.folder) as file:
            self.git("cat-file", "--batch", "--buffer", stdin=os.fsencode("\n".join(missing)), into=file)
            file.seek(0)
            for blob in missing:
                size = file.readline().split()[-1]
                if not size.isdigit() or blobs.add_from(file, int(size)) != blob:
                    raise GitError(f"the snapshots in {self.folder} are damaged, so delete that folder")
                file.readline()
