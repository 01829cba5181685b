"""What git says of the tree that is to be copied."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from depute.core.links import real_path
from depute.workspace.changes.coverage import CACHE_FOLDERS, holds_dependencies
from depute.workspace.git_folders import git_dirs
from depute.workspace.git_program import split
from depute.workspace.repository import Repository

_NOT_LENT = (".claude/worktrees", ".claude/agent-memory")


class Survey(Struct, frozen=True, kw_only=True):
    """Of one repository. Names are from its own top."""

    path: str
    repository: Repository
    tracked: list[str]
    edited: list[str]
    untracked: list[str]
    ignored: list[str]
    """A folder ends with a slash."""
    inside: list[str]
    """The repositories in it, submodules or not."""
    marked: list[str]
    """The files that its index tells git to pass over, as outside a sparse checkout."""
    is_denied: Callable[[str], bool]

    def allowed(self, names: Iterable[str]) -> list[str]:
        """In a commit, a file that a Read rule denies could be printed."""
        return [name for name in names if not self.is_denied(self.path + name)]

    def dependencies(self) -> Iterator[str]:
        """Ignored folders that the project's programs need, by their paths from the project's root."""
        for entry in self.ignored:
            # A virtual environment ignores itself, and git then lists what is in it.
            name = os.path.dirname(entry) if entry.endswith(("/", "/.gitignore")) else entry
            is_claudes = (
                entry.endswith("/") and entry.startswith(".claude/") and not entry.startswith(_NOT_LENT)
            )
            if name and (is_claudes or holds_dependencies(self.repository.root / name)):
                yield self.path + name


class Surveyor(Struct, frozen=True, kw_only=True):
    root: Path
    environ: Mapping[str, str]
    is_denied: Callable[[str], bool]
    may_enter: Callable[[str], bool]

    def survey(self, path: str = "") -> Iterator[Survey]:
        """Each repository, before those inside it. Raises `GitError`."""
        repository = Repository(self.root / path, self.environ)
        entries = split(repository.git("ls-files", "-zvs"))
        # Looking inside a submodule would run git under that submodule's configuration.
        status = (
            "status",
            "--porcelain",
            "-z",
            "-uall",
            "--ignored=matching",
            "--no-renames",
            "--ignore-submodules",
        )
        lines = [(line[0], line[3:]) for line in split(repository.git(*status))]
        lines = list(
            dict.fromkeys(_as_if_ignored(name) if state == "?" else (state, name) for state, name in lines)
        )
        untracked = [name for state, name in lines if state == "?"]
        folders = [entry.partition("\t")[2] for entry in entries if entry.startswith("160000", 2)]
        folders += [name[:-1] for name in untracked if name.endswith("/")]
        inside = [name for name in dict.fromkeys(folders) if _is_repository(repository.root / name)]
        inside = [name for name in inside if self.may_enter(f"{path}{name}/")]
        yield Survey(
            path=path,
            repository=repository,
            tracked=[entry.partition("\t")[2] for entry in entries],
            edited=[name for state, name in lines if state not in "?!"],
            untracked=[name for name in untracked if not name.endswith("/")],
            ignored=[name for state, name in lines if state == "!"],
            inside=inside,
            is_denied=self.is_denied,
            marked=[entry.partition("\t")[2] for entry in entries if entry[0] not in "HM"],
        )
        for name in inside:
            yield from self.survey(f"{path}{name}/")


def _as_if_ignored(name: str) -> tuple[str, str]:
    """A cache that the project forgot to ignore is still nobody's work."""
    folders = name.split("/")[:-1]
    depth = next((place for place, each in enumerate(folders, 1) if each in CACHE_FOLDERS), 0)
    return ("!", "/".join([*folders[:depth], ""])) if depth else ("?", name)


def _is_repository(folder: Path) -> bool:
    """A linked worktree that lies in the project is no part of it."""
    return real_path(folder) == folder and len(git_dirs(folder)) == 1
