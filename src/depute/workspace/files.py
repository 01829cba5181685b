"""Reading and changing files for one agent."""

import asyncio
import codecs
import errno
import hashlib
import io
import json
import os
import re
import stat
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from depute.core.errors import StorageError, ToolError, nearest
from depute.core.places import Places
from depute.core.text import byte_size
from depute.core.workspace import Page

MAX_EDIT_BYTES = 16 * 1024 * 1024
MAX_LINE_CHARS = 2000

_CHUNK = 1024 * 1024
_BOM = "\ufeff"
_NOT_READ = "{} exists, and you have not read it. Read it first, or use Edit."
# Agents share a process, so this keeps two edits of one file from both starting from its old text.
_changing = threading.Lock()

_T = TypeVar("_T")


class LocalFiles:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._seen: dict[Path, object] = {}

    async def read(self, path: str, *, first_line: int, max_lines: int, max_bytes: int) -> Page:
        return await self._on(path, lambda real: self._read(real, first_line, max_lines, max_bytes))

    async def write(self, path: str, content: str) -> str:
        return await self._on(path, lambda real: self._write(real, content))

    async def replace(self, path: str, old: str, new: str, *, everywhere: bool) -> str:
        return await self._on(path, lambda real: self._replace(real, old, new, everywhere))

    async def _on(self, path: str, operation: Callable[[Path], _T]) -> _T:
        def attempt() -> _T:
            real = Path(os.path.realpath(self._places.from_cwd(path)))
            try:
                return operation(real)
            except FileNotFoundError:
                raise ToolError(f"{path} does not exist.{self._suggestion(real)}") from None
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise StorageError(
                        f"{path} cannot be written, and is as it was: {error.strerror}."
                    ) from None
                raise ToolError(f"{path}: {error.strerror}.") from None

        return await asyncio.to_thread(attempt)

    def _suggestion(self, missing: Path) -> str:
        with suppress(OSError):
            if name := nearest(missing.name, os.listdir(missing.parent)[:2000], cutoff=0.75):
                return f" Did you mean {self._places.show(missing.with_name(name))}?"
        return " Find it with Glob."

    def _read(self, path: Path, first_line: int, max_lines: int, max_bytes: int) -> Page:
        size = self._regular_file(path).st_size
        version = _version(path)
        with path.open("rb") as file:
            head = file.peek(4096)
            if b"\0" in head and not head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise ToolError(f"{self._places.show(path)} is a binary file of {size:,} bytes, not text.")
            encoding = json.detect_encoding(head)
            skipped = _skip_towards(file, first_line) if encoding.startswith("utf-8") else 0
            text = io.TextIOWrapper(file, encoding, errors="replace", newline="\n")
            page = _page(text, skipped, first_line, max_lines, max_bytes)
        if page.lines or not page.lines_before:
            self._seen[path] = version
        return page

    def _regular_file(self, path: Path) -> os.stat_result:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise ToolError(f"{self._places.show(path)} is a folder. List it with Glob.")
        if not stat.S_ISREG(status.st_mode):
            raise ToolError(f"{self._places.show(path)} is not a regular file.")
        return status

    def _write(self, path: Path, content: str) -> str:
        with _changing:
            if path.exists():
                before = self._current_text(path)
                if before and path not in self._seen:
                    raise ToolError(_NOT_READ.format(self._places.show(path)))
                if _uses_crlf(before):
                    content = _with_line_ends(content, "\r\n")
                if before.startswith(_BOM):
                    content = _BOM + content.removeprefix(_BOM)
            path.parent.mkdir(parents=True, exist_ok=True)
            _store(path, content)
            self._seen[path] = _version(path)
        return self._places.show(path)

    def _replace(self, path: Path, old: str, new: str, everywhere: bool) -> str:
        with _changing:
            _store(path, _replaced(self._current_text(path), old, new, everywhere))
            if path in self._seen:
                self._seen[path] = _version(path)
        return self._places.show(path)

    def _current_text(self, path: Path) -> str:
        """The text of a file that is safe to change."""
        name = self._places.show(path)
        if self._regular_file(path).st_size > MAX_EDIT_BYTES:
            raise ToolError(f"{name} is larger than 16 MB. Change it with a command.")
        if not os.access(path, os.W_OK):
            raise ToolError(f"{name} is marked read-only.")
        if path in self._seen and self._seen[path] != _version(path):
            raise ToolError(f"{name} has changed since you read it. Read it again.")
        try:
            return path.read_bytes().decode()
        except UnicodeDecodeError:
            raise ToolError(f"{name} is not UTF-8, and saving it would damage it. It is unchanged.") from None


def _skip_towards(file: io.BufferedReader, line: int) -> int:
    """Passes whole chunks that end before `line`, and returns how many lines they held."""
    skipped = 0
    while line > 1:
        chunk = file.read(_CHUNK)
        lines = chunk.count(b"\n")
        if skipped + lines >= line - 1 or not file.peek(1):
            file.seek(-len(chunk), os.SEEK_CUR)
            break
        skipped += lines
    return skipped


def _page(text: io.TextIOWrapper, skipped: int, first_line: int, max_lines: int, max_bytes: int) -> Page:
    """Memory stays bounded however long the file or its lines."""
    while skipped < first_line - 1 and (piece := text.readline(_CHUNK)):
        skipped += piece.endswith("\n") or len(piece) < _CHUNK
    lines: list[str] = []
    line_limit = min(MAX_LINE_CHARS, max(80, max_bytes // 4))
    while (piece := text.readline(line_limit + 2)) and len(lines) < max_lines:
        line = piece.removesuffix("\n").removesuffix("\r")
        if len(line) > line_limit:
            line = f"{line[:line_limit]}[... the line goes on]"
            while piece and not piece.endswith("\n"):
                piece = text.readline(_CHUNK)
        max_bytes -= byte_size(line) + len(f"{first_line + len(lines)}\t\n")
        if max_bytes < 0 and lines:
            piece = line or "\n"
            break
        lines.append(line)
    return Page(
        lines, more=bool(piece), lines_before=skipped, undecodable=any("\ufffd" in each for each in lines)
    )


def _version(path: Path) -> object:
    status = path.stat()
    if status.st_size > MAX_EDIT_BYTES:
        return status.st_size, status.st_mtime_ns
    return hashlib.blake2b(path.read_bytes()).digest()


def _uses_crlf(text: str) -> bool:
    return text.count("\r\n") * 2 > text.count("\n")


def _with_line_ends(text: str, line_end: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", line_end)


def _replaced(text: str, old: str, new: str, everywhere: bool) -> str:
    """Models write `\\n` whatever the file uses, so either line end matches, and the file's own is kept."""
    pattern = re.compile(r"\r?\n".join(map(re.escape, re.split(r"\r?\n", old))))
    matches = len(pattern.findall(text))
    if not matches:
        raise ToolError("old_string is not in the file. Copy it exactly, without line numbers.")
    if matches > 1 and not everywhere:
        raise ToolError(f"old_string occurs {matches} times. Add text around it, or set replace_all.")
    usual = _uses_crlf(text)

    def replacement(match: re.Match[str]) -> str:
        crlf = _uses_crlf(match[0]) if "\n" in match[0] else usual
        return _with_line_ends(new, "\r\n" if crlf else "\n")

    return pattern.sub(replacement, text)


def _store(path: Path, text: str) -> None:
    """Replaces the file in one step, so that a crash or a full disk leaves the old one whole."""
    before = path.stat() if path.exists() else None
    draft = path.with_name(f".depute-{os.urandom(6).hex()}")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if before else 0o666)
    try:
        with open(descriptor, "wb") as file:
            file.write(text.encode())
            file.flush()
            if before:
                with suppress(PermissionError):
                    os.fchown(descriptor, before.st_uid, before.st_gid)
                os.fchmod(descriptor, stat.S_IMODE(before.st_mode))
            os.fsync(descriptor)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
