"""Taking files out of a project, while a command may be changing the folders on the way to them."""

import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from msgspec import Struct

MAX_BYTES = 16 * 1024 * 1024
_READING = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_LISTING = stat.S_IRUSR | stat.S_IXUSR

_vacated_at: dict[Path, float] = {}


class Content(Struct, frozen=True):
    data: bytes
    mode: int


class Mover:
    """It runs outside the sandbox, so it follows no link inside a project. Every method blocks."""

    def __init__(self, projects: Sequence[Path], shelter: Path) -> None:
        self._projects = projects
        self._shelter = shelter
        self._folder: Path | None = None
        self.moved: dict[Path, Path] = {}
        """The former place of each file, by its new one."""

    def read(self, path: Path) -> Content | None:
        """A link's target or a file's bytes. None for anything else, and for a large file."""
        with suppress(OSError), self._parent_of(path) as folder:
            status = os.lstat(path.name, dir_fd=folder)
            if stat.S_ISLNK(status.st_mode):
                return Content(os.fsencode(os.readlink(path.name, dir_fd=folder)), status.st_mode)
            if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_BYTES:
                with open(os.open(path.name, _READING, dir_fd=folder), "rb") as file:
                    return Content(file.read(MAX_BYTES), status.st_mode)
        return None

    def entries(self, path: Path) -> list[Path] | None:
        """What a folder holds. None for anything else."""
        with suppress(OSError), self._parent_of(path / "entry") as folder:
            return [path / name for name in os.listdir(folder)]
        return None

    def move(self, path: Path, leaving: Content | None = None) -> None:
        """`leaving` is a file to put in its place."""
        with suppress(OSError), self._parent_of(path, stat.S_IRWXU) as folder:
            os.lstat(path.name, dir_fd=folder)
            try:
                new = self._move_out(path, folder)
            except OSError:  # On a full disk, it must still lose its name.
                new = self._project_of(path) / f"{path.name}.{os.urandom(4).hex()}.moved"
                os.rename(path.name, new, src_dir_fd=folder)
            self.moved[new] = path
            _vacated_at[path] = time.monotonic()
            if leaving and stat.S_ISREG(leaving.mode):
                flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
                with open(os.open(path.name, flags, leaving.mode & 0o777, dir_fd=folder), "wb") as file:
                    file.write(leaving.data)

    def remove_if_empty(self, path: Path) -> None:
        with suppress(OSError), self._parent_of(path, stat.S_IRWXU) as folder:
            os.rmdir(path.name, dir_fd=folder)
            _vacated_at[path] = time.monotonic()

    def _move_out(self, path: Path, folder: int) -> Path:
        new = self._place_for(path)
        try:
            os.rename(path.name, new, src_dir_fd=folder)
        except OSError:  # It lies on another file system.
            if stat.S_ISLNK(os.lstat(path.name, dir_fd=folder).st_mode):
                new.symlink_to(os.readlink(path.name, dir_fd=folder))
            else:
                with open(os.open(path.name, _READING, dir_fd=folder), "rb") as old, new.open("xb") as copy:
                    shutil.copyfileobj(old, copy)
                    os.fchmod(copy.fileno(), os.fstat(old.fileno()).st_mode & 0o777)
            os.unlink(path.name, dir_fd=folder)
        return new

    def _place_for(self, path: Path) -> Path:
        name = path.relative_to(self._project_of(path))
        # What was moved before may be a link, and must be neither replaced nor passed through.
        if self._folder is None or not _is_free(self._folder, name):
            self._shelter.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=self._shelter))
        (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        return self._folder / name

    def _project_of(self, path: Path) -> Path:
        return next(filter(path.is_relative_to, self._projects))

    @contextmanager
    def _parent_of(self, path: Path, rights: int = _LISTING) -> Iterator[int]:
        project = self._project_of(path)
        names = [str(project), *path.parent.relative_to(project).parts]
        with ExitStack() as stack:
            folder = None
            for depth, name in enumerate(names, 1):
                _unlock(name, folder, rights if depth == len(names) else _LISTING)
                folder = os.open(name, _READING | os.O_DIRECTORY, dir_fd=folder)
                stack.callback(os.close, folder)
            assert folder is not None
            yield folder


def vacated_since(moment: float) -> set[Path]:
    """The paths that any mover has cleared. Another command's mount on one went with the file."""
    return {path for path, when in _vacated_at.copy().items() if when >= moment}


def _unlock(name: str, folder: int | None, rights: int) -> None:
    """A command may have taken away the right to list or change a folder."""
    mode = os.lstat(name, dir_fd=folder).st_mode
    if stat.S_ISDIR(mode) and mode & rights != rights:
        with suppress(PermissionError):
            os.chmod(name, stat.S_IMODE(mode) | rights, dir_fd=folder)


def _is_free(folder: Path, name: Path) -> bool:
    above = (folder / each for each in name.parents)
    return not os.path.lexists(folder / name) and not any(
        each.is_symlink() or each.is_file() for each in above
    )
