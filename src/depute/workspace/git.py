"""Asking git about a repository from outside the sandbox."""

import asyncio
import os
import re
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from depute.core.errors import GitError
from depute.core.text import printable
from depute.workspace.git_folders import find_root, git_dirs, is_self_contained
from depute.workspace.git_program import GitProgram, join, settings_from, split, without_filters

STATUS_LINES = 30
LINE_LENGTH = 200
TIMEOUT_SECONDS = 20
PACKING_SECONDS = 300

# Grafts and replacements give a commit other parents and content than its name stands for.
_TRUE_HISTORY = {"GIT_GRAFT_FILE": f"{os.devnull}/none", "GIT_NO_REPLACE_OBJECTS": "1"}


class Version(NamedTuple):
    """Of a file."""

    name: str
    blob: str
    is_link: bool


async def status_summary(root: Path, environ: Mapping[str, str]) -> str | None:
    """The branch, the changed files and the latest commits, for a prompt."""
    return await asyncio.to_thread(Git(root, environ).summary)


class Git:
    """Blocking calls to git in one folder. Where git is missing or refuses, the answer is empty."""

    def __init__(self, folder: Path, environ: Mapping[str, str]) -> None:
        self._folder = folder
        self._program = GitProgram(folder, environ)

    def summary(self) -> str | None:
        if any(os.path.lexists(folder / "objects/info/alternates") for folder in self._git_dirs):
            return None  # Its history may be that of any repository on this machine.
        # Looking inside a submodule would run git under that submodule's configuration.
        status = self._run_unfiltered("status", "--porcelain", "--branch", "--ignore-submodules=dirty")
        if not status:
            return None
        branch, *changes = _lines(status)
        if len(changes) > STATUS_LINES:
            changes[STATUS_LINES:] = [f"... and {len(changes) - STATUS_LINES} more"]
        commits = _lines(self._run("log", "-3", "--no-color", "--format=%h %s") or b"")
        sections = [f"Branch: {branch.removeprefix('## ')}", "Status:", *(changes or ["(clean)"])]
        return "\n".join([*sections, "Recent commits:", *commits] if commits else sections)

    def user_settings(self) -> list[tuple[str, str]]:
        """The user's own configuration as it applies in this folder, in order."""
        return settings_from(self._call("config", "-z", "--global", "--includes", "--list"))

    def settings_in(self, text: bytes) -> list[tuple[str, str]] | None:
        """Those in the text of a configuration file. None when it is not one."""
        answer = self._call(
            f"--git-dir={os.devnull}", "config", "-z", "--no-includes", "-f-", "-l", stdin=text
        )
        return None if answer is None else settings_from(answer)

    def ignored(self, names: Iterable[str]) -> set[str]:
        """Those of `names` that an ignore rule matches, tracked or not."""
        # The prefix keeps a leading colon from being read as pathspec magic.
        asked = join(f"./{name}" for name in names)
        answer = self._run("check-ignore", "--no-index", "-z", "--stdin", stdin=asked)
        return {name.removeprefix("./") for name in split(answer)}

    def tracked(self, names: Iterable[str]) -> list[str] | None:
        """The files at or under `names` that the index has. None when git cannot say."""
        answer = self._run("--literal-pathspecs", "ls-files", "-z", "--", *names)
        return None if answer is None else split(answer)

    def committed(self, names: Iterable[str], revision: str) -> list[str]:
        """The files at or under `names` that a commit has."""
        listing = ("ls-tree", "-r", "-z", "--name-only", revision)
        return split(self._run("--literal-pathspecs", *listing, "--", *names))

    def skip_worktree(self, names: Iterable[str]) -> dict[str, bool] | None:
        """Whether each file at or under `names` has that mark. One in conflict cannot, and is left out."""
        answer = self._run("--literal-pathspecs", "ls-files", "-z", "-t", "--", *names)
        marks = {entry[2:]: entry[0] == "S" for entry in split(answer) if entry[0] != "M"}
        return None if answer is None else marks

    def on_branches(self, names: Iterable[str], revisions: Iterable[str]) -> set[str]:
        """The paths that the tip of a branch has, or one of `revisions`, which need not be valid."""
        tips = {*_words(self._run("rev-parse", "--branches", "--remotes")), *revisions}
        asked = [(tip, name) for name in names for tip in tips]
        lines = os.fsencode("".join(f"{tip}:{name}\n" for tip, name in asked))
        answers = (self._run("cat-file", "--batch-check=found", stdin=lines) or b"").splitlines()
        return {name for (_, name), answer in zip(asked, answers, strict=False) if answer == b"found"}

    def staged(self, pathspecs: Iterable[str]) -> set[str] | None:
        """The blobs of these files in the index. None when git cannot say."""
        answer = self._run("ls-files", "-z", "--stage", "--", *pathspecs)
        entries = (entry.split(" ", 2) for entry in split(answer))
        return None if answer is None else {blob for mode, blob, _ in entries if mode != "160000"}

    def gitlinks(self) -> list[Path] | None:
        """Where this folder's own index says that submodules are. None when git cannot say.

        It answers for any repository that the user's git would open, so it is not for showing to an agent.
        """
        repository = f"--git-dir={self._folder / '.git'}"
        answer = self._call(repository, f"--work-tree={self._folder}", "ls-files", "-z", "--stage")
        if answer is None:
            return None
        names = [os.fsdecode(name) for name in re.findall(rb"\x0016\d{4} [^\t]*\t([^\0]*)", b"\0" + answer)]
        configured = self._call(repository, "rev-parse", "--show-toplevel") if names else None
        tops = {self._folder, self._folder / os.fsdecode(configured or b"").removesuffix("\n")}
        return [top / name for top in tops for name in names]

    def head(self) -> str:
        return "".join(_words(self._run("rev-parse", "--verify", "-q", "HEAD")))

    def tips(self) -> set[str]:
        """The commits that refs and their logs name."""
        return _words(self._run("rev-list", "--no-walk", "--all", "--reflog"))

    def versions(
        self,
        pathspecs: Iterable[str],
        tips: Collection[str],
        *,
        known: Iterable[str],
        among: Iterable[str] = (),
    ) -> set[str] | None:
        """The blobs of the paths in the commits that `tips` lead to and the `known` ones do not.

        With `among`, changes that involve none of those blobs are left out.
        """
        changes = self._changes(pathspecs, tips, known, *(f"--find-object={blob}" for blob in among))
        return None if changes is None else {each.blob for each in changes}

    def versions_in_history(
        self, name: str, tips: Collection[str], *, without: Iterable[str]
    ) -> set[Version] | None:
        """Of the files at or under `name`, in the commits that `tips` lead to and `without` do not."""
        return self._changes([f":(literal){name}"], tips, without)

    def versions_at(self, commit: str, name: str) -> set[Version]:
        listing = ("--literal-pathspecs", "ls-tree", "-r", "-z", commit, "--", name)
        return _versions(r"(1[02])\d+ blob (\w+)\t([^\0]*)\0", self._run(*listing, variables=_TRUE_HISTORY))

    def versions_staged(self, names: Iterable[str]) -> set[Version]:
        answer = self._run("--literal-pathspecs", "ls-files", "-z", "--stage", "--", *names)
        return _versions(r"(\d\d)\d+ (\w+) \d\t([^\0]*)\0", answer)

    def packed(self, index: Path) -> list[str] | None:
        """The objects in the pack that `index` belongs to."""
        answer = self._run("show-index", stdin=index.read_bytes()) if index.is_file() else None
        return None if answer is None else [line.split()[1] for line in answer.decode().splitlines()]

    def copy_pack(self, index: Path, objects: Iterable[str], folder: Path) -> None:
        """Makes `folder` a store with some objects of one pack. It reads no other, and writes only there."""
        (folder / "pack").mkdir()
        links = {folder / "pack" / each.name: each for each in (index, index.with_suffix(".pack"))}
        for link, target in links.items():
            link.symlink_to(target)
        self._run(
            *("--no-replace-objects", "pack-objects", "-q", "--window=0", str(folder / "pack/kept")),
            stdin="".join(f"{each}\n" for each in objects).encode(),
            variables={"GIT_OBJECT_DIRECTORY": str(folder)},
            timeout=PACKING_SECONDS,
        )
        for link in links:
            link.unlink()

    def set_skip_worktree(self, names: Iterable[str], *, skip: bool, index: Path) -> bool:
        flag = "--skip-worktree" if skip else "--no-skip-worktree"
        update = ("-c", "core.splitIndex=false", "update-index", flag, "-z", "--stdin")
        return self._run_unfiltered(*update, stdin=join(names), GIT_INDEX_FILE=str(index)) is not None

    def _changes(
        self, pathspecs: Iterable[str], tips: Collection[str], known: Iterable[str], *options: str
    ) -> set[Version] | None:
        if not tips:
            return set()
        answer = self._run(
            *("log", "--ignore-missing", "--stdin", "--full-history", "--diff-merges=separate", "--root"),
            *("--no-renames", "--raw", "-z", "--no-abbrev", "--no-color", "--no-ext-diff", "--no-textconv"),
            *("--format=", *options, "--", *pathspecs),
            stdin="".join(f"{each}\n" for each in (*tips, *(f"^{each}" for each in known))).encode(),
            variables=_TRUE_HISTORY,
        )
        return None if answer is None else _versions(r":\d+ (1[02])\d+ \w+ (\w+) \w+\0([^\0]*)\0", answer)

    def _run_unfiltered(self, *arguments: str, stdin: bytes = b"", **variables: str) -> bytes | None:
        """For the commands that read files of the work tree, and would pass them through filters."""
        names = self._run("config", "-z", "--name-only", "--list")
        if names is None:
            return None
        return self._run(*arguments, stdin=stdin, variables=without_filters(split(names)) | variables)

    def _run(self, *arguments: str, **options: Any) -> bytes | None:
        if not is_self_contained(self._git_dirs):
            return None
        # The configuration could name any folder as the work tree, and git would list its files.
        return self._call(f"--work-tree={self.root}", *arguments, **options)

    def _call(
        self,
        *arguments: str,
        stdin: bytes = b"",
        variables: Mapping[str, str] | None = None,
        timeout: float = TIMEOUT_SECONDS,
    ) -> bytes | None:
        given = {"GIT_CEILING_DIRECTORIES": str(self.root.parent), **(variables or {})}
        try:
            return self._program.run(*arguments, stdin=stdin, variables=given, timeout=timeout).stdout
        except GitError:
            return None

    @cached_property
    def root(self) -> Path:
        return find_root(self._folder) or self._folder

    @cached_property
    def _git_dirs(self) -> tuple[Path, ...]:
        return git_dirs(self.root)


def _versions(entry: str, answer: bytes | None) -> set[Version]:
    """`entry` captures the first two digits of a mode, a blob and a name."""
    found = re.findall(entry, os.fsdecode(answer or b""))
    return {Version(name, blob, is_link=kind == "12") for kind, blob, name in found}


def _words(answer: bytes | None) -> set[str]:
    return set((answer or b"").decode().split())


def _lines(answer: bytes) -> list[str]:
    return [printable(line.decode(errors="replace")[:LINE_LENGTH]) for line in answer.splitlines()]
