"""Reading the files that define agents, and telling when one has changed."""

import os
import re
import stat
import time
import unicodedata
from pathlib import Path

from depute.core.settings import Limits
from depute.core.text import decode, size_in_words, undecodable_line, well_formed
from depute.definitions.definition import Problem, RejectedError, Scope
from depute.definitions.document import Document, split_document
from depute.definitions.folders import OutsideError

_SECOND_NS = 1_000_000_000
# File times advance in ticks of up to 10 ms, or of 2 s on disks that store whole seconds. These add a margin.
_FINE_TICK_NS = _SECOND_NS // 20
_COARSE_TICK_NS = 3 * _SECOND_NS

Stamp = tuple[int, int, int, int]
"""A file's inode, size, and times of modification and change."""


def read_bytes(path: Path, limits: Limits) -> bytes:
    """At most one byte past the limit."""
    try:
        if not stat.S_ISREG((status := path.stat()).st_mode):
            raise RejectedError("unreadable", 1, "This is not a regular file.")
        with path.open("rb") as file:
            return file.read(min(status.st_size, limits.agent_file_bytes) + 1)
    except OSError as error:
        raise RejectedError("unreadable", 1, f"The file cannot be read: {error.strerror}.") from None


def as_text(data: bytes, limits: Limits) -> str:
    if len(data) > limits.agent_file_bytes:
        raise RejectedError(
            "too-large", 1, f"The file is larger than {size_in_words(limits.agent_file_bytes)}."
        )
    try:
        return decode(data)
    except UnicodeDecodeError as error:
        raise RejectedError(
            "encoding", undecodable_line(error), "Not UTF-8 text. Save it as UTF-8."
        ) from None


def document_in(text: str, limits: Limits, *, may_be_plain: bool) -> Document:
    """A plain one is a prompt alone. Any line of it may be a restriction that has lost its fences."""
    try:
        return split_document(text, limits)
    except RejectedError as error:
        if error.problem.rule != "no-frontmatter" or not (may_be_plain and text.strip()):
            raise
    return Document("", 1, text.strip(), [], list(enumerate(text.split("\n"), 1)))


def as_name(text: str) -> str:
    return unicodedata.normalize("NFC", well_formed(text))


def name_in(data: bytes) -> str | None:
    """The name that a file which cannot be parsed was meant to have, so that it still holds that name."""
    match = re.search(r"(?im)^name[ \t]*[:=][ \t\"']*([^\n\"'#]{1,256})", decode(data, errors="replace"))
    return as_name(match[1].strip()) if match else None


def why_unread(error: OSError, scope: Scope) -> Problem:
    if not isinstance(error, OutsideError):
        return Problem("unreadable", "error", 1, f"The folder cannot be read: {error.strerror}.")
    if scope == "plugin":
        return Problem("outside-link", "error", 1, "A link leads outside the plugin, so it is not read.")
    message = "A link leads outside this project, which is not trusted. See `depute trust`."
    return Problem("outside-link", "error", 1, message)


def stamp_of(path: str | Path) -> Stamp | None:
    """What any later edit of the file will change, or None where that cannot be promised."""
    now = time.time_ns()
    try:
        status = os.stat(path)
    except OSError:
        return None
    modified, changed = status.st_mtime_ns, status.st_ctime_ns
    # A second edit within one tick of the disk's clock would get the same times.
    tick = _FINE_TICK_NS if changed % _SECOND_NS else _COARSE_TICK_NS
    if abs(now - modified) < tick or abs(now - changed) < tick:
        return None
    return status.st_ino, status.st_size, modified, changed
