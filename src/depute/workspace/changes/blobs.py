"""The raw bytes of files, kept under the ids that git would give them."""

import hashlib
import io
import os
import shutil
import stat
import tempfile
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from depute.core.errors import ChangeError

FILE, PROGRAM, LINK = 0o100644, 0o100755, 0o120000
SHA1_DIGITS = 40
EMPTY_BLOBS = tuple(hashlib.new(kind, b"blob 0\0").hexdigest() for kind in ("sha1", "sha256"))

_CHUNK_BYTES = 1024 * 1024


class Version(Struct, frozen=True, array_like=True):
    blob: str
    mode: int
    """As git has it."""

    @classmethod
    def from_git(cls, mode: str, blob: str) -> "Version | None":
        return cls(blob, int(mode, 8)) if int(mode, 8) else None


def git_mode(mode: int) -> int:
    return LINK if stat.S_ISLNK(mode) else PROGRAM if mode & stat.S_IXUSR else FILE


def is_private(mode: int) -> bool:
    return not mode & (stat.S_IRGRP | stat.S_IROTH)


class Blobs:
    """Plain files, so that a person can get at them without depute."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, blob: str) -> Path:
        return self._folder / blob

    def __contains__(self, blob: str) -> bool:
        return self.path(blob).exists()

    def read(self, version: Version | None) -> bytes:
        return self.path(version.blob).read_bytes() if version else b""

    def check(self, version: Version | None) -> None:
        """Raises `ChangeError`. A power cut can leave one empty."""
        if version and version_at(self.path(version.blob)) != Version(version.blob, FILE):
            raise ChangeError(
                f"Nothing was changed, because {self.path(version.blob)} is damaged or missing."
            )

    def add(self, data: bytes) -> str:
        return self.add_from(io.BytesIO(data), len(data))

    def add_from(self, source: BinaryIO, size: int) -> str:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        digest = hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False)
        descriptor, draft = tempfile.mkstemp(prefix=".", dir=self._folder)
        try:
            with open(descriptor, "wb") as file:
                while chunk := source.read(min(size, _CHUNK_BYTES)):
                    digest.update(chunk)
                    size -= file.write(chunk)
            os.replace(draft, self.path(digest.hexdigest()))
        except BaseException:
            os.unlink(draft)
            raise
        return digest.hexdigest()

    def keep(self, path: Path) -> Version | None:
        """The file or link that is at `path` now. None for anything else."""
        if not (version := version_at(path)) or version.blob in self:
            return version
        with _opened(path, version.mode) as file:
            return Version(self.add_from(file, _size(file)), version.mode)

    def copy_to(self, version: Version, draft: Path, permissions: int) -> None:
        if version.mode == LINK:
            os.symlink(self.read(version), draft)
            return
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, permissions)
        with open(descriptor, "wb") as file, self.path(version.blob).open("rb") as source:
            shutil.copyfileobj(source, file)


def version_at(path: Path) -> Version | None:
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if not (stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
        return None
    with _opened(path, mode) as file:
        digest = hashlib.sha1(b"blob %d\0" % _size(file), usedforsecurity=False)
        while chunk := file.read(_CHUNK_BYTES):
            digest.update(chunk)
    return Version(digest.hexdigest(), git_mode(mode))


def _opened(path: Path, mode: int) -> BinaryIO:
    if stat.S_ISLNK(mode):
        return io.BytesIO(os.fsencode(os.readlink(path)))
    return open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")


def _size(file: BinaryIO) -> int:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    return size
