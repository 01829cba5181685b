"""Changes as a patch."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from depute.workspace.changes.blobs import Blobs, Version
from depute.workspace.changes.record import Change, as_index_info
from depute.workspace.changes.store import Store


def patch(changes: Sequence[Change], blobs: Blobs, environ: Mapping[str, str]) -> bytes:
    """They name each file at most once. Raises `GitError`."""
    ids = {version.blob for each in changes for version in (each.before, each.after) if version}
    with tempfile.TemporaryDirectory(prefix="depute-diff-") as folder:
        store = Store(Path(folder, "git"), Path(folder), environ)

        def tree_of(files: list[tuple[str, Version | None]]) -> str:
            (store.folder / "index").unlink(missing_ok=True)
            store.set_entries(
                as_index_info(_as_git_takes(path), version) for path, version in files if version
            )
            return store.write_tree()

        with store.held():
            paths = os.fsencode("".join(f"{blobs.path(each)}\n" for each in ids))
            store.git("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=paths)
            before = tree_of([(each.path, each.before) for each in changes])
            after = tree_of([(each.path, each.after) for each in changes])
            return store.git("diff-tree", "-p", "-M", "--no-color", "--no-ext-diff", before, after)


def _as_git_takes(path: str) -> str:
    """An index has no place for an absolute path, or for one inside `.git`."""
    return "/".join(f"({part})" if part.lower() == ".git" else part for part in path.lstrip("/").split("/"))
