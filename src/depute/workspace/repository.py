"""git's plumbing on one repository, for work in which a failure must be heard."""

import os
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from depute.core.errors import GitError
from depute.workspace.git_folders import git_dirs, is_self_contained
from depute.workspace.git_program import GitProgram, few_or_none, join, settings_from, split, without_filters


class Repository:
    """Every method blocks, and raises `GitError`."""

    def __init__(self, root: Path, environ: Mapping[str, str]) -> None:
        self.root = root
        self._program = GitProgram(root, environ)

    @cached_property
    def folders(self) -> tuple[Path, ...]:
        """The work tree's own git folder, then the one that it shares, if that is another."""
        if not (folders := git_dirs(self.root)):
            raise GitError(f"{self.root} is not a git repository")
        if not is_self_contained(folders):
            raise GitError(f"{folders[0]} holds links that lead out of it")
        return folders

    def git(self, *arguments: str | Path, **options: Any) -> bytes:
        # Even a command that only writes the index can pass files through a filter.
        variables = self._place | self._no_filters | options.pop("variables", {})
        return self._program.run(*arguments, variables=variables, **options).stdout

    def word(self, *arguments: str | Path, **options: Any) -> str:
        return os.fsdecode(self.git(*arguments, **options)).strip()

    @cached_property
    def _place(self) -> dict[str, str]:
        """The configuration could name any folder as the work tree."""
        assert self.folders
        return {"GIT_WORK_TREE": str(self.root), "GIT_CEILING_DIRECTORIES": str(self.root.parent)}

    @cached_property
    def _no_filters(self) -> dict[str, str]:
        listing = self._program.run("config", "-z", "--name-only", "--list", variables=self._place)
        return without_filters(split(listing.stdout))

    def settings(self) -> list[tuple[str, str]]:
        """Its own, without the user's and the system's."""
        words = self.git("config", "-z", "--show-scope", "--list").split(b"\0")
        pairs = zip(words[::2], words[1::2], strict=False)
        return settings_from(
            b"".join(entry + b"\0" for scope, entry in pairs if scope in (b"local", b"worktree"))
        )

    def resolve(self, name: str) -> str | None:
        return self.word("rev-parse", "-q", "--verify", f"{name}^{{commit}}", accept=(0, 1)) or None

    def empty_tree(self) -> str:
        return self.word("hash-object", "-t", "tree", "--stdin")

    def has_commit(self) -> bool:
        return bool(git_dirs(self.root) and self.resolve("HEAD"))

    def leads_to(self, tip: str, commit: str) -> bool:
        return self.word("merge-base", tip, commit, accept=(0, 1)) == commit

    def refs(self, *which: str) -> dict[str, str]:
        lines = os.fsdecode(self.git("for-each-ref", "--format=%(refname) %(objectname)", *which)).split("\n")
        return {name: target for name, _, target in (line.partition(" ") for line in lines if line)}

    def stashes(self) -> list[tuple[str, str]]:
        """The commit and message of each, from the latest."""
        if not self.resolve("refs/stash"):
            return []
        entries = split(self.git("log", "-g", "-z", "--no-color", "--format=%H %gs", "refs/stash", "--"))
        return [(commit, message) for commit, _, message in (each.partition(" ") for each in entries)]

    def having(self, objects: Iterable[str]) -> set[str]:
        asked = "".join(f"{each}\n" for each in objects).encode()
        lines = self.word("cat-file", "--batch-check=%(objectname)", stdin=asked).splitlines()
        return {line for line in lines if " " not in line}

    def ignored(self, names: Iterable[str], *options: str) -> set[str]:
        """Those that an ignore rule matches. With `--no-index`, tracked ones too."""
        # The prefix keeps a leading colon from being read as pathspec magic.
        asked = join(f"./{name}" for name in names)
        answer = self.git("check-ignore", *options, "-z", "--stdin", stdin=asked, accept=(0, 1))
        return {name.removeprefix("./") for name in split(answer)}

    def blobs_in(self, commit: str, names: Collection[str]) -> dict[str, str]:
        """Those of the files that the commit has."""
        some, wanted = few_or_none(names), set(names)
        entries = split(self.git("--literal-pathspecs", "ls-tree", "-r", "-z", commit, "--", *some))
        pairs = (entry.split("\t", 1) for entry in entries)
        return {name: about.split()[2] for about, name in pairs if name in wanted}

    def comparison(self, one: str | None, other: str | None) -> bytes:
        """A raw diff of two commits, of which None is the empty one."""
        return self.git(
            "diff-tree", "-r", "-z", "--no-renames", *(each or self.empty_tree() for each in (one, other))
        )

    def renames_since(self, commit: str) -> dict[str, str]:
        """As the index has them."""
        comparison = ("diff-index", "--cached", "-z", "-M", "--name-status", "--diff-filter=R", commit)
        words = split(self.git(*comparison))
        return dict(zip(words[1::3], words[2::3], strict=True))
