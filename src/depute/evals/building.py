"""Making the repository that a case starts from. No part of it can reach beyond that."""

import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from depute.core.errors import GitError, UsageError
from depute.core.links import real_path
from depute.evals.homes import Home
from depute.evals.shell import COMMITTER
from depute.evals.start import Commit, Files, Start
from depute.permissions.paths import PathRule
from depute.runtime.setup import Setup
from depute.runtime.unreadable import unreadable_rules
from depute.workspace.changes.availability import MAX_LOOSE_BYTES, MAX_LOOSE_FILES
from depute.workspace.git_program import GitProgram

LEFT_OUT = frozenset({".git", "__pycache__"})


def bare_environ(setup: Setup) -> dict[str, str]:
    """Without the user's git settings, which would make a case start differently on each machine."""
    return {"PATH": setup.environ.get("PATH", ""), "GIT_CONFIG_NOSYSTEM": "1"}


def build(start: Start, copy: Path, home: Home, setup: Setup) -> None:
    """Blocks. All but `setup`, which needs a sandbox. Raises `UsageError` or `OSError`."""
    denied = unreadable_rules(setup) if start.folder or start.patch else []
    copy.mkdir()
    repository = _Repository(copy, GitProgram(copy, bare_environ(setup)))
    if start.folder:
        _copy_folder(home.inside(start.folder), copy, denied)
    repository.commit(Commit(message="Start", files=start.files))
    for commit in start.commits:
        repository.commit(commit)
    _write(start.changes, copy)
    if isinstance(start.patch, str):
        # Nobody counts the lines of a diff that they type.
        repository.git("patch", "apply", "--recount", stdin=start.patch.removesuffix("\n").encode() + b"\n")
    elif start.patch:
        if rule := _covering(denied, patch := home.inside(start.patch)):
            raise UsageError(f"`patch`: the rule {rule.placed} covers {patch}.")
        repository.git("patch", "apply", patch)


class _Repository:
    def __init__(self, root: Path, program: GitProgram) -> None:
        self._root, self._program = root, program
        self._branches = {"main"}
        self.git("folder", "init", "--template=", "--initial-branch=main")
        self.git("folder", "config", "user.name", COMMITTER["GIT_AUTHOR_NAME"])
        self.git("folder", "config", "user.email", COMMITTER["GIT_AUTHOR_EMAIL"])

    def commit(self, commit: Commit) -> None:
        if branch := commit.branch:
            self.git("branch", "switch", branch if branch in self._branches else f"--create={branch}")
            self._branches.add(branch)
        _write(commit.files, self._root)
        self.git("files", "add", "--all")
        quietly = ("-c", "maintenance.auto=false")
        self.git("commits", *quietly, "commit", "--allow-empty", "--file=-", stdin=commit.message.encode())

    def git(self, key: str, *arguments: str | Path, stdin: bytes = b"") -> None:
        try:
            self._program.run(*arguments, stdin=stdin, variables=COMMITTER)
        except GitError as error:
            raise UsageError(f"`{key}`: {error}.") from None


def _write(files: Files, root: Path) -> None:
    for name, text in files.items():
        path = root / name
        if real_path(path.parent) != path.parent:
            raise UsageError(f"{name} lies behind a link. Name the file by its real path.")
        if text is None and not os.path.lexists(path):
            raise UsageError(f'{name} has no text, so it is to be deleted, but is not there. "" is empty.')
        if text is None or path.is_symlink():
            path.unlink()
        if text is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())


def _copy_folder(source: Path, copy: Path, denied: Sequence[PathRule]) -> None:
    """Links stay links. What the user denies stays behind, since no rule would know it by its new name."""
    names, size = [], 0
    for path, about in walk(source):
        if _covering(denied, path) or path.is_relative_to(copy.parent):
            continue
        names.append(path.relative_to(source))
        if len(names) > MAX_LOOSE_FILES or (size := size + about.st_size) > MAX_LOOSE_BYTES:
            raise UsageError(f"`folder`: {source} has over {MAX_LOOSE_FILES:,} files or 1 GB. Trim it.")
    for name in names:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        if not shutil.copyfile(source / name, copy / name, follow_symlinks=False).is_symlink():
            (copy / name).chmod(0o755 if (source / name).stat().st_mode & stat.S_IXUSR else 0o644)


def walk(top: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Each file and link, but for git's own and Python's caches."""
    folders = [top]
    while folders:
        for path in sorted(folders.pop().iterdir()):
            about = path.lstat()
            if path.name.casefold() in LEFT_OUT:
                continue
            if stat.S_ISDIR(about.st_mode):
                folders.append(path)
            elif stat.S_ISREG(about.st_mode) or stat.S_ISLNK(about.st_mode):
                yield path, about


def _covering(rules: Sequence[PathRule], path: Path) -> PathRule | None:
    return next((rule for rule in rules if rule.covers(path)), None)
