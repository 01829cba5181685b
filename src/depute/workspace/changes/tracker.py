"""Recording what commands change in one tree.

That is what differs between two snapshots. One is taken whenever any command starts or ends, so that each
stretch between two has the same suspects throughout.
"""

import hashlib
import os
import time
from collections import defaultdict
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from depute.core.stored_json import load_json, save_json
from depute.workspace.changes import blame
from depute.workspace.changes.blame import Runner
from depute.workspace.changes.record import FORMAT_VERSION, Change, GitChanges, Record, Step
from depute.workspace.changes.snapshots import Snapshot, Snapshots
from depute.workspace.changes.staging import GitState, Staging

PULSE_SECONDS = 1
_SUBJECT_CHARS = 200


class Moment(Struct, frozen=True, kw_only=True):
    """It is stored while commands run, so that their changes can be found after a kill."""

    root: str
    time: float
    files: Snapshot
    git: GitState | None
    runners: tuple[Runner, ...]


class _Charge(Struct, frozen=True):
    """Changes with the same one make a step."""

    time: float
    suspects: tuple[Runner, ...]
    is_doubtful: bool


def unsettled(record: Record) -> list[Moment]:
    return [load_json(path, Moment, FORMAT_VERSION) for path in record.folder.glob("running/*.json")]


class Tracker:
    """Its methods raise `GitError` or `OSError`."""

    def __init__(self, record: Record, snapshots: Snapshots, staging: Staging | None) -> None:
        self.snapshots = snapshots
        self.staging = staging
        self._record = record
        self._root = snapshots.root
        self._file = record.folder / "running" / f"{digest(str(self._root))}.json"
        self._last: Moment | None = None

    def begin(self, runner: Runner) -> Snapshot:
        with self.snapshots.store.held():
            return self._mark(runner)

    def end(self, runner: Runner) -> None:
        if (last := self._last) and runner in last.runners:
            try:
                with self.snapshots.store.held():
                    runner.has_ended = True
                    self._mark()
            finally:
                runner.has_ended = True

    def pulse(self) -> None:
        """Lets a later process tell until when commands ran."""
        with suppress(OSError):
            os.utime(self._file)

    def settle(self, moment: Moment) -> None:
        """Records what the commands of a killed depute had done."""
        with self.snapshots.store.held():
            self._last = replace(
                moment, runners=tuple(replace(each, has_ended=True) for each in moment.runners)
            )
            self._mark(silent_since=self._file.stat().st_mtime + 2 * PULSE_SECONDS)

    def between_snapshots(self) -> AbstractContextManager[None]:
        """A step that is recorded and made inside this block is not blamed on any command."""
        return self.snapshots.store.locked()

    def _mark(self, *new: Runner, silent_since: float = float("inf")) -> Snapshot:
        last = self._last
        now = Moment(
            root=str(self._root),
            time=time.time(),
            files=self.snapshots.take_while_held(),
            git=self.staging.read() if self.staging else None,
            runners=(*(each for each in (last.runners if last else ()) if not each.has_ended), *new),
        )
        if last:
            self._record_stretch(last, now, silent_since)
        if now.runners:
            if self.staging and now.git:
                self.staging.preserve(now.git, self.snapshots.store.folder)
            save_json(self._file, now, FORMAT_VERSION)
        else:
            self._file.unlink(missing_ok=True)
        self._last = now if now.runners else None
        return now.files

    def _record_stretch(self, last: Moment, now: Moment, silent_since: float) -> None:
        def charge(when: float, suspects: tuple[Runner, ...], *, is_doubtful: bool) -> _Charge:
            # A server can run for hours, while the user works.
            return _Charge(when, suspects, is_doubtful or all(each.in_background for each in suspects))

        vanished = self.snapshots.vanished(last.files, now.files)
        groups = defaultdict[_Charge, list[Change]](list)
        for when, change in self._unexplained(last, now):
            path = self._root / change.path
            if suspects := blame.likeliest([each for each in last.runners if each.may_write(path)], change):
                # A new file may be one of those that vanished, under another name.
                is_doubtful = (bool(vanished) and not change.before) or _changed_after(path, silent_since)
                groups[charge(when, suspects, is_doubtful=is_doubtful)].append(change)
        git = self.staging.between(last.git, now.git) if self.staging else GitChanges()
        unchanged, in_git = GitChanges(git.head_before, git.head_before), None
        if vanished or git != unchanged:
            is_late = any(
                _changed_after(each, silent_since) for each in (self.staging.files() if self.staging else ())
            )
            in_git = charge(
                last.time, blame.likeliest_in_git(last.runners) or last.runners, is_doubtful=is_late
            )
            groups.setdefault(in_git, [])
        self.snapshots.export((each for group in groups.values() for each in group), self._record.blobs)
        if self.staging and last.git and (git.staged or git.dropped):
            self.staging.keep_for_undo(last.git, self.snapshots.store.folder, self._record.packs)
        for each, changes in groups.items():
            step = self._step(last, each, changes)
            self._record.save(
                replace(step, git=git, lost=vanished) if each == in_git else replace(step, git=unchanged)
            )

    def _unexplained(self, last: Moment, now: Moment) -> list[tuple[float, Change]]:
        changes = self.snapshots.between(last.files, now.files)
        steps = (each for each in self._record.steps() if each.time >= last.time and each.root == last.root)
        known = [each for each in steps if each.kind in ("tool", "apply", "undo") and not each.is_under_way]
        paths = {each.path for step in known for each in step.changes}.difference(
            each.path for each in changes
        )
        return list(
            blame.unexplained(
                changes, known, self.snapshots.held_by_both(last.files, now.files, paths), last.time
            )
        )

    def _step(self, last: Moment, charge: _Charge, changes: list[Change]) -> Step:
        places = [last.runners.index(each) for each in charge.suspects]
        agents = tuple(dict.fromkeys(each.agent for each in charge.suspects))
        return Step(
            # The same after a crash, so that nothing is recorded twice.
            id=digest(repr((last.root, charge.time, places, charge.is_doubtful))),
            time=charge.time,
            round=charge.suspects[0].round,
            kind="command",
            agents=agents,
            bystanders=tuple({each.agent for each in last.runners}.difference(agents)),
            root=last.root,
            changes=tuple(changes),
            subject=charge.suspects[0].command[:_SUBJECT_CHARS],
            is_doubtful=charge.is_doubtful,
        )


def _changed_after(path: Path, moment: float) -> bool:
    """For a file that is gone, its folder tells."""
    there = (each for each in (path, *path.parents) if os.path.lexists(each))
    return moment < time.time() and next(there).lstat().st_ctime > moment


def digest(text: str) -> str:
    return hashlib.blake2b(os.fsencode(text), digest_size=6).hexdigest()
