"""Which working files go to a worker."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from depute.core.globs import lineage
from depute.workspace.changes.coverage import CACHE_FOLDERS, holds_dependencies, is_replaceable
from depute.workspace.git_folders import git_dirs
from depute.workspace.git_program import GitProgram, split
from depute.workspace.isolation import filling
from depute.workspace.isolation.survey import Survey, Surveyor
from depute.workspace.repository import Repository

_CONFIGURATION = re.compile(r"(^|/)(\.claude(/|$)|(CLAUDE\.md|CLAUDE\.local\.md|AGENTS\.md|\.depute\.toml)$)")
_SECRETS = re.compile(r"(^|/)\.env(rc|\.(?!example$|sample$|template$)[^/]+)?$")
_PERSONAL = re.compile(r"(^|/)\.claude/(worktrees(/|$)|agent-memory|settings\.local\.json$)")


class Choice(Struct, frozen=True, kw_only=True):
    """For one repository. Names are from its own top."""

    taken: list[str]
    ignored: list[str]
    """Those among them that git ignores."""
    denied: set[str]
    missed: list[str]
    """What stays behind though an agent might look for it."""


class LooseFolder(Repository):
    """A folder seen through an empty repository elsewhere, so that its `.gitignore` files count."""

    def __init__(self, surveyor: Surveyor, scratch: Path) -> None:
        super().__init__(surveyor.root, surveyor.environ)
        self._own = scratch / "loose.git"
        GitProgram(self.root, surveyor.environ).run("init", "-q", "--bare", "--template=", self._own)

    @cached_property
    def _place(self) -> dict[str, str]:
        return {"GIT_DIR": str(self._own), "GIT_WORK_TREE": str(self.root)}


def survey_all(surveyor: Surveyor, scratch: Path) -> list[Survey]:
    """Raises `GitError`."""
    if git_dirs(surveyor.root):
        return list(surveyor.survey())
    folder = LooseFolder(surveyor, scratch)
    listing = ("ls-files", "-z", "--others", "--exclude-standard", *(f"-x{each}/" for each in CACHE_FOLDERS))
    names = split(folder.git(*listing))
    top = Survey(
        path="",
        repository=folder,
        tracked=[],
        edited=[],
        untracked=[name for name in names if not name.endswith("/")],
        ignored=split(folder.git(*listing, "--ignored", "--directory")),
        inside=[],
        marked=[],
        is_denied=surveyor.is_denied,
    )
    inside = (name for name in names if name.endswith("/") and len(git_dirs(folder.root / name)) == 1)
    return [top, *(each for name in inside if surveyor.may_enter(name) for each in surveyor.survey(name))]


def is_personal(name: str) -> bool:
    return bool(_PERSONAL.search(name))


def choose(about: Survey, scratch: Path) -> Choice:
    """Raises `GitError` or `UsageError`."""
    root, about = about.repository.root, _with_secrets_ignored(about)
    ignored = [*(name for name in _configuration(about) if not is_personal(name)), *_included(about, scratch)]
    untracked = [name for name in about.untracked if not is_personal(name)]
    wanted = list(dict.fromkeys([*about.tracked, *untracked, *ignored]))
    taken = about.allowed(wanted)
    reached = {each for name in ignored for each in lineage(name)}
    left = [name for each in about.ignored if (name := each.removesuffix("/")) not in reached]
    return Choice(
        taken=taken,
        ignored=about.allowed(ignored),
        # A file whose removal is staged is in no listing but this one.
        denied={*wanted, *about.edited}.difference(taken, about.allowed(about.edited)),
        missed=[name for name in left if holds_dependencies(root / name) or not is_replaceable(root, name)],
    )


def _with_secrets_ignored(about: Survey) -> Survey:
    """Where nothing tells git to ignore a `.env`, as in a folder that is no repository."""
    untracked = [name for name in about.untracked if not _SECRETS.search(name)]
    return replace(
        about, untracked=untracked, ignored=[*about.ignored, *filter(_SECRETS.search, about.untracked)]
    )


def _configuration(about: Survey) -> Iterator[str]:
    root = about.repository.root
    for entry in filter(_CONFIGURATION.search, about.ignored):
        if not entry.endswith("/"):
            yield entry
        elif CACHE_FOLDERS.isdisjoint(entry.split("/")):
            yield from _files_in(root, entry)


def _files_in(root: Path, folder: str) -> Iterator[str]:
    with os.scandir(root / folder) as found:
        entries = [each for each in found if each.name != ".git" and each.name not in CACHE_FOLDERS]
    for entry in entries:
        if not entry.is_dir(follow_symlinks=False):
            yield folder + entry.name
        elif not is_personal(folder + entry.name):
            yield from _files_in(root, f"{folder}{entry.name}/")


def _included(about: Survey, scratch: Path) -> list[str]:
    """What `.worktreeinclude` names. A copy on this machine would get git's hooks too."""
    if about.path or not os.path.lexists(about.repository.root / ".worktreeinclude"):
        return []
    settings = about.repository.settings()
    hooks = tuple(f"{os.path.normpath(value)}/" for name, value in settings if name == "core.hookspath")
    return [name for name in filling.included(about, (), scratch / "included") if not name.startswith(hooks)]
