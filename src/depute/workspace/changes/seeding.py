"""Filling a new store from the user's repository, which is several times faster than reading every file."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from depute.core.errors import GitError
from depute.workspace.changes.blobs import SHA1_DIGITS, is_private
from depute.workspace.changes.record import as_index_info
from depute.workspace.changes.store import Store
from depute.workspace.git_program import split
from depute.workspace.repository import Repository


def seed(store: Store, repository: Repository, max_bytes: int) -> list[str]:
    """Returns the private files. The next snapshot mends whatever this leaves out or stale.

    The blobs are copied and not shared, since an agent can damage the repository.
    """
    index = store.folder / "index"
    draft = {"GIT_INDEX_FILE": f"{index}.seed"}
    with suppress(GitError, OSError):
        if len(repository.empty_tree()) != SHA1_DIGITS:
            return []
        shutil.copy2(repository.folders[0] / "index", draft["GIT_INDEX_FILE"])
        entries = [each.split("\t", 1) for each in split(store.git("ls-files", "-zvs", variables=draft))]
        blobs = {name: about.split()[2] for about, name in entries if about.startswith(("H 100", "H 120"))}
        for attribute in ("filter", "working-tree-encoding"):
            converted = repository.git("ls-files", "-z", "--", f":(exclude,attr:!{attribute})")
            for name in split(converted):
                blobs.pop(name, None)
        sizes = _sizes(blobs, repository, max_bytes)
        with ThreadPoolExecutor(1) as beside:
            packing = beside.submit(
                store.git,
                *("pack-objects", "-q", "--window=0", store.folder / "objects/pack/pack"),
                stdin="".join(f"{blobs[name]}\n" for name in sizes).encode(),
                variables={"GIT_ALTERNATE_OBJECT_DIRECTORIES": str(repository.folders[-1] / "objects")},
            )
            raw = _as_on_disk(sizes, str(repository.root))
            store.set_entries((as_index_info(name, None) for _, name in entries if name not in raw), draft)
            store.git("write-tree", "--missing-ok", variables=draft)
        packing.result()
        os.rename(draft["GIT_INDEX_FILE"], index)
        store.commit()
        return [name for name, mode in raw.items() if is_private(mode)]
    return []


def _sizes(blobs: dict[str, str], repository: Repository, max_bytes: int) -> dict[str, int]:
    """A partial clone may lack some."""
    asked = "".join(f"{blob}\n" for blob in blobs.values()).encode()
    answers = repository.git("cat-file", "--buffer", "--batch-check=%(objectsize)", stdin=asked).splitlines()
    sizes = ((name, int(each)) for name, each in zip(blobs, answers, strict=True) if each.isdigit())
    return {name: size for name, size in sizes if size <= max_bytes}


def _as_on_disk(sizes: dict[str, int], root: str) -> dict[str, int]:
    """The modes of the files whose blobs have their size. Converting line ends or keywords changes that."""
    modes = {}
    for name, size in sizes.items():
        try:
            status = os.lstat(f"{root}/{name}")
        except OSError:
            continue
        if status.st_size == size:
            modes[name] = status.st_mode
    return modes
