"""The files that a past run started from, as far as git, its record of changes and the folder can tell."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from msgspec import Struct

from depute.core.errors import GitError
from depute.core.events import Started
from depute.core.links import real_path
from depute.core.text import first_few
from depute.evals.building import walk
from depute.journal.runs import Run
from depute.runtime.prompt import GIT_HEADING
from depute.runtime.setup import Setup
from depute.runtime.unreadable import unreadable_rules
from depute.workspace.changes.blobs import LINK
from depute.workspace.changes.record import Change, Record
from depute.workspace.git_folders import find_root
from depute.workspace.git_program import GitProgram, split

WHOLE_FILES, WHOLE_BYTES = 300, 2 * 1024 * 1024
"""A fixture is committed beside its case, so of a larger project it holds only what the run touched."""
_LARGEST_FILE = 10 * 1024 * 1024
_TREE_ENTRY = re.compile(r"(?s)(100\d+) blob (\w+) +(\d+)\t(.*)")
_STATUS_LINE = re.compile(r'(?m)^[ A-Z?]{2} (?:"?(.+?)"? -> )?"?(.+?)"?$')


class Recovered(Struct):
    committed: dict[str, bytes] = {}
    programs: set[str] = set()
    uncommitted: dict[str, bytes | None] = {}
    gaps: list[str] = []
    """What could not be recovered, in sentences."""


class _Blob(Struct, frozen=True):
    id: str
    size: int
    is_program: bool


class Recovery:
    """Every method blocks."""

    def __init__(self, run: Run, started: Started, setup: Setup) -> None:
        self._top, self._began = Path(started.cwd), started.time
        self._root = find_root(self._top)
        self._git = GitProgram(self._top, setup.environ)
        self._denied = unreadable_rules(setup)
        self._record = Record(run.folder)
        self._told = started.system.partition(GIT_HEADING)[2]
        self._overwritten = dict(reversed(list(self._later_changes())))

    def recover(self, read: Collection[str]) -> Recovered:
        """`read` has the files that the agent looked at."""
        if not self._top.is_dir():
            return Recovered(gaps=[f"The folder {self._top} is gone, so the case starts empty."])
        found = Recovered()
        tree, dirty = self._tree(found), self._dirty()
        touched = {*read, *self._overwritten, *(dirty or ())}
        names = set(filter(self._may_have, {*tree, *touched, *(self._present() if dirty is None else ())}))
        # A fixture gets committed, and what git ignores may be a secret.
        ignored = names.difference(tree, dirty or (), self._present())
        names -= ignored
        if missed := sorted(ignored.intersection(read)):
            found.gaps.append(f"git ignores these, so they are left out: {first_few(missed, 10)}.")
        if len(names) > WHOLE_FILES or sum(self._size(name, tree) for name in names) > WHOLE_BYTES:
            names &= touched
            found.gaps.append("The project is large, so the fixture has only what the run read or changed.")
        lost = []
        for name in sorted(names):
            is_clean = name in tree and dirty is not None and name not in dirty
            if self._size(name, tree) > _LARGEST_FILE or not self._add(name, tree.get(name), is_clean, found):
                lost.append(name)
        if lost:
            found.gaps.append(f"These have changed since, or are too large: {first_few(lost, 10)}.")
        if self._denied:
            found.gaps.append("Files that your rules keep agents from reading are left out.")
        return found

    def _add(self, name: str, blob: _Blob | None, is_clean: bool, found: Recovered) -> bool:
        """False when the file's content at the start is not known."""
        if blob:
            found.committed[name] = self._git.run("cat-file", "blob", blob.id).stdout
            found.programs.update([name] if blob.is_program else [])
        if is_clean:
            return True
        if change := self._overwritten.get(name):
            before = change.before
            data = self._record.blobs.read(before) if before and before.mode != LINK else None
        elif (path := self._top / name).is_file() and real_path(path) == path:
            if path.stat().st_mtime > self._began:
                return False
            data = path.read_bytes()
        elif blob and not re.search(rf"(?m)^(D.|.D|R.) (.*/)?{re.escape(name)}( -> .*)?$", self._told):
            return False
        else:
            data = None
        if data != found.committed.get(name):
            found.uncommitted[name] = data
        return True

    def _tree(self, found: Recovered) -> dict[str, _Blob]:
        """Of the commit that the agent was told of, or else of the last one before it began."""
        told = re.search(r"(?m)^Recent commits:\n([0-9a-f]+) ", self._told)
        wanted = [told[1]] if told else [f"--before=@{int(self._began)} +0000", "HEAD"]
        try:
            commit = self._git.run("rev-list", "-1", *wanted, "--").stdout.decode().strip()
            listing = split(self._git.run("ls-tree", "-rzl", commit).stdout)
        except GitError:
            found.gaps.append("git has no commit from before the run, so all files start uncommitted.")
            return {}
        found.gaps.append(
            f"The history before {commit[:10]} is left out. Add `commits` if the task needs it."
        )
        entries = filter(None, map(_TREE_ENTRY.fullmatch, listing))
        return {each[4]: _Blob(each[2], int(each[3]), each[1] == "100755") for each in entries}

    def _dirty(self) -> set[str] | None:
        """The files that git's status listed for the agent. None when it got no list, or only part of one."""
        if not (self._told and self._root) or "\n... and " in self._told:
            return None
        status = _STATUS_LINE.findall(self._told.partition("\nRecent commits:")[0])
        listed = {self._root / name for pair in status for name in pair if name}
        untracked = (each for each in self._present() if not listed.isdisjoint((self._top / each).parents))
        return {*self._relative(listed), *untracked}

    def _present(self) -> Iterator[str]:
        if self._root:
            yield from split(self._git.run("ls-files", "-zco", "--exclude-standard").stdout)
        else:
            yield from self._relative([path for path, _ in walk(self._top)])

    def _later_changes(self) -> Iterator[tuple[str, Change]]:
        for step in self._record.steps():
            for change in step.changes if step.time >= self._began and step.kind != "result" else ():
                yield from ((name, change) for name in self._relative([Path(step.root, change.path)]))

    def _relative(self, paths: Collection[Path]) -> Iterator[str]:
        return (str(each.relative_to(self._top)) for each in paths if self._top in each.parents)

    def _may_have(self, name: str) -> bool:
        """`.claude` holds the cases themselves."""
        parts = {part.casefold() for part in Path(name).parts}
        is_denied = any(rule.covers(self._top / name) for rule in self._denied)
        return parts.isdisjoint({".claude", ".git", "__pycache__", ".."}) and not is_denied

    def _size(self, name: str, tree: dict[str, _Blob]) -> int:
        now = os.path.getsize(path) if os.path.isfile(path := self._top / name) else 0
        return max(now, tree[name].size if name in tree else 0)
