"""Reading and changing files for one agent."""

import asyncio
import errno
import hashlib
import json
import os
import re
import stat
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec import structs

from depute.core.errors import StorageError, ToolError, nearest
from depute.core.places import Places
from depute.core.text import counted, decode
from depute.core.workspace import CellChange, Content, Page, Portion
from depute.workspace.formats.kinds import HEAD_BYTES, kind_of
from depute.workspace.paging import read_page
from depute.workspace.storing import changing, store

MAX_EDIT_BYTES = 16 * 1024 * 1024
MAX_NOTEBOOK_BYTES = 64 * 1024 * 1024
MAX_CONVERTED_BYTES = 256 * 1024 * 1024

_BOM = "\ufeff"
_NOT_READ = "{} exists, and you have not read it. Read it first, or use Edit."

_T = TypeVar("_T")
_Later = Callable[[], Awaitable[Content]]
"""The part of a reading that waits for another process."""


class LocalFiles:
    def __init__(self, places: Places, store: Callable[[Path, str], None] = store) -> None:
        self._places = places
        self._store = store
        self._seen: dict[Path, object] = {}

    async def read(self, path: str, portion: Portion) -> Page | Content:
        found = await self._on(path, lambda real: self._read(real, portion))
        return found if isinstance(found, Page) else await found()

    async def write(self, path: str, content: str) -> str:
        return await self._on(path, lambda real: self._write(real, content))

    async def replace(self, path: str, old: str, new: str, *, everywhere: bool) -> str:
        return await self._on(path, lambda real: self._replace(real, old, new, everywhere))

    async def change_cell(self, path: str, change: CellChange) -> tuple[str, str]:
        return await self._on(path, lambda real: self._change_cell(real, change))

    async def _on(self, path: str, operation: Callable[[Path], _T]) -> _T:
        def attempt() -> _T:
            real = self._places.real(self._places.from_cwd(path))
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

    def _read(self, path: Path, portion: Portion) -> Page | _Later:
        name, size = self._places.show(path), self._regular_file(path).st_size
        with path.open("rb") as file:
            kind = kind_of(file.read(HEAD_BYTES), said_to_be_pdf=path.suffix.lower() == ".pdf")
        if kind == "binary":
            raise ToolError(f"{name} is a binary file of {counted(size, 'byte')}, not text.")
        if kind != "text":
            return _conversion(path, name, size, portion, is_pdf=kind == "pdf")
        version, remark = _version(path), ""
        if _is_notebook(path) and size <= MAX_NOTEBOOK_BYTES:
            from depute.workspace.formats.notebook import Notebook, NotebookError
            from depute.workspace.formats.notebook_view import view

            try:
                notebook = Notebook(decode(path.read_bytes(), "replace"), name)
            except NotebookError as error:
                remark = f"Shown as text. {error}"
            else:
                if portion.first_line <= max(1, len(notebook.cells)):
                    self._seen[path] = version
                return view(notebook, portion).content
        with path.open("rb") as file:
            page = read_page(file, portion)
        if page.lines or not page.lines_before:
            self._seen[path] = version
        return structs.replace(page, remark=remark)

    def _regular_file(self, path: Path) -> os.stat_result:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise ToolError(f"{self._places.show(path)} is a folder. List it with Glob.")
        if not stat.S_ISREG(status.st_mode):
            raise ToolError(f"{self._places.show(path)} is not a regular file.")
        return status

    def _write(self, path: Path, content: str) -> str:
        path.parent.mkdir(parents=True, exist_ok=True)
        with changing(path):
            if path.exists():
                before = self._current_text(path)
                if before and path not in self._seen:
                    raise ToolError(_NOT_READ.format(self._places.show(path)))
                if _uses_crlf(before):
                    content = _with_line_ends(content, "\r\n")
                if before.startswith(_BOM):
                    content = _BOM + content.removeprefix(_BOM)
            self._store(path, content)
            self._seen[path] = _version(path)
        return self._places.show(path)

    def _replace(self, path: Path, old: str, new: str, everywhere: bool) -> str:
        with changing(path):
            before = self._current_text(path)
            edit = _replaced_in_notebook if _is_notebook(path) and _is_json(before) else _replaced
            self._store_edit(path, edit(before, old, new, everywhere))
        return self._places.show(path)

    def _change_cell(self, path: Path, change: CellChange) -> tuple[str, str]:
        from depute.workspace.formats.notebook import Notebook

        name = self._places.show(path)
        if not _is_notebook(path):
            raise ToolError(f"{name} is not a .ipynb file. Use Edit.")
        with changing(path):
            text, cell_id = Notebook(self._current_text(path), name).changed(change)
            self._store_edit(path, text)
        return name, cell_id

    def _store_edit(self, path: Path, text: str) -> None:
        self._store(path, text)
        if path in self._seen:
            self._seen[path] = _version(path)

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


def _conversion(path: Path, name: str, size: int, portion: Portion, *, is_pdf: bool) -> _Later:
    from depute.workspace.formats.converting import ImageJob, PdfJob, convert

    if size > MAX_CONVERTED_BYTES:
        raise ToolError(f"{name} is larger than {MAX_CONVERTED_BYTES >> 20} MB.")
    pdf = PdfJob(pages=portion.pages, max_bytes=portion.max_bytes, max_images=portion.max_images)
    return partial(convert, pdf if is_pdf else ImageJob(), path, name)


def _is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def _is_json(text: str) -> bool:
    try:
        json.loads(text.removeprefix(_BOM))
    except (ValueError, RecursionError):
        return False
    return True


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


def _replaced_in_notebook(text: str, old: str, new: str, everywhere: bool) -> str:
    """Read shows a cell's source, and the file holds it as JSON."""
    advice = "Edit works on a notebook's raw JSON. To change a cell, use NotebookEdit."
    try:
        changed = _replaced(text, old, new, everywhere)
    except ToolError as error:
        raise ToolError(f"{error} {advice}") from None
    if not _is_json(changed):
        raise ToolError(f"That would break the notebook, so it is unchanged. {advice}")
    return changed
