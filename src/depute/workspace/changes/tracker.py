"""Recording what commands change in one tree.

That is what differs between two snapshots. One is taken whenever any command starts or ends, so that each
stretch between two has the same suspects throughout.
"""

import hashlib
import os
import re
import time
from collections import defaultdict
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from depute.core.globs import lineage
from depute.core.stored_json import load_json, save_json
from depute.workspace.changes import blame
from depute.workspace.changes.blame import Runner
from depute.workspace.changes.notices import Known, Notices
from depute.workspace.changes.record import FORMAT_VERSION, Change, GitChanges, Record, Step
from depute.workspace.changes.snapshots import Snapshot, Snapshots
from depute.workspace.changes.staging import GitState, Staging

PULSE_SECONDS = 1
_SUBJECT_CHARS = 200
_CLOCK_SLACK_SECONDS = 2


class Moment(Struct, frozen=True, kw_only=True):
    """It is stored while commands run, so that their changes can be found after a kill."""

    root: str
    time: float
    first_time: float
    """That of the run's first in this tree."""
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
        self.file = record.folder / "running" / f"{digest(str(self._root))}.json"
        self._notices = Notices(snapshots.store.folder.with_suffix(".known"))
        self._first_time = time.time()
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
            os.utime(self.file)

    def settle(self, moment: Moment) -> None:
        """Records what the commands of a killed depute had done."""
        with self.snapshots.store.held():
            self._last = replace(
                moment, runners=tuple(replace(each, has_ended=True) for each in moment.runners)
            )
            self._mark(silent_since=self.file.stat().st_mtime + 2 * PULSE_SECONDS)

    def between_snapshots(self) -> AbstractContextManager[None]:
        """For making a step whose changes are known."""
        return self.snapshots.store.locked()

    def tell(self, step: Step) -> None:
        """Inside that block. No command, of any run, is then blamed for it."""
        self._notices.post(Known(step.time, step.changes))

    def _mark(self, *new: Runner, silent_since: float = float("inf")) -> Snapshot:
        last = self._last
        now = Moment(
            root=str(self._root),
            time=time.time(),
            first_time=self._first_time,
            files=self.snapshots.take_while_held(),
            git=self.staging.read() if self.staging else None,
            runners=(*(each for each in (last.runners if last else ()) if not each.has_ended), *new),
        )
        if last:
            self._record_stretch(last, now, silent_since)
        if now.runners:
            if self.staging and now.git:
                self.staging.preserve(now.git, self.snapshots.store)
            save_json(self.file, now, FORMAT_VERSION)
        else:
            self.file.unlink(missing_ok=True)
        self._last = now if now.runners else None
        return now.files

    def _record_stretch(self, last: Moment, now: Moment, silent_since: float) -> None:
        def charge(when: float, suspects: tuple[Runner, ...], *, is_doubtful: bool) -> _Charge:
            # A server can run for hours, while the user works.
            return _Charge(when, suspects, is_doubtful or all(each.in_background for each in suspects))

        vanished, unexplained = self.snapshots.vanished(last.files, now.files), self._unexplained(last, now)
        strays = self._from_out_of_sight(
            [each for _, each in unexplained],
            last,
            has_vanished=bool(vanished) or self._moves_the_unseen(last),
        )
        groups = defaultdict[_Charge, list[Change]](list)
        for when, change in unexplained:
            if suspects := blame.likeliest(last.runners, path := self._root / change.path, change):
                has_left_sight = not change.after and change.path in now.files.left_out
                is_doubtful = change.path in strays or has_left_sight or _changed_after(path, silent_since)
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
            self.staging.keep_for_undo(last.git, git, self.snapshots.store, self._record.packs)
        for each, changes in groups.items():
            step = self._step(last, each, changes)
            self._record.save(
                replace(step, git=git, lost=vanished) if each == in_git else replace(step, git=unchanged)
            )

    def _unexplained(self, last: Moment, now: Moment) -> list[tuple[float, Change]]:
        changes = self.snapshots.between(last.files, now.files)
        known = self._notices.since(last.time)
        paths = {each.path for step in known for each in step.changes}.difference(
            each.path for each in changes
        )
        return list(
            blame.unexplained(
                changes, known, self.snapshots.held_by_both(last.files, now.files, paths), last.time
            )
        )

    def _from_out_of_sight(self, changes: list[Change], last: Moment, *, has_vanished: bool) -> set[str]:
        """The files that may have been moved from where no snapshot saw them, and so be the only copy."""

        def may_be_old(change: Change) -> bool:
            with suppress(OSError):  # A move keeps the time.
                return os.lstat(self._root / change.path).st_mtime < last.first_time - _CLOCK_SLACK_SECONDS
            return False

        new = [(each, each.after.blob) for each in changes if each.after and not _has_same_bytes(each)]
        old = [
            (each.path, blob) for each, blob in new if (has_vanished and not each.before) or may_be_old(each)
        ]
        seen = self.snapshots.blobs_of(last.files) if old else set()
        return {path for path, blob in old if blob not in seen and blob not in self._record.blobs}

    def _moves_the_unseen(self, last: Moment) -> bool:
        movers = (each for each in last.runners if re.search(r"\bmv\b", each.command))
        named = (target.removeprefix(f"{self._root}/") for each in movers for target in each.targets)
        return any(not last.files.left_out.isdisjoint(lineage(name)) for name in named)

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


def _has_same_bytes(change: Change) -> bool:
    return bool(change.before and change.after and change.before.blob == change.after.blob)


def _changed_after(path: Path, moment: float) -> bool:
    """For a file that is gone, its folder tells."""
    there = (each for each in (path, *path.parents) if os.path.lexists(each))
    return moment < time.time() and next(there).lstat().st_ctime > moment


def digest(text: str) -> str:
    return hashlib.blake2b(os.fsencode(text), digest_size=6).hexdigest()
