"""The folder that all the machines share. All of it blocks."""

import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Self

from msgspec import Struct

from depute.cluster.papers import VERSION
from depute.cluster.records import Records
from depute.core.errors import UsageError
from depute.core.places import Places
from depute.core.stored_json import as_json, load_json
from depute.journal import stores
from depute.journal.runs import new_run_id

DEFAULT_QUEUE = "depute"

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]*")


class _Marker(Struct):
    id: str


class Store(Struct, frozen=True):
    folder: Path
    id: str

    @classmethod
    def open(
        cls,
        given: str | os.PathLike[str] | None,
        places: Places,
        *,
        may_found: bool = True,
        outside: Path | None = None,
    ) -> Self:
        """An empty folder becomes one. Raises `UsageError` or `StorageError`."""
        if not (given := given or os.environ.get(stores.VARIABLE)):
            raise UsageError("--cluster needs --store, a folder that all the machines share.")
        folder = stores.reach(Path(given))
        if outside and folder.is_relative_to(outside):
            raise UsageError(f"The store {given} lies in the project. Choose a folder outside it.")
        try:
            if may_found and not (folder / stores.MARKER).exists():
                _found(folder)
            store = cls(folder, named(load_json(folder / stores.MARKER, _Marker, VERSION).id, "store"))
            if may_found:
                tempfile.TemporaryFile(dir=folder).close()
            stores.remember(folder, store.id, places.state)
        except FileNotFoundError:
            raise UsageError(f"{given} is no store: it has no {stores.MARKER}.") from None
        except OSError as error:
            raise UsageError(
                f"The store {given} cannot be used: {error.strerror}. "
                "It needs hard links, and every machine must write to it as the same user."
            ) from None
        return store

    def queue(self, name: str | None) -> str:
        """Temporal's name for it. Only the workers that have this store can take its work."""
        return f"{named(DEFAULT_QUEUE if name is None else name, 'queue')}-{self.id}"

    def lacks_worker(self, name: str | None) -> str:
        return f"No worker has the queue {name or DEFAULT_QUEUE} of the store {self.folder}"

    def run(self, run_id: str) -> Records:
        return Records(self.folder / "runs" / new_run_id(run_id))

    def check_is_there(self) -> None:
        """Raises `OSError`."""
        (self.folder / stores.MARKER).stat()


def named(name: str, what: str, longest: int = 64) -> str:
    """Raises `UsageError`. Such names become those of files."""
    if len(name) > longest or not _NAME.fullmatch(name):
        raise UsageError(f"{name!r} cannot name a {what}. Use up to {longest} letters, digits, - and _.")
    return name


def _found(folder: Path) -> None:
    """Of several that begin at once, one wins."""
    names = [each for each in os.listdir(folder) if each != "lost+found" and not each.startswith(".")]
    if names and stores.MARKER not in names:
        raise UsageError(f"{folder} is no store, and has other files. Give an empty folder.")
    with tempfile.NamedTemporaryFile(dir=folder, prefix=".") as draft, suppress(FileExistsError):
        draft.write(as_json(_Marker(os.urandom(4).hex()), VERSION))
        draft.flush()
        os.link(draft.name, folder / stores.MARKER)
