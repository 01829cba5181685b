"""Opening only its own paths to a command, where several writers share a tree.

A folder is mounted for writing. A mounted file could not be replaced, as `sed -i` does, and a missing one
cannot be mounted at all. So those are written in the scratch layer, and brought out when the command ends.
"""

import os
import shutil
import stat
from collections.abc import Collection, Iterable
from pathlib import Path

from depute.core.links import real_path
from depute.workspace import storing
from depute.workspace.git_folders import stamp_of
from depute.workspace.sandbox.folders import remove_tree
from depute.workspace.sandbox.scratch import ScratchLayer

CHANGED_MEANWHILE = "it was changed from outside while the command ran"


class OwnedPaths:
    """For one command. Every method blocks."""

    def __init__(self, owned: Iterable[Path], *, scratch_layer: bool) -> None:
        # An earlier command may have put a link in the place of one.
        plain = [path for path in owned if real_path(path.parent) == path.parent]
        can_mount = os.path.isdir if scratch_layer else os.path.exists
        self.mounted = tuple(path for path in plain if can_mount(path) and not path.is_symlink())
        self.outdated: list[Path] = []
        self._stamps = {path: _stamp(path) for path in plain if path not in self.mounted}

    def bring_out(self, layer: ScratchLayer, guarded: Collection[Path]) -> None:
        """Raises `OSError`."""
        for path in (each for each in self._stamps if layer.lower in each.parents):
            made = layer.upper / path.relative_to(layer.lower)
            is_plain = real_path(made.parent) == made.parent and real_path(path.parent) == path.parent
            if is_plain and os.path.lexists(made) and not any(map(path.is_relative_to, guarded)):
                with storing.in_this_process:
                    self._move(made, path)
                remove_tree(made)
                for folder in (each for each in made.parents if layer.upper in each.parents):
                    if not os.listdir(folder):
                        folder.rmdir()

    def _move(self, made: Path, path: Path) -> None:
        mode = made.lstat().st_mode
        if _stamp(path) != self._stamps.get(path) and not (
            stat.S_ISDIR(mode) and real_path(path) == path and path.is_dir()
        ):
            self.outdated.append(path)
        elif stat.S_ISDIR(mode):
            if path.is_symlink() or path.is_file():
                path.unlink()
            path.mkdir(stat.S_IMODE(mode) | stat.S_IRWXU, parents=True, exist_ok=True)
            for name in os.listdir(made):
                self._move(made / name, path / name)
        elif stat.S_ISCHR(mode):  # This is how an overlay notes a deletion.
            path.unlink(missing_ok=True)
        elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(f".depute-{os.urandom(6).hex()}")
            try:
                shutil.copy(made, draft, follow_symlinks=False)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)


def _stamp(path: Path) -> object:
    return os.readlink(path) if path.is_symlink() else stamp_of(path)
