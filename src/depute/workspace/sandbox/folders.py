"""An agent's throwaway folders."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from msgspec import Struct

from depute.workspace.git_program import as_configuration

PREFIX = "depute-"


class AgentFolders(Struct, frozen=True):
    top: Path

    @classmethod
    def create(cls, parent: Path) -> Self:
        folders = cls(Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent)).resolve())
        folders.home.mkdir()
        folders.slash_tmp.mkdir()
        folders.mask.touch(mode=0)
        return folders

    @property
    def home(self) -> Path:
        """The agent's `$HOME`, where tools keep their caches."""
        return self.top / "home"

    @property
    def slash_tmp(self) -> Path:
        """What the agent sees at `/tmp`, under a back end that can mount."""
        return self.top / "tmp"

    @property
    def mask(self) -> Path:
        """An unreadable file to mount over hidden ones. An empty one could be committed in their place."""
        return self.top / "mask"

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.top))

    def furnish_home(self, links: Mapping[Path, Path], git_settings: Iterable[tuple[str, str]]) -> None:
        """Lets tools find their toolchains under `~`, and git the user's identity."""
        (self.home / ".gitconfig").write_bytes(as_configuration(git_settings))
        for name, target in links.items():
            # A link inside another would be made in the user's real folder.
            if not any(parent in links for parent in name.parents):
                (self.home / name).parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileExistsError):
                    (self.home / name).symlink_to(target)


def remove_tree(path: Path) -> None:
    """Removes whatever a command left at `path`, without following links."""
    if not os.path.lexists(path):
        return
    if path.is_symlink() or not path.is_dir():
        path.unlink()
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        # These two cope with locked folders, and with trees of any depth.
        for program in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*program, path], env={"PATH": os.defpath}, capture_output=True, check=False)
