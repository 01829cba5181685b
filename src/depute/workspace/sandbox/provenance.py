"""Telling the user's versions of a file from those that a command gave to git.

A command can write the index, refs and commits. So they count as they were before this process first let
a writer's command run there, together with what commands fetched over the approved network.
"""

import hashlib
import stat
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from depute.workspace.git import Git, Version
from depute.workspace.git_folders import find_root, git_dirs
from depute.workspace.sandbox.moving import Content


class _Commits(Struct, frozen=True):
    """Those that `tips` lead to and `without` do not."""

    tips: frozenset[str]
    without: frozenset[str] = frozenset()


class _Record(Struct):
    """Of one repository, with all its worktrees."""

    staged: set[Version]
    commits: list[_Commits]
    fetching: list[frozenset[str]] = []
    """The tips before each command that may be fetching now."""
    searched: dict[tuple[_Commits, str], set[Version]] = {}


_records: dict[Path, _Record] = {}
"""By work tree and by git folder."""
_first_look = threading.Lock()


class Provenance:
    """For one command, and made before it starts. Every method blocks."""

    def __init__(self, paths: Collection[Path], trees: Iterable[Path], environ: Mapping[str, str]) -> None:
        """`paths` are those that it may be asked about. `trees` may be cloned from, so they count too."""
        self._environ = environ
        folders = {*trees, *(path.parent for path in paths)}
        # A folder that is no repository yet is noted too, or the one that a command makes there would count.
        folders.update([root for folder in folders if (root := find_root(folder))])
        with _first_look:
            self._records = {folder: self._record_of(folder, paths) for folder in folders}
        self._before_fetch: dict[Path, frozenset[str]] = {}

    def begin_fetch(self) -> None:
        """The commits that appear from now until `end_fetch` count, for every command."""
        for tree, record in self._records.items():
            self._before_fetch[tree] = self._tips(tree)
            record.fetching.append(self._before_fetch[tree])

    def end_fetch(self) -> None:
        for tree, before in self._before_fetch.items():
            record = self._records[tree]
            if (fetched := self._since(before, tree)).tips:
                record.commits.append(fetched)
            record.fetching.remove(before)

    def vouched_for(self, top: Path, files: Mapping[Path, Content]) -> set[Path]:
        """Those of the files at or under `top` that the user has had at their paths, with that content."""
        if not (root := find_root(top.parent)):
            return set()
        doubted = {file: _versions_of(str(file.relative_to(root)), each) for file, each in files.items()}
        for known in self._versions(str(top.relative_to(root))):
            doubted = {file: versions for file, versions in doubted.items() if versions.isdisjoint(known)}
            if not doubted:
                break
        return files.keys() - doubted.keys()

    def _versions(self, name: str) -> Iterator[set[Version]]:
        """The cheapest come first: most checkouts end at a tip, which spares searching the history."""
        held = [
            (tree, Git(tree, self._environ), each) for tree, each in self._records.items() if git_dirs(tree)
        ]
        for _, git, record in held:
            yield record.staged
            if (head := git.head()) in record.commits[0].tips:
                yield git.versions_at(head, name)
        for tree, git, record in held:
            arriving = [self._since(before, tree) for before in list(record.fetching)]
            for commits in (*arriving, *reversed(record.commits)):
                found = record.searched.get((commits, name))
                if found is None:
                    found = git.versions_in_history(name, commits.tips, without=commits.without)
                if found is not None:
                    record.searched[commits, name] = found
                    yield found

    def _record_of(self, tree: Path, paths: Iterable[Path]) -> _Record:
        own = git_dirs(tree)
        shared = own[-1] if own else tree / ".git"
        if not (record := _records.get(tree) or _records.get(shared)):
            names = [str(path.relative_to(tree)) for path in paths if tree in path.parents]
            staged = Git(tree, self._environ).versions_staged(names) if own and names else set()
            record = _Record(staged, [_Commits(self._tips(tree))])
        _records[tree] = _records[shared] = record
        return record

    def _since(self, before: frozenset[str], tree: Path) -> _Commits:
        return _Commits(self._tips(tree) - before, before)

    def _tips(self, tree: Path) -> frozenset[str]:
        return frozenset(Git(tree, self._environ).tips() if git_dirs(tree) else ())


def _versions_of(name: str, content: Content) -> set[Version]:
    """Hashed here, since git would convert it as `.gitattributes` says, and a command can write that."""
    is_link = stat.S_ISLNK(content.mode)
    forms = {content.data} if is_link else {content.data, content.data.replace(b"\r\n", b"\n")}
    return {
        Version(name, hashlib.new(kind, b"blob %d\0%b" % (len(data), data)).hexdigest(), is_link)
        for data in forms
        for kind in ("sha1", "sha256")
    }
