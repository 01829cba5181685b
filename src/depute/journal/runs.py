"""A run's folder: how the run was set up, which process has it, and its agents' journals."""

import fcntl
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, Literal

import msgspec

from depute.core.errors import StorageError, UsageError
from depute.core.events import StoredEvent
from depute.core.links import real_path
from depute.core.stored_json import load_json, save_json
from depute.journal import stores
from depute.journal.file import Reader, read_journal
from depute.journal.summary import Summary

MANIFEST_VERSION = 1
COMMAND_JOB = "command"
"""The id of the only job of a cluster's run that the command line began."""

_RUN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_LOCK_TRIES = 25


class Manifest(msgspec.Struct, kw_only=True):
    root: str
    has_main_agent: bool = False
    options: dict[str, Any]
    steps: Literal["open", "done"] | None = None
    """For a workflow, whether it has run to its end. Between steps, its journals look complete."""
    model: str | None = None
    """A workflow's main model, for the steps that have not begun."""


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.id = folder.name
        self._lock: BinaryIO | None = None

    def journal(self, agent_id: str) -> Path:
        return self.folder / f"{agent_id}.jsonl"

    def journals(self) -> Iterator[Path]:
        return self.folder.glob("*.jsonl")

    def shared(self, top_id: str) -> Path:
        """Where a tree's long tasks and whole reports are kept."""
        return self.outputs(top_id) / "shared"

    def outputs(self, agent_id: str) -> Path:
        return self.folder / agent_id

    def tmp(self, agent_id: str) -> Path:
        return real_path(tempfile.gettempdir()) / f"depute-{agent_id}"

    def show(self, journal: Path) -> None:
        """Puts a journal where readers of the run look, if that is not where it is written."""

    def history(self, agent_id: str) -> list[StoredEvent]:
        """Raises `StorageError`."""
        try:
            return list(read_journal(path := self.journal(agent_id)))
        except OSError as error:
            raise StorageError(f"The journal {path} cannot be read: {error.strerror}.") from None

    def summary(self, agent_id: str) -> Summary:
        return Summary.of(agent_id, read_journal(self.journal(agent_id)))

    def summaries(self, warn: Callable[[str], None] | None = None) -> list[Summary]:
        """Parents come before their children. An agent whose task was never stored does not count.

        With `warn`, a journal that is damaged gives what precedes the damage, and raises nothing.
        """
        found = [Summary.of(path.stem, Reader(path, warn).new_events()) for path in self.journals()]
        children: dict[str | None, list[Summary]] = {}
        for each in sorted(found, key=lambda each: each.began):
            if each.task is not None or each.receipt:
                children.setdefault(each.parent, []).append(each)

        def descend(parent: str | None) -> Iterator[Summary]:
            for child in children.get(parent, ()):
                yield child
                yield from descend(child.id)

        return list(descend(None))

    def manifest(self) -> Manifest | None:
        """None for a run whose journals have format version 1."""
        try:
            return load_json(self.folder / "run.json", Manifest, MANIFEST_VERSION)
        except FileNotFoundError:
            return None

    def save(self, manifest: Manifest) -> None:
        save_json(self.folder / "run.json", manifest, MANIFEST_VERSION)

    def was_interrupted(self, summaries: list[Summary] | None = None) -> bool:
        """Whether a run that no process holds has work left."""
        if (manifest := self.manifest()) and manifest.steps:
            return manifest.steps == "open"
        summaries = self.summaries() if summaries is None else summaries
        return any(each.receipt is None or (each.is_unfinished and not each.parent) for each in summaries)

    def is_of(self, root: Path) -> bool:
        if manifest := self.manifest():
            return manifest.root == str(root)
        first = next(self.journals(), None)
        return first is not None and Path(self.summary(first.stem).cwd).is_relative_to(root)

    @property
    def last_written(self) -> float:
        return max((path.stat().st_mtime for path in self.folder.glob("*.json*")), default=0)

    def hold(self) -> None:
        """Makes this process the run's only writer, until `release` or its death. Raises `UsageError`."""
        if self._lock:
            return
        _make_private_folder(self.folder)
        lock = (self.folder / "lock").open("ab")
        for _ in range(_LOCK_TRIES):  # `is_live` takes the lock for an instant.
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._lock = lock
                return
            time.sleep(0.01)
        lock.close()
        raise UsageError(
            f"Run {self.id} is under way in another process. `depute tasks send` and `stop` reach it there."
        )

    def release(self) -> None:
        if self._lock:
            with suppress(OSError):
                if os.listdir(self.folder) == ["lock"]:  # No agent ever started.
                    shutil.rmtree(self.folder)
            self._lock.close()
            self._lock = None

    @property
    def is_live(self) -> bool:
        try:
            with (self.folder / "lock").open("rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except FileNotFoundError:
            return False
        except BlockingIOError:
            return True
        return False

    def delete(self) -> None:
        self.hold()
        try:
            shutil.rmtree(self.folder)
        finally:
            self.release()


class ClusterRun(Run):
    """One in a cluster's store. No process holds it: it is live while the cluster has some job of it."""

    @property
    def is_of_a_command(self) -> bool:
        """And not of a program."""
        return (self.folder / "jobs" / f"{COMMAND_JOB}.json").exists()

    @property
    def open_jobs(self) -> Path:
        """Has a file for each, without which no worker goes on."""
        return self.folder / "open"

    @property
    def is_live(self) -> bool:
        return any(self.open_jobs.glob("*"))

    def cut_off_writers(self) -> list[str]:
        """Agents that were lost with their worker. Only their part's last try has what they changed."""
        tries = {each.parents[2] for each in self.folder.glob("parts/*/*/changes/steps/*.json")}
        agents = {journal.stem for each in tries for journal in each.glob("*.jsonl")}
        return [
            each.id for each in (self.summaries() if agents else ()) if each.id in agents and not each.receipt
        ]


class Runs:
    """All of a user's runs. Every method blocks."""

    def __init__(self, state: Path, *, with_stores: bool = False) -> None:
        self.folder = state / "runs"
        self.unreachable: list[str] = []
        """Why some stores were passed over."""
        self._stores = stores.known(state) if with_stores else []

    def _shelves(self) -> Iterator[tuple[Path, type[Run]]]:
        yield self.folder, Run
        seen = set[Path]()
        for store in self._stores:
            try:
                if (folder := stores.reach(store)) not in seen:
                    seen.add(folder)
                    yield folder / "runs", ClusterRun
            except UsageError as error:
                self.unreachable.append(str(error))

    def new(self, run_id: str | None = None) -> Run:
        """Its folder is made when it is first held."""
        run = Run(self.folder / new_run_id(run_id))
        if run_id is None:
            return run
        run.hold()
        if any(run.journals()):
            run.release()
            raise UsageError(f"There is a run {run_id} already. To go on with it, use --resume.")
        return run

    def __iter__(self) -> Iterator[Run]:
        return (kind(each) for shelf, kind in self._shelves() for each in shelf.glob("[!.]*/"))

    def latest(self, root: Path | None) -> Iterator[Run]:
        """Those of one project, or of all, from the one last written to."""
        ours = []
        for run in self:
            with suppress(StorageError, FileNotFoundError):  # One that is damaged must not hide the rest.
                if (root is None or run.is_of(root)) and (written := run.last_written):
                    ours.append((written, run))
        return (run for _, run in sorted(ours, key=lambda pair: -pair[0]))

    def find(self, prefix: str, *, or_revision: bool = False) -> tuple[Run, str | None]:
        """The run, and the agent or revision if the id or its beginning names one. Raises `UsageError`."""
        shelves = self._shelves() if _RUN_ID.fullmatch(prefix) else ()
        matches = (_matches(prefix, shelf, kind, or_revision=or_revision) for shelf, kind in shelves)
        if not (found := next(filter(None, matches), None)):
            lack = f"There is no run or agent {prefix!r}. `depute tasks list` shows them."
            raise UsageError(" ".join([lack, *self.unreachable]))
        if len(found) > 1:
            some = ", ".join(sorted(agent or run.id for run, agent in found)[:5])
            raise UsageError(f"{prefix!r} begins {len(found)} ids, such as {some}. Give more of it.")
        return found[0]


def new_run_id(wanted: str | None) -> str:
    """Raises `UsageError`."""
    if wanted is None:
        return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
    if not _RUN_ID.fullmatch(wanted):
        raise UsageError(f"{wanted!r} cannot be a session's id. Use up to 64 letters, digits, - and _.")
    return wanted


def _matches(prefix: str, shelf: Path, kind: type[Run], *, or_revision: bool) -> list[tuple[Run, str | None]]:
    if (shelf / prefix).is_dir():
        return [(kind(shelf / prefix), None)]
    found: list[tuple[Run, str | None]] = [(kind(path), None) for path in shelf.glob(f"{prefix}*/")]
    found += [(kind(path.parent), path.stem) for path in shelf.glob(f"*/{prefix}*.jsonl")]
    steps = shelf.glob(f"*/changes/steps/{prefix}*.json") if or_revision and not found else ()
    return found + [(kind(path.parents[2]), path.stem) for path in steps if "-" not in path.stem]


def _make_private_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
