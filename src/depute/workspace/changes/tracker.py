"""Telling who changed what in one tree.

A file tool's change is known. A command's is what differs between two snapshots, and one is taken
whenever any command starts or ends, so that each stretch between two has the same suspects throughout.
"""

import hashlib
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from depute.core.errors import GitError
from depute.core.stored_json import load_json, save_json
from depute.workspace.changes.record import FORMAT_VERSION, Change, GitChanges, Record, Step
from depute.workspace.changes.snapshots import Snapshot, Snapshots
from depute.workspace.changes.staging import GitState, Staging

PULSE_SECONDS = 1
_SUBJECT_CHARS = 200


class Runner(Struct, kw_only=True, eq=False):
    """A command that may write."""

    agent: str
    command: str
    owned: tuple[str, ...] | None
    in_background: bool
    has_ended: bool = False

    def may_write(self, path: Path) -> bool:
        return self.owned is None or any(map(path.is_relative_to, self.owned))


class Moment(Struct, frozen=True, kw_only=True):
    """It is stored while commands run, so that their changes can be found after a kill."""

    root: str
    time: float
    files: Snapshot
    git: GitState | None
    runners: tuple[Runner, ...]


def unsettled(record: Record) -> list[Moment]:
    return [load_json(path, Moment, FORMAT_VERSION) for path in record.folder.glob("running/*.json")]


class Tracker:
    """Its methods raise `GitError` or `OSError`."""

    def __init__(self, record: Record, snapshots: Snapshots, staging: Staging | None) -> None:
        self.snapshots = snapshots
        self.staging = staging
        self._record = record
        self._root = snapshots.root
        self._file = record.folder / "running" / f"{_digest(str(self._root))}.json"
        self._lock = threading.Lock()
        self._last: Moment | None = None

    def begin(self, runner: Runner) -> Snapshot:
        with self._lock:
            return self._mark(runner)

    def end(self, runner: Runner) -> None:
        with self._lock:
            runner.has_ended = True
            if self._last and runner in self._last.runners:
                self._mark()

    def pulse(self) -> None:
        """Lets a later process tell until when commands ran."""
        with suppress(OSError):
            os.utime(self._file)

    def settle(self, moment: Moment) -> None:
        """Records what the commands of a killed depute had done."""
        for runner in moment.runners:
            runner.has_ended = True
        with self._lock:
            self._last = moment
            self._mark(silent_since=self._file.stat().st_mtime + 2 * PULSE_SECONDS)

    @contextmanager
    def apart(self) -> Iterator[None]:
        """No command is blamed for what changes inside this block."""
        with self._lock:
            if self._last:
                with suppress(GitError):
                    self._mark()
            try:
                yield
            finally:
                if self._last:
                    with suppress(GitError):
                        self._mark(blames=False)

    def _mark(self, *new: Runner, blames: bool = True, silent_since: float | None = None) -> Snapshot:
        last, began = self._last, time.time()
        now = Moment(
            root=str(self._root),
            time=began,
            files=self.snapshots.take(),
            git=self.staging.read() if self.staging else None,
            runners=(*(each for each in (last.runners if last else ()) if not each.has_ended), *new),
        )
        if last and blames:
            self._blame(last, now, silent_since)
        if now.runners:
            save_json(self._file, now, FORMAT_VERSION)
        else:
            self._file.unlink(missing_ok=True)
        self._last = now if now.runners else None
        return now.files

    def _blame(self, last: Moment, now: Moment, silent_since: float | None) -> None:
        changes = self.snapshots.between(last.files, now.files)
        git = self.staging.between(last.git, now.git) if self.staging else GitChanges()
        unchanged = GitChanges(git.head_before, git.head_before)
        groups: dict[tuple[tuple[Runner, ...], bool], list[Change]] = {}
        for change in self._not_by_the_user(changes, last.time):
            if suspects := _suspects(last.runners, self._root / change.path):
                is_late = silent_since is not None and _last_changed(self._root / change.path) > silent_since
                groups.setdefault((suspects, is_late), []).append(change)
        in_git = _narrowed(
            [each for each in last.runners if each.owned is None], lambda each: "git" in each.command
        )
        if in_git and not silent_since and git != unchanged:
            groups.setdefault((in_git, False), [])
        self.snapshots.export((each for group in groups.values() for each in group), self._record.blobs)
        for (suspects, is_late), group in groups.items():
            agents = tuple(dict.fromkeys(each.agent for each in suspects))
            step = Step(
                # The same after a crash, so that nothing is recorded twice.
                id=_digest(
                    repr((last.time, last.root, [last.runners.index(each) for each in suspects], is_late))
                ),
                time=last.time,
                kind="command",
                agents=agents,
                root=str(self._root),
                changes=tuple(group),
                git=git if suspects == in_git and not silent_since else unchanged,
                subject=suspects[0].command[:_SUBJECT_CHARS],
                is_late=is_late,
            )
            self._record.save(step)

    def _not_by_the_user(self, changes: list[Change], since: float) -> list[Change]:
        """They may have applied or undone something, from another process."""
        steps = (each for each in (self._record.steps() if changes else ()) if not each.agents)
        known = {
            (change.path, change.after) for each in steps if each.time >= since for change in each.changes
        }
        return [each for each in changes if (each.path, each.after) not in known]


def _suspects(runners: Sequence[Runner], path: Path) -> tuple[Runner, ...]:
    """Of the commands that could have changed a file, those with the most against them."""
    suspects = tuple(each for each in runners if each.may_write(path))
    if len(suspects) > 1:
        suspects = _narrowed(suspects, lambda each: _names(each.command, path.name))
        suspects = _narrowed(suspects, lambda each: each.owned is not None)
        suspects = _narrowed(suspects, lambda each: not each.in_background)
    return suspects


def _narrowed(runners: Sequence[Runner], is_likely: Callable[[Runner], bool]) -> tuple[Runner, ...]:
    return tuple(filter(is_likely, runners)) or tuple(runners)


def _names(command: str, name: str) -> bool:
    before, found, after = command.partition(name)
    is_whole = not any(each.isalnum() or each in ("_", "-", ".") for each in (before[-1:], after[:1]))
    return bool(found) and (is_whole or _names(after, name))


def _last_changed(path: Path) -> float:
    """For a file that is gone, its folder tells."""
    return next(each.lstat().st_ctime for each in (path, *path.parents) if os.path.lexists(each))


def _digest(text: str) -> str:
    return hashlib.blake2b(os.fsencode(text), digest_size=6).hexdigest()
