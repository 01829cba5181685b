"""Working out what changes come to on a tree that has moved on. The tree itself is only read."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

from depute.core.links import real_path
from depute.workspace.changes.blobs import LINK, Blobs, Version, is_private
from depute.workspace.changes.record import Change
from depute.workspace.git_program import GitProgram

OnConflict = Literal["stop", "overwrite", "mark"]

_LEAST_LIKENESS = 0.5
_MOST_RENAME_CANDIDATES = 1000
_NOT_TEXT = 255


class Merge:
    def __init__(
        self,
        root: Path,
        blobs: Blobs,
        environ: Mapping[str, str],
        on_conflict: OnConflict,
        renamed: Callable[[], Mapping[str, str]] = dict,
    ) -> None:
        """`renamed` finds the new names of files that have been moved in the tree."""
        self.conflicts: dict[str, str] = {}
        """The reason for each file."""
        self.forced: set[str] = set()
        self._root = root
        self._blobs = blobs
        self._git = GitProgram(root, environ)
        self._on_conflict = on_conflict
        self._renamed = cache(renamed)
        self._is_plain = cache(lambda folder: real_path(folder) == folder)
        self._on_disk: dict[str, Version | None] = {}
        self._merged: dict[str, Version | None] = {}
        self._private: set[str] = set()

    def add(self, changes: Sequence[Change]) -> None:
        """They name each file at most once."""
        new = [each for each in changes if not each.before][:_MOST_RENAME_CANDIDATES]
        # Deletions come last, since one may prove to be half of a rename.
        for change in sorted(changes, key=lambda each: each.after is None):
            self._private.update([change.path] * change.private)
            current = self._current(change.path)
            for version in {change.before, change.after} if current != change.after else ():
                self._blobs.check(version)
            if current in (change.before, change.after):
                self._merged[change.path] = change.after
            elif not change.before:
                self._conflict(change.path, "a different file has that name", change.after)
            elif not current:
                self._onto_missing(change.path, change.before, change.after)
            elif not change.after:
                self._delete_changed(change.path, change.before, current, new)
            else:
                self._join(change.path, change.before, current, change.after)

    def finish(self) -> list[Change]:
        """What to do to the disk."""
        changes = {path: to for path, to in self._merged.items() if to != self._on_disk[path]}
        for path in [path for path, to in changes.items() if to and not self._on_disk[path]]:
            if obstacle := next(self._obstacles(path), None):
                self.conflicts[path] = f"{obstacle} is in its way"
                del changes[path]
        return [
            Change(path, self._on_disk[path], to, self._is_private(path))
            for path, to in sorted(changes.items())
        ]

    def _current(self, path: str) -> Version | None:
        if path not in self._on_disk:
            file = self._root / path
            self._on_disk[path] = self._blobs.keep(file) if self._is_plain(file.parent) else None
        return self._merged.get(path, self._on_disk[path])

    def _is_private(self, path: str) -> bool:
        return (
            is_private((self._root / path).lstat().st_mode) if self._on_disk[path] else path in self._private
        )

    def _onto_missing(self, path: str, base: Version, wanted: Version | None) -> None:
        assert wanted
        if (new_name := self._renamed().get(path)) and (current := self._current(new_name)):
            self._join(new_name, base, current, wanted)
        else:
            self._conflict(path, "it has been deleted since", wanted)

    def _delete_changed(self, path: str, base: Version, current: Version, new: Sequence[Change]) -> None:
        lines = self._lines(base)
        likeness = {each.path: _likeness(lines, self._lines(each.after)) for each in new}
        best = max(likeness, key=likeness.__getitem__, default="")
        if best and likeness[best] >= _LEAST_LIKENESS and (moved := self._current(best)):
            self._merged[path] = None
            self._join(best, base, current, moved)
        else:
            self._conflict(path, "it is to be deleted, but has changed since", None)

    def _join(self, path: str, base: Version, current: Version, wanted: Version) -> None:
        mode = current.mode if wanted.mode == base.mode else wanted.mode
        if (
            LINK in (base.mode, current.mode, wanted.mode)
            and current not in (base, wanted)
            and wanted != base
        ):
            self._conflict(path, "it is a link, and has changed since", wanted)
        elif current.blob in (base.blob, wanted.blob):
            self._merged[path] = Version(wanted.blob, mode)
        elif wanted.blob == base.blob:
            self._merged[path] = Version(current.blob, mode)
        else:
            files = (self._blobs.path(each.blob) for each in (current, base, wanted))
            labels = ("-L", "current", "-L", "base", "-L", "agent")
            merged = self._git.run(
                f"--git-dir={os.devnull}", "merge-file", "-p", *labels, *files, accept=range(256)
            )
            if merged.returncode == _NOT_TEXT:
                self._conflict(path, "it is not text, and has changed since", wanted)
            elif merged.returncode:
                marked = self._on_conflict == "mark" and Version(self._blobs.add(merged.stdout), mode)
                self._conflict(path, "the same lines have changed since", marked or wanted)
            else:
                self._merged[path] = Version(self._blobs.add(merged.stdout), mode)

    def _conflict(self, path: str, why: str, by_force: Version | None) -> None:
        if self._on_conflict == "overwrite":
            self.forced.add(path)
        else:
            self.conflicts.setdefault(path, why)
        if self._on_conflict != "stop":
            self._merged[path] = by_force

    def _obstacles(self, path: str) -> Iterator[str]:
        """What would remain where a new file, or a folder above it, has to be."""

        def stays(name: str) -> bool:
            return self._merged.get(name, True) is not None

        for name in map(str, reversed(Path(path).parents)):
            above = self._root / name
            if self._merged.get(name):
                yield name
            elif above.is_symlink() or (above.exists() and not above.is_dir()):
                yield from filter(stays, [name])
                return
        file = self._root / path
        if file.exists() and not file.is_dir():
            yield path
        for folder, folders, files in os.walk(file):
            links = (name for name in folders if os.path.islink(f"{folder}/{name}"))
            inside = (os.path.join(path + folder.removeprefix(str(file)), name) for name in (*files, *links))
            yield from filter(stays, inside)

    def _lines(self, version: Version | None) -> Counter[bytes]:
        return Counter(self._blobs.read(version).splitlines())


def _likeness(one: Counter[bytes], other: Counter[bytes]) -> float:
    return (one & other).total() / max(one.total(), other.total(), 1)
