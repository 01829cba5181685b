"""Changing the store: one command at a time, and wholly or not at all.

New files are made in a scratch folder and moved to names of their own. Only then is the file that names
them replaced, in one step. So a command that is killed leaves nothing that counts, and the next one tidies.
"""

import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from depute.core.links import real_path
from depute.core.places import Places
from depute.core.replacing import replace_file
from depute.plugins.findings import PluginError
from depute.plugins.project_file import ProjectFile, writing
from depute.plugins.store import Scope, State, read_state, state_file, store_folder

RETIRED_DAYS = 14
"""How long a replaced version stays, for agents that are still using it."""
_WAIT_SECONDS = 900


class Change:
    def __init__(self, places: Places, tell: Callable[[str], None]) -> None:
        self.places = places
        self.tell = tell
        """Takes a warning for the user."""
        self.folder = store_folder(places)
        self.state = read_state(places)
        self._before = read_state(places)
        self._project_files: dict[Scope, ProjectFile] = {}
        self._made: list[Path] = []

    def scratch(self) -> Path:
        """A path that nothing has yet."""
        (self.folder / "scratch").mkdir(exist_ok=True)
        return real_path(self.folder) / "scratch" / secrets.token_hex(8)

    def keep(self, made: Path, shelf: str) -> str:
        """Moves a scratch folder into the store, and returns what to call it there."""
        relative = f"{shelf}/{secrets.token_hex(6)}"
        (self.folder / shelf).mkdir(parents=True, exist_ok=True)
        self._made.append(self.folder / relative)
        made.rename(self.folder / relative)
        return relative

    def switch(self, key: str, scope: Scope, is_on: bool | None) -> None:
        """None removes the switch."""
        switches = self.switches(scope)
        if is_on is None:
            switches.pop(key, None)
        else:
            switches[key] = is_on

    def switches(self, scope: Scope) -> dict[str, bool]:
        if scope == "user":
            return self.state.switches
        if scope not in self._project_files:
            self._project_files[scope] = ProjectFile(self.places, scope)
        return self._project_files[scope].switches

    def commit(self) -> None:
        for folder in _installed(self._before) - _installed(self.state):
            with suppress(FileNotFoundError):
                os.utime(self.folder / folder)
        # The store goes first: an install that no setting enables yet does no harm.
        self._write(self.state)
        try:
            for file in self._project_files.values():
                file.save()
        except BaseException:
            self._write(self._before)
            raise

    def _write(self, state: State) -> None:
        if state != read_state(self.places):
            text = msgspec.json.format(msgspec.json.encode(state))
            with writing(path := state_file(self.places)):
                replace_file(path, text + b"\n", 0o600)

    def tidy(self, *, whole_store: bool) -> None:
        state = read_state(self.places)
        named = _installed(state) | {each.folder for each in state.marketplaces.values()}
        shutil.rmtree(self.folder / "scratch", ignore_errors=True)
        stored = chain(self.folder.glob("installed/*@*/*"), self.folder.glob("marketplaces/*"))
        for path in list(stored if whole_store else filter(Path.exists, self._made)):
            if path.relative_to(self.folder).as_posix() not in named:
                is_old = time.time() - path.lstat().st_mtime > RETIRED_DAYS * 86400
                if is_old or path in self._made or path.parent.name == "marketplaces":
                    shutil.rmtree(path, ignore_errors=True)
        for versions in self.folder.glob("installed/*") if whole_store else ():
            with suppress(OSError):  # Only an empty one goes.
                versions.rmdir()


@contextmanager
def changing(places: Places, tell: Callable[[str], None], *, is_last: bool = True) -> Iterator[Change]:
    """What is done to the `Change` counts only if the block ends well. A command's last tidies the store."""
    store_folder(places).mkdir(parents=True, exist_ok=True, mode=0o700)
    lock = FileLock(store_folder(places) / "lock")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        tell("Waiting for another `depute plugin` command to finish.")
    try:
        lock.acquire(timeout=_WAIT_SECONDS)
        change = Change(places, tell)
        try:
            yield change
            change.commit()
        finally:
            change.tidy(whole_store=is_last)
    except Timeout:
        raise PluginError("Another `depute plugin` command is still running. Try again later.") from None
    finally:
        lock.release(force=True)


def _installed(state: State) -> set[str]:
    return {each.folder for each in state.plugins.values()}
