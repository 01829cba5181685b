"""What the runtime tells an agent's shell."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from depute.core.links import real_path
from depute.core.settings import SandboxSettings


class Isolation(Struct, frozen=True, kw_only=True):
    """How an agent's copy stands to the user's project."""

    project: Path
    git_folders: Mapping[Path, Path]
    """What commands are to see in the place of each `.git`."""
    objects: Mapping[Path, Path]
    """The user's folders of git and LFS objects, by the path at which the copy seeks each."""
    lent: tuple[str, ...]
    """Folders of dependencies, from the root."""

    def still_lent(self, root: Path) -> tuple[Path, ...]:
        """Blocks. The user's folders that are still there, and whose places in the copy are too."""
        pairs = ((self.project / name, root / name) for name in self.lent)
        return tuple(
            pair[0] for pair in pairs if all(each.is_dir() and real_path(each) == each for each in pair)
        )


class Confinement(Struct, frozen=True, kw_only=True):
    root: Path
    """The project: the repository's root, else the working folder."""
    cwd: Path
    extra_dirs: tuple[Path, ...]
    """Treated like the project."""
    read_only: bool
    tmp: Path
    """The agent's `$TMPDIR`, which its file tools see too. The shell creates and removes it."""
    outputs: Path
    """Where whole outputs are kept. Commands may read it."""
    handover: Path
    """Where the long tasks and reports of the agent's tree are kept. Commands may read it."""
    private: tuple[Path, ...]
    """depute's own folders, hidden from every command. The first holds its state."""
    denied: Callable[[], Sequence[Path]]
    """Finds the paths to hide from every command. It blocks."""
    unwritable: Callable[[], Sequence[Path]]
    """Finds the paths that a writer's command may read and not change, or may not make. It blocks."""
    key_variables: frozenset[str]
    """The variables that hold providers' keys, which no command gets."""
    environ: Mapping[str, str]
    settings: SandboxSettings
    readable: tuple[Path, ...] = ()
    """The folders of skills and plugins, which commands may read and run from."""
    programs: tuple[Path, ...] = ()
    """Plugins' `bin` folders, which go at the end of `PATH`."""
    denied_patterns: tuple[tuple[Path, str], ...] = ()
    """Paths with glob patterns below them, for denied files that only git still holds."""
    bypass: bool = False
    """The mode is `bypassPermissions`, so a writer's command with the network gets the ordinary shell."""
    owned: tuple[Path, ...] | None = None
    """All that it may change."""
    isolation: Isolation | None = None
    """Set when `root` is a copy."""

    @property
    def writes_anywhere(self) -> bool:
        """In the project, that is."""
        return not self.read_only and self.owned is None

    def is_ordinary(self, *, network: bool) -> bool:
        """Whether a command gets the user's ordinary shell."""
        return network and self.bypass and self.writes_anywhere

    @property
    def state(self) -> Path:
        """For what must outlast the run, out of every command's reach."""
        return (*self.private, self.outputs)[0]

    def create_folders(self) -> None:
        for folder in (self.tmp, self.outputs, self.handover):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
