"""The format of a snapshot: a manifest, an archive of files, and a pack for each repository."""

import hashlib
import re
from pathlib import Path
from typing import Literal

from msgspec import Struct

VERSION = 1
MANIFEST = "snapshot.json"
ARCHIVE = "files.tar"

CARRIED_SETTINGS = re.compile(
    r"core\.(autocrlf|eol|filemode|symlinks) | branch\..+\.(remote|merge) | remote\.[^:@]+\.fetch"
    r"| user\.(name|email)",
    re.VERBOSE,
)
"""What git needs to compare files and branches, and to commit. None of them names a program."""

Operation = Literal["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"]


class PackedRepository(Struct, frozen=True, kw_only=True):
    path: str
    """From the root, with a slash at its end. The root's own is empty."""
    object_format: Literal["sha1", "sha256"]
    head: str
    """A ref, or a commit if it is detached."""
    refs: dict[str, str]
    """Each leads to an object, or to another ref."""
    shallow: list[str]
    operations: dict[Operation, list[str]]
    settings: list[tuple[str, str]]
    excludes: str
    attributes: str
    staged: list[str]
    """Where the index differs from HEAD, as `git update-index --index-info` reads it."""
    intended: list[str]
    """Added with `git add -N`."""
    skipped: list[str]
    """Tracked files whose absence is no deletion."""
    assumed: list[str]
    """Tracked files that git is to take as unchanged."""


class Manifest(Struct, frozen=True, kw_only=True):
    repositories: list[PackedRepository]
    """Each comes before those inside it. A loose folder has none of its own."""
    digests: dict[str, str]


def pack_name(number: int) -> str:
    return f"history-{number}.pack"


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
