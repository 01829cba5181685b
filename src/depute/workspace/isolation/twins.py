"""A copy's git folders. Their refs, stash and settings are their own, and the user's objects are shared."""

import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from depute.core.replacing import replace_file
from depute.workspace.git_program import as_configuration, committer, join, split
from depute.workspace.isolation.layout import INNER, Twin, follow_head
from depute.workspace.repository import Repository
from depute.workspace.sandbox.folders import remove_tree

NO_PUSHING = "depute-does-not-push-the-uncommitted-changes-of-the-user"

_OF_ITS_PLACE = re.compile(
    r"core\.(worktree|bare|splitindex|fsmonitor|untrackedcache) | include(if)?\..* | maintenance\..*"
    r"| extensions\.(worktreeconfig|refstorage|relativeworktrees)",
    re.VERBOSE,
)
_SHARED_REFS = ("refs/heads/", "refs/tags/", "refs/remotes/", "refs/notes/")
_LINKED = ("index", "logs", "objects", "packed-refs", "refs", "shallow")


def settings_for(source: Repository) -> list[tuple[str, str]]:
    kept = [(name, value) for name, value in source.settings() if not _OF_ITS_PLACE.fullmatch(name)]
    return [
        *kept,
        ("core.splitindex", "false"),
        ("core.logallrefupdates", "true"),
        ("gc.auto", "0"),
        ("maintenance.auto", "false"),
    ]


def without_pushing(settings: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    remotes = {name.removesuffix(".url") for name, _ in settings if re.fullmatch(r"remote\..+\.url", name)}
    kept = [(name, value) for name, value in settings if not name.endswith(".pushurl")]
    return [*kept, *((f"{remote}.pushurl", NO_PUSHING) for remote in sorted(remotes))]


def lay_out(
    folder: Path,
    source: Repository,
    settings: Iterable[tuple[str, str]],
    refs: Mapping[str, str],
    objects: Path,
) -> None:
    own, shared = source.folders[0], source.folders[-1]
    for name in ("objects/info", "objects/pack", "refs/heads", "refs/tags", "logs", "info", "hooks"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    copied = [own / "index", *own.glob("sharedindex.*"), own / "info/sparse-checkout"]
    copied += [
        shared / "shallow",
        shared / "info/exclude",
        shared / "info/attributes",
        *shared.glob("hooks/*"),
    ]
    for file in (each for each in copied if each.is_file() and each.suffix != ".sample"):
        copy = folder / file.relative_to(own if file.is_relative_to(own) else shared)
        # A link among a stranger's hooks could lead to any of the user's files.
        shutil.copy2(file, copy, follow_symlinks=file.parent.name != "hooks" and file.name != "exclude")
    replace_file(folder / "objects/info/alternates", os.fsencode(f"{objects}\n"), durable=False)
    packed = "".join(f"{target} {name}\n" for name, target in refs.items() if name.startswith(_SHARED_REFS))
    (folder / "packed-refs").write_bytes(os.fsencode(packed))
    (folder / "config").write_bytes(as_configuration(settings))


def put_on_branch(folder: Path, branch: str, commit: str | None) -> None:
    (folder / "HEAD").write_text(f"ref: refs/heads/{branch}\n")
    if commit:
        replace_file(folder / "refs/heads" / branch, f"{commit}\n".encode(), durable=False)


def link_objects(source: Path, target: Path) -> None:
    """From another copy, which may be removed first."""
    shutil.copytree(source, target, symlinks=True, copy_function=os.link, dirs_exist_ok=True)


def split_in_two(outer: Path) -> None:
    names, inner = os.listdir(outer), outer / INNER
    inner.mkdir()
    for name in names:
        if name in (*_LINKED, "hooks", "lfs") or name.startswith("sharedindex."):
            (outer / name).rename(inner / name)
        elif name == "info":
            shutil.copytree(outer / name, inner / name, symlinks=True)
        else:
            shutil.copy(outer / name, inner)
    for name in _LINKED:
        (outer / name).symlink_to(f"{INNER}/{name}")


def working_folder(outer: Path) -> Path:
    """The git folder that commands see."""
    return outer / INNER if (outer / INNER).is_dir() else outer


def is_there(top: Path) -> bool:
    """The agent may have removed a repository. Commands can only empty one that is mounted."""
    return (working_folder(top / ".git") / "HEAD").exists()


def make_safe(outer: Path, twin: Twin) -> None:
    """Readies a repository that an agent has worked in for git outside the sandbox."""
    if (outer / INNER).is_dir():
        follow_head(outer, outer / INNER)
    elif outer.is_dir() and not outer.is_symlink():  # Without mounts, commands had this folder itself.
        for name in ("commondir", "config.worktree"):
            remove_tree(outer / name)
        replace_file(outer / "config", as_configuration(twin.settings), durable=False)


def filtered(repository: Repository, names: Sequence[str]) -> set[str]:
    """depute runs no filter, and would commit in the clear what one encrypts, or whole what LFS points to."""
    words = split(repository.git("check-attr", "-z", "--stdin", "filter", stdin=join(names))) if names else []
    return {
        name
        for name, value in zip(words[::3], words[2::3], strict=True)
        if value not in ("unspecified", "unset")
    }


def unmark(repository: Repository, names: Sequence[str]) -> None:
    for option in ("--no-assume-unchanged", "--no-skip-worktree") if names else ():
        repository.git("update-index", option, "-z", "--stdin", stdin=join(names))


def stage(repository: Repository, names: Sequence[str], variables: Mapping[str, str]) -> None:
    """Makes the index agree with the disk on these."""
    root = os.path.realpath(repository.root)

    def is_there(name: str) -> bool:
        path = os.path.join(root, name)
        is_file = os.path.islink(path) or os.path.isfile(path) or os.path.exists(f"{path}/.git")
        return is_file and os.path.realpath(os.path.dirname(path)) == os.path.dirname(path)

    there = set(filter(is_there, names))
    for option, some in (("--force-remove", set(names) - there), ("--add", there)):
        update = ("-c", "core.safecrlf=false", "update-index", option, "--replace", "-z", "--stdin")
        if some:
            repository.git(*update, stdin=join(sorted(some)), variables=variables)


def refresh(repository: Repository, known: tuple[Path, str] | None) -> None:
    """Lets git see that the files are unchanged, or each `git status` of a read-only command would read them.

    `known` is an index that has seen them already, and the commit that they are to match.
    """
    index = repository.folders[0] / "index"
    if known:
        shutil.copy(known[0], index)
        with untouched(index):
            repository.git("read-tree", "--reset", known[1])
    with untouched(index):
        repository.git("update-index", "-q", "--ignore-submodules", "--refresh", accept=(0, 1))


@contextmanager
def untouched(index: Path) -> Iterator[None]:
    """git rereads each file that is as new as its index. Until the agent starts, none can change."""
    with suppress(FileNotFoundError):
        os.utime(index, (later := time.time() + 2, later))
    try:
        yield
    finally:
        with suppress(FileNotFoundError):
            os.utime(index)


def commit_index(
    repository: Repository, parent: str | None, message: str, date: int, variables: Mapping[str, str]
) -> str | None:
    """The parent, if the index holds nothing new."""
    tree = repository.word("write-tree", "--missing-ok", variables=variables)
    if tree == (repository.word("rev-parse", f"{parent}^{{tree}}") if parent else repository.empty_tree()):
        return parent
    parents = ("-p", parent) if parent else ()
    return repository.word("commit-tree", *parents, "-m", message, tree, variables=committer(date))
