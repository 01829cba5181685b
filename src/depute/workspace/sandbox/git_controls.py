"""The files that choose what the user's own git will execute."""

import os
import re
import stat
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from depute.core.links import real_path
from depute.workspace import storing
from depute.workspace.git import Git
from depute.workspace.git_folders import followed_by_git, git_dirs
from depute.workspace.git_program import as_configuration
from depute.workspace.sandbox.gitlinks import submodules_of
from depute.workspace.sandbox.moving import Content, Mover

_CONFIGURATION = ("config", "config.worktree")
# What `init`, `clone` and their like write. Too many of the other settings can name a program to list them.
_HARMLESS = re.compile(
    r"""core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks
        |autocrlf|eol|safecrlf|quotepath|sharedrepository|sparsecheckout(cone)?)
    | extensions\.\w+ | index\.\w+ | user\.(name|email) | init\.defaultbranch | (commit|tag)\.gpgsign
    | pull\.(rebase|ff) | push\.(default|autosetupremote) | fetch\.prune | gc\.auto | receive\.deny\w+
    | remote\..+\.(url|pushurl|fetch|push|tagopt|mirror|promisor|partialclonefilter|gh-resolved)
    | branch\..+\.(remote|pushremote|merge|rebase|description) | submodule\.(active|.+\.(url|active|branch))
    | lfs\.repositoryformatversion""",
    re.VERBOSE,
)


class Repositories:
    """Those at the top of `trees`, as they are when a command starts. Every method blocks."""

    def __init__(self, trees: Sequence[Path], projects: Sequence[Path]) -> None:
        self.trees = [each for each in trees if self._lies_in(each, projects)]
        self.projects = projects
        self.folders = self._find_folders(self.trees)
        self._pointers = _find_pointers(self.trees)

    def controls(self) -> list[Path]:
        """They may be missing, or links."""
        names = ("commondir", "hooks", *_CONFIGURATION)
        return [
            *(folder / name for folder in self.folders for name in names),
            *filter(Path.is_file, self._pointers),
        ]

    def disarm_new(self, mover: Mover, environ: Mapping[str, str]) -> list[Path]:
        """Leaves a repository that has appeared only harmless settings. Returns its other controls.

        One that the index has only now come to name has appeared too.
        """
        trees = [*self.trees, *submodules_of(self.trees, self.projects, environ)]
        for pointer, target in _find_pointers(trees).items():
            if self._pointers.get(pointer) != target and not self._is_plain(pointer):
                mover.move(pointer)
        new = [
            each for each in self._find_folders(trees) - self.folders if self._lies_in(each, self.projects)
        ]
        for file in (folder / name for folder in new for name in _CONFIGURATION):
            if os.path.lexists(file):
                self._disarm(file, mover, environ)
        linked = {folders[0] for folders in map(git_dirs, trees) if len(folders) == 2}
        return [
            *(each / "hooks" for each in new),
            *(each / "commondir" for each in new if each not in linked),
        ]

    def is_harmless(self, file: Path, content: Content, environ: Mapping[str, str]) -> bool:
        """Whether this is a configuration that names no program, as `git sparse-checkout` writes."""
        if file.name not in _CONFIGURATION or file.parent not in self.folders or stat.S_ISLNK(content.mode):
            return False
        settings = Git(self.projects[0], environ).settings_in(content.data)
        return settings is not None and all(self._is_harmless(file, *each) for each in settings)

    def _disarm(self, file: Path, mover: Mover, environ: Mapping[str, str]) -> None:
        content = None if file.is_symlink() else mover.read(file)
        if content and storing.was_stored(file, content.data):
            return
        settings = Git(self.projects[0], environ).settings_in(content.data) if content else None
        kept = [(name, value) for name, value in settings or () if self._is_harmless(file, name, value)]
        if kept != settings:
            mover.move(file, leaving=content and Content(as_configuration(kept), content.mode))

    def _is_harmless(self, file: Path, name: str, value: str) -> bool:
        if name == "core.worktree":  # A submodule's.
            return self._lies_in(real_path(file.parent / value), self.projects)
        return bool(_HARMLESS.fullmatch(name))

    def _is_plain(self, pointer: Path) -> bool:
        folders = () if pointer.is_symlink() else git_dirs(pointer.parent)
        return bool(folders) and all(self._lies_in(each, self.projects) for each in folders)

    def _find_folders(self, trees: Sequence[Path]) -> set[Path]:
        # A `.git` that is no repository yet needs only a HEAD to become one.
        plain = (each for tree in trees if os.path.isdir(each := tree / ".git") and real_path(each) == each)
        named = (
            each
            for each in _find_pointers(trees).values()
            if self._lies_in(each, self.projects) and os.path.lexists(each / "HEAD")
        )
        folders = {*plain, *named, *(folder for tree in trees for folder in git_dirs(tree))}
        return folders | {each for folder in folders for each in _submodule_dirs(folder / "modules")}

    @staticmethod
    def _lies_in(path: Path, folders: Sequence[Path]) -> bool:
        return any(map(path.is_relative_to, folders))


def _find_pointers(trees: Sequence[Path]) -> dict[Path, Path]:
    """Each `.git` that is a file or a link, with where it leads."""
    entries = (tree / ".git" for tree in trees)
    return {each: followed_by_git(each) for each in entries if os.path.islink(each) or os.path.isfile(each)}


def _submodule_dirs(modules: Path) -> Iterator[Path]:
    for folder, children, files in os.walk(modules):
        if "HEAD" in files:
            yield Path(folder)
            children[:] = ["modules"]
