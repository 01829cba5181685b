"""Working files in a tar archive, with their bytes, modes and links as they are."""

import os
import shutil
import stat
import tarfile
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import BinaryIO

from depute.core.links import real_path

_PERMISSIONS = 0o777


def write_archive(root: Path, names: Iterable[str], into: BinaryIO) -> list[str]:
    """Passes over what is missing or beyond a link, and gives what may not be read. Raises `OSError`."""
    is_direct = cache(lambda folder: real_path(root / folder) == root / folder)
    unreadable = []
    with tarfile.open(fileobj=into, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for name in names:
            try:
                if is_direct(os.path.dirname(name)):
                    _add(archive, name, root)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except PermissionError:
                unreadable.append(name)
    return unreadable


def _add(archive: tarfile.TarFile, name: str, root: Path) -> None:
    path = f"{root}/{name}"
    member, status = tarfile.TarInfo(name), os.lstat(path)
    if stat.S_ISLNK(status.st_mode):
        member.type, member.linkname = tarfile.SYMTYPE, os.readlink(path)
        if Path(member.linkname).is_relative_to(root):  # The project will be elsewhere.
            member.linkname = os.path.relpath(member.linkname, os.path.dirname(path))
        archive.addfile(member)
    elif stat.S_ISDIR(status.st_mode):  # A submodule that is not checked out.
        member.type = tarfile.DIRTYPE
        archive.addfile(member)
    elif stat.S_ISREG(status.st_mode):
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW), "rb") as file:
            status = os.fstat(file.fileno())
            member.size, member.mtime = status.st_size, max(0, int(status.st_mtime))
            member.mode = status.st_mode & _PERMISSIONS
            archive.addfile(member, file)


class Extractor:
    """Fills an empty folder. It follows no link and replaces nothing, so nothing lands outside.

    tarfile's own filters change modes, and resolve each name from the top of the disk.
    Its methods raise `ValueError`, `tarfile.TarError` or `OSError`.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._folders = {""}

    def extract(self, path: Path) -> None:
        # git rereads each file that is as new as its index, and the other machine's clock may be ahead.
        latest = time.time() - 2
        with tarfile.open(path, "r:") as archive:
            for member in archive:
                if member.isdir():
                    self.folder(member.name)
                elif member.issym():
                    os.symlink(member.linkname, link := self._place(member.name))
                    os.utime(link, (latest, latest), follow_symlinks=False)
                elif member.isreg() and (content := archive.extractfile(member)):
                    with open(self._place(member.name), "xb") as file:
                        os.fchmod(file.fileno(), member.mode & _PERMISSIONS)
                        shutil.copyfileobj(content, file)
                        file.flush()
                        os.utime(file.fileno(), (latest, min(member.mtime, latest)))
                else:
                    raise ValueError(f"{member.name!r} is no file, folder or link")

    def folder(self, name: str) -> Path:
        if name not in self._folders:
            path = self._place(name)
            # Where letter case does not count, it may be there under another spelling.
            if os.path.islink(path) or not os.path.isdir(path):
                os.mkdir(path)
            self._folders.add(name)
        return self._root / name

    def _place(self, name: str) -> str:
        if any(part in ("", ".", "..", ".git") for part in name.lower().split("/")):
            raise ValueError(f"{name!r} is no name for a working file")
        if (parent := name.rpartition("/")[0]) not in self._folders:
            self.folder(parent)
        return f"{self._root}/{name}"
