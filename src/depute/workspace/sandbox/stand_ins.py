"""Empty folders in the place of missing protected ones, since a mount needs something to lie on.

git does not list them, and programs outside the sandbox can fill them.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from msgspec import Struct

from depute.core.links import real_path
from depute.core.shell import PROTECTED_FOLDERS, Command
from depute.workspace.git import Git
from depute.workspace.sandbox.causes import STASHING_UNTRACKED
from depute.workspace.sandbox.confinement import Confinement
from depute.workspace.sandbox.git_controls import Repositories
from depute.workspace.sandbox.ledger import Ledger

_GIT = r"\bgit(?: +-[Cc] +\S+| +--\S+)* +"
_BRINGS_FILES = re.compile(
    rf"{_GIT}(checkout|switch|restore|reset|merge|pull|rebase|cherry-pick|revert|stash +(pop|apply))(?![\w-])"
)
_REMOVES_EMPTY_FOLDERS = re.compile(rf"{_GIT}(clean\b|{STASHING_UNTRACKED})")
_MAX_REVISIONS = 50

_ever_left_open: set[Path] = set()


class StandIns(Struct, frozen=True):
    mounted: dict[Path, int] = {}
    """Each with a descriptor, which keeps a later folder of that name from having its identity."""
    left_open: set[Path] = set()
    """Those that this command goes without, though another command may have made them."""

    def lost(self) -> list[Path]:
        """Those that were removed from outside, as by `git clean`, which takes the mount with it."""
        return [path for path, descriptor in self.mounted.items() if not _is_still(path, descriptor)]

    def lost_to_commands(self) -> set[Path]:
        """Those of them that another command of this process may have removed, since it went without."""
        return _ever_left_open.intersection(self.lost())


@contextmanager
def standing_in(
    paths: Iterable[Path], repositories: Repositories, command: Command, confinement: Confinement
) -> Iterator[StandIns]:
    """Blocks."""
    wanted: dict[Path, set[str]] = {}
    for path in paths:
        if path.name in PROTECTED_FOLDERS or (path.name == "hooks" and path.parent in repositories.folders):
            wanted.setdefault(real_path(path.parent), set()).add(path.name)
    stand_ins = StandIns()
    with ExitStack() as stack:
        for parent, names in wanted.items():
            if not (os.path.isdir(parent) and any(map(parent.is_relative_to, repositories.projects))):
                continue
            in_the_way = _in_the_way(parent, names & PROTECTED_FOLDERS, command, confinement.environ)
            _ever_left_open.update(parent / name for name in in_the_way)
            ledger = Ledger(confinement.state / "stand-ins", parent)
            stack.callback(ledger.leave, partial(_remove_empty, parent))
            with ledger.joining():
                ledger.add(name for name in names - in_the_way if not os.path.lexists(parent / name))
                made = names.intersection(ledger.names())
                for path in (parent / name for name in made - in_the_way):
                    with suppress(OSError):  # What cannot be made is watched.
                        path.mkdir(exist_ok=True)
                        stand_ins.mounted[path] = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
                        stack.callback(os.close, stand_ins.mounted[path])
                stand_ins.left_open.update(filter(_is_empty, (parent / name for name in made & in_the_way)))
        yield stand_ins


def _in_the_way(parent: Path, names: set[str], command: Command, environ: Mapping[str, str]) -> set[str]:
    """The folders that would make the command's work stop halfway. One in the background runs too long."""
    names = {name for name in names if _is_empty(parent / name)}
    if command.output_file or not names:
        return set()
    # `git clone` and programs that start a project want an empty folder.
    if _is_empty(parent, but=".git") or _REMOVES_EMPTY_FOLDERS.search(command.text):
        return names
    if not _BRINGS_FILES.search(command.text):
        return set()
    if command.network:
        return names
    git = Git(parent, environ)
    words = re.findall(r"\w[\w./~^-]*", command.text)[:_MAX_REVISIONS]
    stashes = _stashes_in(command.text)
    paths = [str((parent / name).relative_to(git.root)) for name in names]
    return {
        Path(each).name
        for each in git.on_branches(paths, ["HEAD", *stashes, *(f"{each}^3" for each in stashes), *words])
    }


def _stashes_in(command: str) -> list[str]:
    """The latest, and those that the command names by number."""
    numbers = re.findall(r"(?:stash@\\?\{|\bstash +(?:pop|apply)(?: +-\S+)* +)(\d+)", command)
    return ["stash", *(f"stash@{{{number}}}" for number in numbers[:_MAX_REVISIONS])]


def _is_empty(folder: Path, but: str = "") -> bool:
    try:
        with os.scandir(folder) as entries:
            return not folder.is_symlink() and all(entry.name == but for entry in entries)
    except OSError:
        return not os.path.lexists(folder)


def _is_still(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(path.lstat(), os.fstat(descriptor))
    except OSError:
        return False


def _remove_empty(parent: Path, names: list[str]) -> bool:
    for name in names:
        with suppress(OSError):
            (parent / name).rmdir()
    return True
