"""What applying or undoing an agent's work did."""

from msgspec import Struct


class Revision(Struct, frozen=True, kw_only=True):
    id: str | None
    """Undoing this takes it back. None when nothing was changed."""
    root: str
    files: dict[str, str]
    """`created`, `changed` or `deleted`, by each file's path from `root`."""
    overwritten: tuple[str, ...] = ()
    """Those whose uncommitted edits were wiped out by applying."""
    in_git: tuple[str, ...] = ()
    """The staged versions and the stashes that were put back."""
    in_doubt: tuple[str, ...] = ()
    """Files that were left, because someone else may have made the change."""
    notes: tuple[str, ...] = ()
