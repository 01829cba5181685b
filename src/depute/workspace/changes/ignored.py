"""Ignored files about which only the user's own git can say whether they hold work."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from depute.core.errors import GitError
from depute.core.globs import lineage
from depute.workspace.changes.coverage import MAX_FILES
from depute.workspace.git_folders import git_dirs, stamp_of
from depute.workspace.git_program import split
from depute.workspace.repository import Repository

MAX_REPOSITORIES = 20


class Ignored:
    def __init__(self, root: Path, environ: Mapping[str, str]) -> None:
        self._root = root
        self._environ = environ
        self._asked: object = None

    def tracked_in(self, left_out: Collection[str]) -> list[str]:
        """git tracks some files although a rule ignores them. Until `forget`, each is given once."""
        folders, names = git_dirs(self._root), frozenset(left_out)
        if not (names and folders) or self._asked == (key := (stamp_of(folders[0] / "index"), names)):
            return []
        tracked = split(Repository(self._root, self._environ).git("ls-files", "-z", "--recurse-submodules"))
        inside = {each for each in set(map(os.path.dirname, tracked)) if not names.isdisjoint(lineage(each))}
        self._asked = key
        return [each for each in tracked if each in names or each.rpartition("/")[0] in inside]

    def forget(self) -> None:
        self._asked = None

    def among(self, names: Collection[str]) -> set[str]:
        with suppress(GitError):
            return Repository(self._root, self._environ).ignored(names) if names else set()
        return set()

    def uncommitted_in(self, repositories: Iterable[str]) -> Iterator[str]:
        """The edited and untracked files of ignored clones and worktrees. Their own git has the rest."""
        for folder in sorted(repositories)[:MAX_REPOSITORIES]:
            with suppress(GitError):
                status = ("status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules")
                lines = split(Repository(self._root / folder, self._environ).git(*status))
                yield from (f"{folder}/{line[3:]}" for line in lines[:MAX_FILES])
