"""A repository's history and index, on their way into a snapshot and out of it."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import BinaryIO, get_args

from depute.cluster.shipping.manifest import CARRIED_SETTINGS, Operation, PackedRepository
from depute.workspace.git_program import GitProgram, as_configuration, join, settings_from, split
from depute.workspace.isolation import twins
from depute.workspace.isolation.survey import Survey
from depute.workspace.repository import Repository

_CARRIED_REFS = ("refs/heads/", "refs/remotes/", "refs/tags/")
_RESULT = re.compile(r"refs/heads/depute(/.+|-.+-[0-9a-z]{6})")
_GITLINK = "160000"


def is_partial(repository: Repository) -> bool:
    return any(name.endswith((".promisor", ".partialclone")) for name, _ in repository.settings())


def describe(about: Survey, withheld: Collection[str], ignored: Iterable[str]) -> PackedRepository:
    """`withheld` files stand in the index as HEAD has them. `ignored` ones go along, and stay ignored."""
    repository = about.repository
    own, shared = repository.folders[0], repository.folders[-1]
    commit = repository.resolve("HEAD")
    head = repository.word("symbolic-ref", "-q", "HEAD", accept=(0, 1)) or commit or ""
    marks = {entry[2:]: entry[0] for entry in split(repository.git("ls-files", "-zv"))}
    added = split(repository.git("diff-files", "-z", "--name-only", "--diff-filter=A", "--ignore-submodules"))
    committed = _entries_in(repository, commit)
    # No filter runs on a worker, so a file of Git LFS would seem to differ from its pointer.
    assumed = twins.filtered(repository, list(marks)).difference(about.edited)
    assumed |= {name for name, mark in marks.items() if mark == "h"}
    skipped = {name for name, mark in marks.items() if mark in "Ss"}.difference(withheld)
    return PackedRepository(
        path=about.path,
        object_format="sha1" if repository.word("rev-parse", "--show-object-format") == "sha1" else "sha256",
        head=head,
        refs=_refs(repository, head),
        shallow=_text(shared / "shallow").split(),
        operations={name: ids for name in get_args(Operation) if (ids := _text(own / name).split())},
        settings=_settings(repository),
        excludes="\n".join([_text(shared / "info/exclude"), *map(_as_pattern, ignored), ""]),
        attributes=_text(shared / "info/attributes"),
        staged=_staged(repository, committed, {*withheld, *added}),
        intended=[name for name in added if name not in withheld],
        skipped=sorted(skipped | committed.keys() & withheld),
        assumed=sorted(assumed.difference(withheld)),
    )


def _refs(repository: Repository, head: str) -> dict[str, str]:
    form = "--format=%(refname) %(if)%(symref)%(then)%(symref)%(else)%(objectname)%(end)"
    pairs = (
        line.partition(" ") for line in repository.word("for-each-ref", form, *_CARRIED_REFS).split("\n")
    )
    return {name: to for name, _, to in pairs if name and (name == head or not _RESULT.fullmatch(name))}


def _settings(repository: Repository) -> list[tuple[str, str]]:
    """The user's own count too. A branch may follow a URL in place of a remote's name."""
    every = settings_from(repository.git("config", "-z", "--list"))
    carried = ((name, value) for name, value in every if CARRIED_SETTINGS.fullmatch(name))
    return [(name, value) for name, value in carried if not (name.endswith(".remote") and ":" in value)]


def _entries_in(repository: Repository, commit: str | None) -> dict[str, str]:
    """Each file's mode, object and stage, as an index would have them."""
    lines = split(repository.git("ls-tree", "-rz", commit)) if commit else []
    pairs = (line.split("\t", 1) for line in lines)
    return {name: f"{about[:6]} {about.rpartition(' ')[2]} 0" for about, name in pairs}


def _staged(repository: Repository, committed: Mapping[str, str], passed_over: Collection[str]) -> list[str]:
    pairs = [line.split("\t", 1) for line in split(repository.git("ls-files", "-zs"))]
    same = {name for about, name in pairs if committed.get(name) == about}.union(passed_over)
    removals = [f"0{about[6:]}\t{name}" for name, about in committed.items() if name not in same]
    return [*removals, *(f"{about}\t{name}" for about, name in pairs if name not in same)]


def _text(path: Path) -> str:
    """A link in a stranger's repository could lead to any of the user's files."""
    return os.fsdecode(path.read_bytes()) if path.is_file() and not path.is_symlink() else ""


def _as_pattern(name: str) -> str:
    return "/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", name).replace("\n", "?")


def write_objects(repository: Repository, packed: PackedRepository, into: BinaryIO) -> None:
    entries = (each.split(maxsplit=2) for each in packed.staged)
    wanted = {each for each in (packed.head, *packed.refs.values()) if not each.startswith("refs/")}
    wanted |= repository.having(blob for mode, blob, _ in entries if mode not in ("0", _GITLINK))
    wanted |= repository.having(each for commits in packed.operations.values() for each in commits)
    gaps = ("--missing=allow-any",) if is_partial(repository) else ()
    packing = ("pack-objects", "-q", "--revs", "--stdout", "--delta-base-offset", *gaps)
    repository.git(*packing, stdin=_lines(sorted(wanted)), into=into)


def initialise(top: Path, object_format: str, attributes: str, environ: Mapping[str, str]) -> Repository:
    (top / ".git/info").mkdir(parents=True)
    # This outranks the tree's own attributes, which could set the worker's filter programs going.
    (top / ".git/info/attributes").write_bytes(_lines([attributes, "* -filter"]))
    options = ("--template=", "--initial-branch=main", f"--object-format={object_format}")
    GitProgram(top, environ).run("init", "-q", *options)
    return Repository(top, environ)


def restore(top: Path, packed: PackedRepository, objects: Path, environ: Mapping[str, str]) -> Repository:
    """Around working files that are in place. Raises `GitError`, `ValueError` or `OSError`."""
    if strange := [name for name, _ in packed.settings if not CARRIED_SETTINGS.fullmatch(name)]:
        raise ValueError(f"it may not set {strange[0]!r}")
    repository, folder = initialise(top, packed.object_format, packed.attributes, environ), top / ".git"
    with (folder / "config").open("ab") as file:
        file.write(as_configuration([("core.autocrlf", "false"), *packed.settings]))
    (folder / "info/exclude").write_bytes(os.fsencode(packed.excludes))
    for name, commits in (("shallow", packed.shallow), *packed.operations.items()):
        if commits:
            (folder / name).write_bytes(_lines(commits))
    with objects.open("rb") as pack:
        repository.git("index-pack", "--stdin", stdin=pack)
    _restore_refs(repository, packed)
    _restore_index(repository, packed)
    return repository


def _restore_refs(repository: Repository, packed: PackedRepository) -> None:
    if strange := [name for name in packed.refs if not name.startswith(_CARRIED_REFS)]:
        raise ValueError(f"it may not have the ref {strange[0]!r}")
    refs, unlogged = {**packed.refs, "HEAD": packed.head}, ("-c", "core.logAllRefUpdates=false")
    symbolic = {name: to for name, to in refs.items() if to.startswith("refs/")}
    for some in (packed.refs, ["HEAD"]):  # git refuses to change HEAD and its branch at once.
        updates = join(f"update {name}\0{refs[name]}\0" for name in some if name not in symbolic)
        repository.git(*unlogged, "update-ref", "--no-deref", "-z", "--stdin", stdin=updates)
    for name, to in symbolic.items():
        repository.git(*unlogged, "symbolic-ref", name, to)


def _restore_index(repository: Repository, packed: PackedRepository) -> None:
    repository.git("read-tree", repository.resolve("HEAD") or "--empty")
    adding = ("--literal-pathspecs", "add", "-Nf", "--pathspec-file-nul", "--pathspec-from-file=-")
    for command, entries in (
        (("update-index", "-z", "--index-info"), packed.staged),
        (adding, packed.intended),
        (("update-index", "--skip-worktree", "-z", "--stdin"), packed.skipped),
        (("update-index", "--assume-unchanged", "-z", "--stdin"), packed.assumed),
    ):
        if entries:
            repository.git(*command, stdin=join(entries))
    repository.git("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh", accept=(0, 1))


def _lines(lines: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{line}\n" for line in lines))
