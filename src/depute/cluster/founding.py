"""Putting a new run in the store, or a new sitting of an old one. All of it blocks."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from msgspec.structs import replace

from depute.cluster.chartering import draw_charter
from depute.cluster.papers import Charter, Job, names_folder
from depute.cluster.records import Records
from depute.cluster.shipping.packing import pack
from depute.cluster.shipping.remotes import check_item, remote_in
from depute.cluster.store import Store
from depute.core.errors import StorageError, UsageError
from depute.core.json_text import is_inline, load_argument
from depute.core.text import one_line
from depute.journal.runs import Manifest, new_run_id
from depute.runtime.casting import full_name
from depute.runtime.opening import manifest_of, options_again
from depute.runtime.options import Options
from depute.runtime.setup import Setup, load_setup
from depute.runtime.unreadable import is_unreadable
from depute.workflows.placeholders import command_for
from depute.workspace.changes.record import CLONED
from depute.workspace.sandbox.folders import remove_tree


def vet(job: Job, setup: Setup) -> None:
    """Raises the `UsageError` that a worker would, so that nothing is stored or paid for first."""
    for name in filter(None, (job.agent, job.standard.judge, job.reducer)):
        full_name(name, setup)
    for command in vet_items(job):
        if names_folder(command, str(setup.places.root)):
            raise UsageError(
                f"`{command}` names this project's folder, which differs on a worker. Use relative paths."
            )


def vet_items(job: Job) -> list[str]:
    """Gives the command of each one's check."""
    for item in (items := job.items or [""]):
        check_item(item)
    return [command_for(job.standard.until, item) for item in items] if job.standard.until else []


def store_for(setup: Setup, job: Job | None) -> Store:
    outside = setup.places.root if needs_tree(job) else None
    return Store.open(setup.options.get("store"), setup.places, outside=outside)


def needs_tree(job: Job | None) -> bool:
    return not (job and job.items and all(map(remote_in, job.items)))


def take_snapshot(setup: Setup, folder: Path, job: Job | None) -> list[str]:
    """Gives notices. If every item is a repository, a reducer gets an empty folder to stand in."""
    if needs_tree(job):
        return [*_on_mixed_items(job), *pack(setup.places, folder, setup.environ, is_unreadable(setup))]
    with tempfile.TemporaryDirectory() as empty:
        places = replace(setup.places, root=Path(empty), cwd=Path(empty))
        return pack(places, folder, setup.environ, lambda _: False)


def _on_mixed_items(job: Job | None) -> Iterator[str]:
    """A table's heading, or a mistyped address, would otherwise pass unseen."""
    items = (job and job.items) or []
    if 0 < len(others := [each for each in items if not remote_in(each)]) < len(items):
        yield (
            f"No repository is named by {len(others):,} of the {len(items):,} items, such as "
            f"{one_line(others[0], 80)!r}. Those are worked on in this project."
        )


def manifest_for(setup: Setup, store: Store) -> Manifest:
    manifest = manifest_of(setup)
    model = {"model": name} if (name := setup.options.get("model")) else {}
    options = manifest.options | model | {"store": str(store.folder)}
    if is_inline(settings := manifest.options.get("settings") or ""):  # Its variables may hold a key.
        options["settings"] = json.dumps(
            load_argument(settings, "--settings", setup.places.cwd) | {"env": {}}
        )
    return replace(manifest, options=options, steps="open")


def found(
    store: Store, run_id: str | None, manifest: Manifest, charter: Charter, fill: Callable[[Records], object]
) -> Records:
    """`fill` adds the snapshot. Nobody sees the run until it is whole."""
    run = store.run(new_run_id(run_id))
    if run.folder.exists():
        raise UsageError(f"There is a run {run.id} already. To go on with it, use `depute resume`.")
    with drafting(store, run.folder) as folder:
        fill(draft := Records(folder))
        draft.add_sitting(charter)
        draft.save(manifest)
    return run


@contextmanager
def drafting(store: Store, folder: Path) -> Iterator[Path]:
    """A hidden folder to fill, which then becomes `folder`, unless another has."""
    draft = folder.with_name(f".{os.urandom(6).hex()}")
    with in_the_store(store):
        try:
            draft.mkdir(mode=0o700, parents=True)
            yield draft
            draft.rename(folder)
        finally:
            remove_tree(draft)


def set_up_again(run: Records, given: Options) -> Setup:
    manifest = run.manifest()
    assert manifest
    return load_setup(cast("Options", options_again(manifest, given, goes_on=True)))


def renew(run: Records, store: Store, setup: Setup | None) -> int:
    """Adds a sitting on the same snapshot. Without `setup`, it has the terms of the last."""
    with in_the_store(store):
        old, manifest = run.charter(run.last_sitting), run.manifest()
        if not (setup and manifest):
            return run.add_sitting(old)
        charter = replace(draw_charter(setup), subfolder=old.subfolder, origin=old.origin)
        if old.origin.startswith(CLONED):  # Trust in this folder says nothing of what a schedule fetched.
            charter = replace(charter, is_trusted=charter.is_trusted and old.is_trusted)
        run.save(replace(manifest, options=manifest_for(setup, store).options))
        return run.add_sitting(charter)


@contextmanager
def in_the_store(store: Store) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"The store {store.folder} failed: {error.filename}: {error.strerror}.") from None
