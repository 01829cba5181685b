"""Where the parts of a copy lie, and what is remembered of how it began.

Each repository in a copy has two git folders. The agent's commands see the inner one as `.git`, and may
configure it as they like. Programs outside the sandbox find the outer one, which has the user's
configuration, and links to the inner one's objects, refs and index.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

from msgspec import Struct

from depute.core.errors import UsageError
from depute.core.replacing import replace_file
from depute.core.stored_json import load_json, save_json
from depute.core.text import read_user_file
from depute.workspace.changes.blobs import Version
from depute.workspace.changes.record import FORMAT_VERSION, Change
from depute.workspace.changes.snapshots import Snapshot
from depute.workspace.sandbox.confinement import Isolation

INNER = "inner"


class Mask(Struct, frozen=True, array_like=True):
    """An untracked file of the user's, or a tracked one that git would not have committed as it is."""

    blob: str
    committed: Version | None


class Conflict(Struct, frozen=True):
    """One that was met in merging an agent's earlier work into its new copy."""

    path: str
    change: Change
    left: Version | None


class Twin(Struct, frozen=True, kw_only=True):
    """The copy of one repository: the project's own, or one inside it."""

    path: str
    """From the root. It is empty, or ends with a slash."""
    head: str | None
    """The user's commit that it starts from."""
    start: str | None
    """That, or its parent's last commit."""
    base: str | None
    """`start`, with the uncommitted changes committed."""
    made: tuple[str, ...]
    """The commits that depute made of uncommitted changes, here and in the copies that this comes from."""
    masks: dict[str, Mask]
    """By path: what those commits hold that no branch of the user's should."""
    refs: dict[str, str]
    """The branches and tags."""
    settings: tuple[tuple[str, str], ...]


class Beginning(Struct, frozen=True, kw_only=True):
    id: str
    project: str
    branch: str
    time: int
    files: Snapshot
    twins: tuple[Twin, ...]
    """Each before those inside it."""
    lent: tuple[str, ...]
    """Folders of dependencies, which stay in the project."""
    included: tuple[str, ...]
    """Ignored files that were copied."""
    carried: tuple[str, ...] = ()
    """The agent's earlier results that were merged in."""
    conflicts: tuple[Conflict, ...] = ()

    @property
    def kept_off(self) -> frozenset[str]:
        """No branch gets these, whatever becomes of the rules that ignore them."""
        return frozenset((*self.lent, *self.included))


class Copy(Struct, frozen=True):
    home: Path
    name: str
    """That of the project's folder."""

    @classmethod
    def of(cls, agent: str, run_folder: Path, project: Path) -> Self:
        return cls(run_folder / "workspaces" / agent, project.name or "project")

    @classmethod
    def around(cls, root: Path) -> Self:
        return cls(root.parent.parent, root.name)

    @classmethod
    def all_in(cls, run_folder: Path) -> Iterator[Self]:
        return (cls.around(root) for root in run_folder.glob("workspaces/*/work/*"))

    def is_of(self, run_id: str) -> bool:
        """Wherever the state folder was when the copy was made."""
        return self.home.parts[-3:-1] == (run_id, "workspaces")

    @property
    def agent(self) -> str:
        return self.home.name

    @property
    def root(self) -> Path:
        return self.home / "work" / self.name

    @property
    def store(self) -> Path:
        return self.home / "snapshots"

    @property
    def pin(self) -> str:
        """A ref in the user's repository, which keeps their `git gc` from what the copy rests on."""
        return f"refs/depute/{self.agent}"

    def shared(self, number: int) -> Path:
        """The copy will cover the user's git folder at its own path, so its objects are linked from here."""
        return self.home / f"shared-{number}"

    def beginning(self) -> Beginning | None:
        """None unless the copy is whole."""
        with suppress(FileNotFoundError):
            return load_json(self.home / "beginning.json", Beginning, FORMAT_VERSION)
        return None

    def mark_whole(self, beginning: Beginning) -> None:
        save_json(self.home / "beginning.json", beginning, FORMAT_VERSION)

    def mark_spent(self) -> None:
        (self.home / "beginning.json").unlink(missing_ok=True)

    def isolation(self, beginning: Beginning) -> Isolation:
        outer = (self.root / twin.path / ".git" for twin in beginning.twins)
        return Isolation(
            project=Path(beginning.project),
            git_folders={each: each / INNER for each in outer if (each / INNER).is_dir()},
            objects={link: link.readlink() for link in self.home.glob("shared-*/*") if link.is_dir()},
            lent=beginning.lent,
        )


def follow_head(outer: Path, inner: Path) -> None:
    """git does not accept a link as HEAD."""
    with suppress(UsageError, OSError):
        if not (inner / "HEAD").is_symlink() and (head := read_user_file(inner / "HEAD")) != read_user_file(
            outer / "HEAD"
        ):
            replace_file(outer / "HEAD", head.encode(), durable=False)
