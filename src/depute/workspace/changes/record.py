"""A run's record of changes: one small file a step, and the bytes that the steps name."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from depute.core.stored_json import load_json, save_json
from depute.workspace.changes.blobs import SHA1_DIGITS, Blobs, Version
from depute.workspace.changes.index import Index
from depute.workspace.git_program import split

FORMAT_VERSION = 1
"""Of steps, and of what a running command or a workspace leaves beside them."""

CLONED = "git+"
"""With an address after it, this is the root of a result that a cluster's worker made in a clone."""

_REVISIONS = "apply or undo"
"""The name under which the index lists the only steps that are ever under way."""


class Change(Struct, frozen=True, omit_defaults=True):
    path: str
    """From the step's root, or else absolute."""
    before: Version | None
    after: Version | None
    private: bool = False
    """Only its owner could read the file."""

    @property
    def kind(self) -> str:
        return "deleted" if not self.after else "changed" if self.before else "created"

    def reversed(self) -> "Change":
        return Change(self.path, self.after, self.before, self.private)


class Stash(Struct, frozen=True):
    commit: str
    message: str

    def __str__(self) -> str:
        return f'the stash "{self.message}"'


class GitChanges(Struct, frozen=True, omit_defaults=True):
    """Their objects are in the user's repository."""

    head_before: str | None = None
    head_after: str | None = None
    staged: tuple[Change, ...] = ()
    dropped: tuple[Stash, ...] = ()
    stashed: tuple[Stash, ...] = ()
    merges: bool = False
    """It met conflicts, or marked some as resolved."""


class Branch(Struct, frozen=True):
    repository: str
    """From the project's root."""
    name: str
    commit: str


class Step(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str = field(default_factory=lambda: os.urandom(6).hex())
    time: float = field(default_factory=time.time)
    kind: Literal["tool", "command", "apply", "undo", "result"]
    """A `result` is an isolated agent's work, which has changed no tree but its own."""
    agents: tuple[str, ...] = ()
    """None for the user's own step. Several when their commands ran at once, and any may have made it."""
    bystanders: tuple[str, ...] = ()
    """Others whose commands ran meanwhile."""
    round: int = 0
    root: str
    changes: tuple[Change, ...]
    git: GitChanges = GitChanges()
    subject: str = ""
    """The command, or for a result the copy that it comes from."""
    of: tuple[str, ...] = ()
    """The steps that it reverts, or the results that it applies or takes in."""
    is_doubtful: bool = False
    """The user may have made a command's changes. An undo may have taken more than the agent's work."""
    forced: tuple[str, ...] = ()
    """Files that an apply or an undo overwrote in spite of a conflict."""
    lost: tuple[str, ...] = ()
    """Ignored files and folders that went, and were too large to keep, or that a result leaves behind."""
    optional: tuple[str, ...] = ()
    """A result's ignored files that commands made. They give way to the user's own."""
    unresolved: tuple[str, ...] = ()
    """A result's files that still have conflict markers."""
    is_under_way: bool = False
    is_partial: bool = False
    """An `apply` that was killed, or a `result` whose branches lack some of it."""
    branches: tuple[Branch, ...] = ()


class Record:
    """Any number of threads and processes may add to it."""

    def __init__(self, run_folder: Path) -> None:
        self.folder = run_folder / "changes"
        self.blobs = Blobs(self.folder / "blobs")
        self.packs = self.folder / "packs"
        """git objects that were staged or stashed."""
        self._steps = self.folder / "steps"
        self._index = Index(self.folder / "index.jsonl")
        self._is_index_whole = False
        self._known: dict[str, Step] = {}

    def save(self, step: Step) -> Step:
        """Takes the place of one with the same id."""
        self._index.add(step.id, _names_in(step))
        save_json(self.path(step.id), step, FORMAT_VERSION)
        return step

    def drop(self, step: Step) -> None:
        self.path(step.id).unlink(missing_ok=True)
        self._known.pop(step.id, None)

    def steps(self) -> list[Step]:
        """From the earliest, as are the lists below. Raises `StorageError`."""
        return self.find(self._ids())

    def about(self, names: Iterable[str]) -> list[Step]:
        """At least the steps of these agents or in these trees, and all that apply or revert them."""
        self._mend_index()
        ids, new = set[str](), set(names)
        while new := self._index.under(new) - ids:
            ids |= new
        return self.find(ids)

    def under_way(self) -> list[Step]:
        self._mend_index()
        return [each for each in self.find(self._index.under([_REVISIONS])) if each.is_under_way]

    def find(self, ids: Iterable[str]) -> list[Step]:
        return sorted(filter(None, map(self._load, ids)), key=lambda step: (step.time, step.id))

    def _load(self, step_id: str) -> Step | None:
        step = self._known.get(step_id)
        if not step or step.is_under_way or step.is_partial:  # Only these are ever replaced.
            try:
                step = self._known[step_id] = load_json(self.path(step_id), Step, FORMAT_VERSION)
            except FileNotFoundError:
                return None
        return step

    def _mend_index(self) -> None:
        """Lists the steps whose lines a power cut took. No process outlives one, so once is enough."""
        if not self._is_index_whole:
            for step in self.find(self._index.lacking(self._ids())):
                with suppress(OSError):  # A full disk must not keep the record from being read.
                    self._index.add(step.id, _names_in(step))
            self._is_index_whole = True

    def _ids(self) -> set[str]:
        return {path.stem for path in self._steps.glob("*.json")}

    def path(self, step_id: str) -> Path:
        return self._steps / f"{step_id}.json"


def _names_in(step: Step) -> list[str]:
    """The same each time that a step is saved, so any one of its lines in the index will do."""
    names = [*step.agents, *step.bystanders, *step.of, step.root]
    return [*names, _REVISIONS] if step.kind in ("apply", "undo") else names


def changes_in(raw_diff: bytes) -> Iterator[Change]:
    """From git's `--raw -z --no-renames`. Files in conflict are left out."""
    words = split(raw_diff)
    for about, path in zip(words[::2], words[1::2], strict=True):
        old_mode, new_mode, old, new, status = about[1:].split()
        if status != "U":
            yield Change(path, Version.from_git(old_mode, old), Version.from_git(new_mode, new))


def as_index_info(path: str, version: Version | None, digits: int = SHA1_DIGITS) -> str:
    """An entry for `git update-index --index-info`."""
    return f"{version.mode:o} {version.blob}\t{path}" if version else f"0 {'0' * digits}\t{path}"
