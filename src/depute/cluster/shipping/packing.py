"""Making a snapshot of the submitter's tree, for workers on other machines."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from depute.cluster.shipping import histories
from depute.cluster.shipping.archive import write_archive
from depute.cluster.shipping.choosing import Choice, LooseFolder, choose, is_personal, survey_all
from depute.cluster.shipping.manifest import (
    ARCHIVE,
    MANIFEST,
    VERSION,
    Manifest,
    PackedRepository,
    digest_of,
    pack_name,
)
from depute.core.errors import GitError, UsageError
from depute.core.links import real_path
from depute.core.places import Places
from depute.core.stored_json import save_json
from depute.core.text import first_few, one_line
from depute.workspace.changes.availability import why_no_snapshots
from depute.workspace.isolation.survey import Survey, Surveyor
from depute.workspace.sandbox.folders import remove_tree


def pack(
    places: Places, folder: Path, environ: Mapping[str, str], is_denied: Callable[[Path], bool]
) -> list[str]:
    """Makes `folder`, and gives notices of what was left out. Blocks. Raises `UsageError`."""
    failure = f"{places.root} cannot be sent to the cluster"
    if reason := why_no_snapshots(places.root, places.home, environ):
        raise UsageError(f"{failure}, because {reason}. Run depute in a project's own folder.")
    surveyor = Surveyor(
        root=real_path(places.root),
        environ=environ,
        is_denied=lambda name: is_denied(places.root / name),
        may_enter=lambda path: not (is_personal(path) or is_denied(places.root / path)),
    )
    try:
        with tempfile.TemporaryDirectory() as scratch:
            chosen = [(each, choose(each, Path(scratch))) for each in survey_all(surveyor, Path(scratch))]
        folder.mkdir(mode=0o700, parents=True)
        try:
            unreadable = _fill(folder, surveyor.root, chosen)
        except BaseException:
            remove_tree(folder)
            raise
        return list(_notices(surveyor.root, chosen, unreadable))
    except (GitError, OSError) as error:
        raise UsageError(f"{failure}: {error}.") from None


def _fill(folder: Path, root: Path, chosen: Sequence[tuple[Survey, Choice]]) -> list[str]:
    """Gives the files that could not be read. The manifest comes last, so a part is never taken for all."""
    # What a repository tracks may also be tracked by one around it.
    names = dict.fromkeys(about.path + name for about, choice in chosen for name in choice.taken)
    with _create(folder / ARCHIVE) as file:
        unreadable = write_archive(root, names, file)
    repositories: list[PackedRepository] = []
    for about, choice in (each for each in chosen if not isinstance(each[0].repository, LooseFolder)):
        closed = {name.removeprefix(about.path) for name in unreadable if name.startswith(about.path)}
        packed = histories.describe(about, choice.denied | closed, choice.ignored)
        with _create(folder / pack_name(len(repositories))) as file:
            histories.write_objects(about.repository, packed, file)
        repositories.append(packed)
    digests = {each.name: digest_of(each) for each in folder.iterdir()}
    save_json(folder / MANIFEST, Manifest(repositories=repositories, digests=digests), VERSION)
    return unreadable


def _create(path: Path) -> BinaryIO:
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))


def _notices(root: Path, chosen: Sequence[tuple[Survey, Choice]], unreadable: list[str]) -> Iterator[str]:
    def leads_out(name: str) -> bool:
        path = f"{root}/{name}"
        return os.path.islink(path) and not real_path(path).is_relative_to(root)

    repositories = [about for about, _ in chosen if not isinstance(about.repository, LooseFolder)]
    kinds = {
        "Workers do not get ignored files or an untracked .env, unless .worktreeinclude names them": [
            about.path + name for about, choice in chosen for name in choice.missed
        ],
        "Workers do not get files that a Read rule denies, beyond what is committed": [
            about.path + name for about, choice in chosen for name in choice.denied
        ],
        "Workers do not get files that you may not read": unreadable,
        "Workers get links that lead out of the project, but not what they lead to": [
            about.path + name
            for about, choice in chosen
            for name in choice.taken
            if leads_out(about.path + name)
        ],
        "Workers do not get the history that a partial clone has yet to download": [
            about.path or root.name for about in repositories if histories.is_partial(about.repository)
        ],
    }
    for notice, names in kinds.items():
        if names:
            yield f"{notice}: {first_few([one_line(name, 80) for name in sorted(names)], 5)}."
