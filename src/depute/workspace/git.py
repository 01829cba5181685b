"""Asking git about a repository from outside the sandbox.

A repository's configuration can name programs, and a stranger or an agent may have written it. So
every call here switches those off.
"""

import asyncio
import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from depute.core.text import printable

STATUS_LINES = 30
LINE_LENGTH = 200
TIMEOUT_SECONDS = 20

_OPTIONS = (
    "--no-pager",
    "--no-optional-locks",
    *("-c", "core.fsmonitor="),
    *("-c", f"core.hooksPath={os.devnull}"),
    *("-c", "core.quotePath=false"),
    *("-c", "log.showSignature=false"),
)
_INHERITED = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
# A partial clone fetches what it lacks, through a transport that its configuration chooses.
_NO_FETCHING = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}


def find_root(cwd: Path) -> Path | None:
    """The top of the work tree that holds `cwd`."""
    return next((folder for folder in (cwd, *cwd.parents) if git_dir(folder)), None)


def git_dir(root: Path) -> Path | None:
    """Where the work tree at `root` keeps its HEAD and index."""
    entry = root / ".git"
    folder = _follow(entry, prefix="gitdir: ") or entry
    return folder.resolve() if os.path.lexists(folder / "HEAD") else None


def common_dir(own: Path) -> Path:
    """Where the objects and refs of a git folder are: elsewhere, for a linked worktree."""
    shared = _follow(own / "commondir")
    return shared.resolve() if shared and os.path.isdir(shared / "objects") else own


def _follow(pointer: Path, prefix: str = "") -> Path | None:
    if not os.path.isfile(pointer):
        return None
    try:
        text = os.fsdecode(pointer.read_bytes())
    except OSError:
        return None
    return pointer.parent / text.removeprefix(prefix).rstrip("\r\n")


async def status_summary(root: Path, environ: Mapping[str, str]) -> str | None:
    """The branch, the changed files and the latest commits, for a prompt."""
    return await asyncio.to_thread(Git(root, environ).summary)


class Git:
    """Blocking calls to git in one folder. Where git is missing or refuses, the answer is empty."""

    def __init__(self, folder: Path, environ: Mapping[str, str]) -> None:
        self._folder = folder
        self._environ = environ

    def summary(self) -> str | None:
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
        entries = _split(self._run("config", "-z", "--global", "--includes", "--list"))
        pairs = (entry.partition("\n") for entry in entries)
        return [(name, value if has_value else "true") for name, has_value, value in pairs]

    def ignored(self, names: Iterable[str]) -> set[str]:
        """Those of `names` that an ignore rule matches, tracked or not."""
        # The prefix keeps a leading colon from being read as pathspec magic.
        asked = _join(f"./{name}" for name in names)
        answer = self._run("check-ignore", "--no-index", "-z", "--stdin", stdin=asked)
        return {name.removeprefix("./") for name in _split(answer)}

    def tracked(self, names: Iterable[str], *, skipped: bool = False) -> list[str] | None:
        """The files at or under `names` with or without the skip-worktree mark. None when git cannot say."""
        answer = self._run("--literal-pathspecs", "ls-files", "-z", "-t", "--", *names)
        if answer is None:
            return None
        return [entry[2:] for entry in _split(answer) if entry.startswith("S") == skipped]

    def set_skip_worktree(self, names: Iterable[str], *, skip: bool, index: Path) -> None:
        flag = "--skip-worktree" if skip else "--no-skip-worktree"
        update = ("-c", "core.splitIndex=false", "update-index", flag, "-z", "--stdin")
        self._run_unfiltered(*update, stdin=_join(names), GIT_INDEX_FILE=str(index))

    def _run_unfiltered(self, *arguments: str, stdin: bytes = b"", **variables: str) -> bytes | None:
        """For the commands that read files of the work tree, and would pass them through filters."""
        names = self._run("config", "-z", "--name-only", "--list")
        if names is None:
            return None
        # Unlike -c, --config-env copes with a filter that has "=" in its name.
        blanks = [f"--config-env={name}=BLANK" for name in _split(names) if name.startswith("filter.")]
        return self._run(*blanks, *arguments, stdin=stdin, BLANK="", **variables)

    def _run(self, *arguments: str, stdin: bytes = b"", **variables: str) -> bytes | None:
        if self._program is None:
            return None
        inherited = {name: self._environ[name] for name in _INHERITED if name in self._environ}
        try:
            finished = subprocess.run(
                [self._program, *_OPTIONS, *arguments],
                cwd=self._folder,
                env=inherited | _NO_FETCHING | variables,
                input=stdin,
                capture_output=True,
                timeout=TIMEOUT_SECONDS,
                check=True,
            )
        except (OSError, subprocess.SubprocessError):
            return None
        return finished.stdout

    @cached_property
    def _program(self) -> str | None:
        """A `git` that the project itself supplies, say in an active virtual environment, is passed over."""
        listed = map(Path, self._environ.get("PATH", "").split(os.pathsep))
        outside = [str(each) for each in listed if each.is_absolute() and self._folder not in each.parents]
        return shutil.which("git", path=os.pathsep.join([*outside, os.defpath]))


def _split(answer: bytes | None) -> list[str]:
    return os.fsdecode(answer or b"").split("\0")[:-1]


def _join(names: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(name) + b"\0" for name in names)


def _lines(answer: bytes) -> list[str]:
    return [printable(line.decode(errors="replace")[:LINE_LENGTH]) for line in answer.splitlines()]
