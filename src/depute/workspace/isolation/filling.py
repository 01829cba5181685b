"""Putting files into a copy."""

import os
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from depute.core.globs import lineage
from depute.core.links import real_path
from depute.core.text import read_user_file
from depute.workspace.changes.record import as_index_info
from depute.workspace.changes.snapshots import Snapshots
from depute.workspace.git_program import split
from depute.workspace.isolation.survey import Survey
from depute.workspace.isolation.twins import link_objects


def check_out(source: Snapshots, target: Snapshots, wanted: Collection[str], *, is_a_copy: bool) -> None:
    """Copies files byte for byte through the source's store, which makes the copy's first snapshot cheap."""
    store, theirs = target.store, source.store.folder
    with store.held():
        with source.store.held():
            snapshot = source.take_while_held()
            if (theirs / "index").exists():
                shutil.copy(theirs / "index", store.folder)
            if is_a_copy:
                link_objects(theirs / "objects", store.folder / "objects")
            else:
                (store.folder / "objects/info/alternates").write_bytes(os.fsencode(theirs / "objects"))
        held = set(split(store.git("ls-files", "-z")))
        store.set_entries(as_index_info(name, None) for name in held.difference(wanted))
        store.commit()
        store.git("checkout-index", "--all", "--force", "--index")
    for name in snapshot.private.intersection(held, wanted):
        shutil.copymode(source.root / name, target.root / name, follow_symlinks=False)
    copy_plainly((name for name in wanted if name not in held), source.root, target.root)


def copy_plainly(names: Iterable[str], source: Path, target: Path) -> None:
    for name in names:
        old, new = source / name, target / name
        if os.path.lexists(new) or real_path(old.parent) != old.parent or real_path(new.parent) != new.parent:
            continue
        if old.is_symlink() or (old.is_file() and os.access(old, os.R_OK)):
            new.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(old, new, follow_symlinks=False)
        elif old.is_dir():  # A submodule that is not checked out.
            new.mkdir(parents=True)


def included(top: Survey, lent: Collection[str], draft: Path) -> list[str]:
    """The ignored files that `.worktreeinclude` names, and git's hooks. Raises `UsageError`."""
    listing = top.repository.root / ".worktreeinclude"
    hooks = (value for name, value in top.repository.settings() if name == "core.hookspath")
    rules = [
        *([read_user_file(listing)] if os.path.lexists(listing) else ()),
        *(f"/{os.path.normpath(each)}/" for each in hooks),
    ]
    if not rules:
        return []
    draft.write_bytes(os.fsencode("\n".join(rules)))
    skipped = (f":(exclude,literal){each}" for each in lent)
    search = ("ls-files", "-z", "--others", "--ignored", f"--exclude-from={draft}", "--", *skipped)
    ignored = {each.removesuffix("/") for each in top.ignored}
    found = (name for name in split(top.repository.git(*search)) if not name.endswith("/"))
    return [name for name in found if not ignored.isdisjoint(lineage(name))]


def lend(name: str, project: Path, root: Path) -> bool:
    """Whether there is now a folder of links, for file tools and hooks, that the sandbox can cover."""
    old, new = project / name, root / name
    if old.is_symlink():
        copy_plainly([name], project, root)
    if not old.is_dir() or real_path(old) != old or real_path(new) != new or os.path.lexists(new):
        return False
    new.mkdir(parents=True)
    # git follows no link to its rules.
    copy_plainly([f"{name}/.gitignore"], project, root)
    for entry in set(os.listdir(old)) - {".gitignore"}:
        os.symlink(f"{old}/{entry}", f"{new}/{entry}")
    return True
