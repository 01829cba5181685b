"""One run's record of changes, with a tracker for each tree that it works in."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from depute.core.errors import ChangeError, GitError
from depute.core.places import Places
from depute.workspace import storing
from depute.workspace.changes import writing
from depute.workspace.changes.blobs import FILE, Version, is_private
from depute.workspace.changes.record import Change, GitChanges, Record, Step
from depute.workspace.changes.snapshots import Snapshots, store_for
from depute.workspace.changes.staging import Staging
from depute.workspace.changes.tracker import Tracker, unsettled
from depute.workspace.isolation.layout import Copy
from depute.workspace.locking import exclusively


class Keeper:
    def __init__(
        self, run_folder: Path, places: Places, environ: Mapping[str, str], round_number: int = 0
    ) -> None:
        self.round = round_number
        self.run_folder = run_folder
        self.record = Record(run_folder)
        self.environ = environ
        self._places = places
        self._trackers: dict[Path, Tracker] = {}
        self._lock = threading.Lock()

    def is_a_copy(self, root: Path | str) -> bool:
        return Copy.around(Path(root)).is_of(self.run_folder.name)

    def tracker(self, root: Path) -> Tracker:
        places = self._places
        with self._lock:
            if root not in self._trackers:
                is_copy = self.is_a_copy(root)
                store = Copy.around(root).store if is_copy else store_for(root, places.state)
                avoided = (places.state, places.config, places.cache, places.data, *places.trees)
                snapshots = Snapshots(root, store, self.environ, avoided)
                staging = None if is_copy else Staging(root, self.environ)
                self._trackers[root] = Tracker(self.record, snapshots, staging)
            return self._trackers[root]

    def forget(self, root: Path) -> None:
        with self._lock:
            self._trackers.pop(root, None)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Lets one thread of one process apply, undo or mend at a time."""
        with exclusively(self.record.folder / "lock"):
            for step in self.record.under_way():
                writing.settle(step, self.record)
            yield

    def settle_commands(self) -> None:
        """For a run in which none is running. Raises `ChangeError`."""
        for moment in unsettled(self.record):
            tracker = self.tracker(Path(moment.root))
            try:
                tracker.settle(moment)
            except (GitError, OSError) as error:
                if not self.is_a_copy(moment.root):
                    raise ChangeError(
                        f"What its last command did in {moment.root} cannot be told: {error}. "
                        f"To go on without knowing, delete {tracker.file}."
                    ) from None

    def carry_out(self, step: Step) -> None:
        """Call it between snapshots. Raises `ChangeError`."""
        writing.carry_out(step, self.record)
        self.tracker(Path(step.root)).tell(step)

    def head_of(self, root: Path) -> GitChanges:
        """For a step that leaves git alone."""
        staging = self.tracker(root).staging
        head = staging.head() if staging else None
        return GitChanges(head, head)

    def store_file(self, agent: str, trees: tuple[Path, ...], path: Path, text: str) -> None:
        """A file tool's write, recorded before it is made. Raises `OSError`."""
        root, blobs = next(filter(path.is_relative_to, trees), None), self.record.blobs
        tracker = self.tracker(root or self._places.root)
        with tracker.between_snapshots():
            before = blobs.keep(path)
            after = Version(blobs.add(text.encode()), before.mode if before else FILE)
            name = str(path.relative_to(root) if root else path)
            step = Step(
                kind="tool",
                agents=(agent,),
                root=str(tracker.snapshots.root),
                changes=(Change(name, before, after, bool(before) and is_private(os.stat(path).st_mode)),),
                round=self.round,
                git=self.head_of(tracker.snapshots.root) if before else GitChanges(),
            )
            self.record.save(step)
            try:
                storing.store(path, text)
            except OSError:
                self.record.drop(step)
                raise
            tracker.tell(step)
