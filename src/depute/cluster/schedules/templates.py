"""What the store keeps of a schedule. All of it blocks, and raises `StorageError` or `OSError`."""

import os
import re
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from depute.cluster.papers import VERSION, Charter, Job
from depute.cluster.records import Records
from depute.cluster.schedules.timing import Timing
from depute.cluster.shipping.remotes import Remote
from depute.cluster.store import Store, named
from depute.core.stored_json import load_json, save_json
from depute.journal.runs import Manifest
from depute.workspace.sandbox.folders import remove_tree

_LONGEST_NAME = 48  # A run's id has 64 characters, and the time takes the rest.
_TEMPLATE = "schedule.json"
_SNAPSHOT = "snapshot"


class Template(Struct, frozen=True, kw_only=True):
    """What each firing makes a run of."""

    id: str
    """Tells it from an earlier schedule of the same name."""
    timing: Timing
    charter: Charter
    manifest: Manifest
    job: Job
    remote: Remote | None
    """Without one, a snapshot lies beside the template."""
    patterns: tuple[str, ...]
    """Globs for the fetched tree. Their matches go before the job's own items."""


class Shelf(Struct, frozen=True):
    """One schedule's folder."""

    folder: Path

    @classmethod
    def of(cls, store: Store, name: str) -> "Shelf":
        return cls(store.folder / "schedules" / named(name, "schedule"))

    @property
    def snapshot(self) -> Path:
        return self.folder / _SNAPSHOT

    def template(self) -> Template | None:
        return load_json(self.folder / _TEMPLATE, Template, VERSION) if self.folder.exists() else None

    def save(self, template: Template) -> None:
        save_json(self.folder / _TEMPLATE, template, VERSION)

    def remove(self) -> bool:
        """Whether there was one. No worker sees half of it."""
        try:
            remove_tree(self.folder.rename(self.folder.with_name(f".{os.urandom(6).hex()}")))
        except FileNotFoundError:
            return False
        return True


def check_name(name: str) -> None:
    """Raises `UsageError`."""
    named(name, "schedule", _LONGEST_NAME)


def names_in(store: Store) -> list[str]:
    return [each.name for each in store.folder.glob("schedules/[!.]*/")]


def run_id(name: str, moment: datetime) -> str:
    """`moment` is in UTC, where no hour comes twice."""
    return f"{name}-{moment:%Y%m%d-%H%M%S}"


def last_run(store: Store, name: str) -> Records | None:
    ids = (each.name for each in store.folder.glob(f"runs/{name}-*"))
    last = max((each for each in ids if re.fullmatch(rf"{name}-\d{{8}}-\d{{6}}", each)), default=None)
    return store.run(last) if last else None
