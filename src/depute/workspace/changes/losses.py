"""Finding the uncommitted work that steps wiped out, so that the user is told and its record is kept."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from depute.core.errors import GitError
from depute.workspace.changes import history
from depute.workspace.changes.blobs import PROGRAM, Blobs, Version, version_at
from depute.workspace.changes.record import Change, Stash, Step, changes_in
from depute.workspace.changes.snapshots import MAX_FILE_BYTES
from depute.workspace.changes.staging import Staging
from depute.workspace.git import Git
from depute.workspace.git_folders import find_root
from depute.workspace.repository import Repository


def overwritten(
    root: Path, steps: Sequence[Step], blobs: Blobs, environ: Mapping[str, str], *, is_made: bool = True
) -> set[str]:
    """The files that had uncommitted edits, most of which the steps took out, and that are not back."""
    links = [
        link for path, chain in history.chains(steps).items() for link in chain if not os.path.isabs(path)
    ]
    moved = {change.after.blob for _, change in links if change.after}
    at_risk = [(step, change) for step, change in links if change.before and change.before.blob not in moved]

    def is_lost(change: Change, committed: bytes) -> bool:
        edited = blobs.read(change.before)
        later = [blobs.read(change.after), *([_content(root / change.path)] if is_made else [])]
        return all(is_missing(committed, edited, each) for each in later)

    lost = [
        change for change, committed in _uncommitted(root, at_risk, environ) if is_lost(change, committed)
    ]
    # Programs rewrite the files that git ignores all the time, so only losing one outright counts.
    routine = {each.path for each in lost if each.after or _is_compiled(each, blobs)}
    return {each.path for each in lost} - (Git(root, environ).ignored(routine) if routine else set())


def _is_compiled(change: Change, blobs: Blobs) -> bool:
    return change.before is not None and change.before.mode == PROGRAM and b"\0" in blobs.read(change.before)


def _content(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
            return path.read_bytes()
    return b""


def _uncommitted(
    root: Path, links: Sequence[tuple[Step, Change]], environ: Mapping[str, str]
) -> Iterator[tuple[Change, bytes]]:
    """The changes that began from other content than was committed, with that."""
    top_of = cache(lambda folder: find_root(root / folder) or root)
    groups: dict[tuple[Path, str | None], list[Change]] = {}
    for step, change in links:
        top = top_of(os.path.dirname(change.path))
        groups.setdefault((top, step.git.head_before if top == root else "HEAD"), []).append(change)
    for (top, head), changes in groups.items():
        repository, names = (
            Repository(top, environ),
            [str((root / each.path).relative_to(top)) for each in changes],
        )
        committed: dict[str, str] = {}
        with suppress(GitError):
            committed = repository.blobs_in(head, names) if head else {}
        for name, change in zip(names, changes, strict=True):
            if name not in committed:
                yield change, b""
            elif change.before and change.before.blob != committed[name]:
                yield change, repository.git("cat-file", "blob", committed[name], accept=(0, 128))


def is_missing(committed: bytes, uncommitted: bytes, later: bytes) -> bool:
    """Whether most of an edit is no longer there."""
    if (
        committed.startswith(b"version https://git-lfs")
        and hashlib.sha256(uncommitted).hexdigest().encode() in committed
    ):
        return False
    old, edited, new = map(_lines, (committed, uncommitted, later))
    added, removed = edited - old, old - edited
    return len(added & new) * 2 < len(added) if added else bool(removed) and removed <= new


def _lines(content: bytes) -> set[bytes]:
    return set(map(bytes.strip, content.splitlines())) - {b""}


def lost_in_git(root: Path, steps: Sequence[Step], environ: Mapping[str, str]) -> Iterator[str]:
    """In words: the staged versions and the stashes that the steps took away, and that are not back."""
    staging = Staging(root, environ)
    with suppress(GitError, OSError):
        staged, stashes = staging.restorable([step.git for step in steps])
        head = next((step.git.head_before for step in steps if step.git.staged), None)
        committed = (
            Repository(root, environ).blobs_in(head, [each.path for each in staged])
            if staged and head
            else {}
        )
        elsewhere = {
            *committed.values(),
            *(each.before.blob for step in steps for each in step.changes if each.before),
        }
        for change in staged:
            if (
                change.after
                and change.after.blob not in elsewhere
                and change.after != version_at(root / change.path)
            ):
                yield f"{change.path} (staged)"
        yield from (str(each) for each in stashes if not _was_popped(each, Repository(root, environ)))


def _was_popped(stash: Stash, repository: Repository) -> bool:
    def content(version: Version | None) -> bytes:
        return repository.git("cat-file", "blob", version.blob) if version else b""

    with suppress(GitError):
        untracked = repository.resolve(f"{stash.commit}^3")
        raw = repository.comparison(f"{stash.commit}^", stash.commit)
        changes = changes_in(raw + (repository.comparison(None, untracked) if untracked else b""))
        return all(
            _is_all_in(content(each.before), content(each.after), _content(repository.root / each.path))
            for each in changes
        )
    return False


def _is_all_in(old: bytes, edited: bytes, later: bytes) -> bool:
    before, after, now = (set(each.splitlines()) for each in (old, edited, later))
    return later == edited or (before != after and after - before <= now and now.isdisjoint(before - after))
