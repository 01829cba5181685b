"""Where things are on this machine."""

import os
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from depute.core.links import real_path
from depute.core.text import well_formed


class Places(Struct, frozen=True, kw_only=True):
    cwd: Path
    root: Path
    """The repository's root, or `cwd` where there is none or it would take in the home folder."""
    extra_dirs: tuple[Path, ...]
    home: Path
    claude: Path
    """Claude Code's user folder."""
    managed: Path
    """The folder where an organisation puts what users cannot override."""
    config: Path
    data: Path
    state: Path
    cache: Path
    hidden: tuple[Path, ...] = ()
    """On a cluster's worker, the folders with other runs in them. `root` lies in one."""
    sent_from: Path | None = None
    """On a worker, where the submitter has the project. A path there means the same here."""
    checkout: "Places | None" = None
    """For an isolated agent: the user's own, of whose project `root` is a copy."""
    is_mounted: bool = False
    """Commands see that copy at the project's own path."""

    def in_copy(self, root: Path, *, is_mounted: bool) -> "Places":
        beside = tuple(each for each in self.extra_dirs if not each.is_relative_to(self.root))
        cwd = root / self.cwd.relative_to(self.root)
        return replace(self, cwd=cwd, root=root, extra_dirs=beside, checkout=self, is_mounted=is_mounted)

    @property
    def users(self) -> "Places":
        return self.checkout or self

    @property
    def private(self) -> tuple[Path, ...]:
        """What no agent may read."""
        return self.state, self.config, *self.hidden

    @property
    def trees(self) -> tuple[Path, ...]:
        """The folders that agents work in, less those that lie in the root."""
        return self.root, *(each for each in self.extra_dirs if not each.is_relative_to(self.root))

    @property
    def project_dirs(self) -> list[Path]:
        """From the working folder up to the root."""
        return [folder for folder in (self.cwd, *self.cwd.parents) if folder.is_relative_to(self.root)]

    def project_of(self, folder: Path) -> Path:
        """The root for a folder inside it. Any other stands for itself."""
        return self.root if folder.is_relative_to(self.root) else folder

    @property
    def claude_state(self) -> Path:
        """`~/.claude.json`, which goes inside Claude Code's folder when that has been moved."""
        moved = self.claude != (self.home / ".claude").resolve()
        return (self.claude if moved else self.home) / ".claude.json"

    def from_cwd(self, path: str) -> Path:
        """A path as a model wrote it. The gate and the tools must read it the same way."""
        return self.reached(
            self.home / path[2:] if path == "~" or path.startswith("~/") else self.users.cwd / path
        )

    def reached(self, path: Path) -> Path:
        """For an isolated agent, a path in the user's project means the same in its copy."""
        if self.sent_from:
            path = self._on_this_machine(path, self.sent_from)
        if not self.checkout or (plain := Path(os.path.normpath(path))).is_relative_to(self.root):
            return path
        project = self.checkout.root
        is_memory = str(plain).startswith(f"{project}/.claude/agent-memory")
        return (
            self.root / plain.relative_to(project)
            if plain.is_relative_to(project) and not is_memory
            else path
        )

    def _on_this_machine(self, path: Path, sent_from: Path) -> Path:
        plain = Path(os.path.normpath(path))
        is_sent = plain.is_relative_to(sent_from) and not any(map(plain.is_relative_to, self.hidden))
        return self.users.root / plain.relative_to(sent_from) if is_sent else path

    def real(self, path: Path) -> Path:
        """Blocks. A link that leads into the user's project leads into the copy, as it does for commands."""
        return (
            real_path(self.reached(real_path(path))) if self.checkout or self.sent_from else real_path(path)
        )

    def in_checkout(self, path: str | Path) -> str:
        """What a path in the copy is called in the user's project."""
        if self.checkout and f"{path}/".startswith(f"{self.root}/"):
            return f"{self.checkout.root}{str(path).removeprefix(str(self.root))}"
        return str(path)

    def names_of(self, path: str | Path) -> tuple[str, ...]:
        """All that the user's rules may call it."""
        name = self.in_checkout(path)
        if self.sent_from and f"{name}/".startswith(f"{self.users.root}/"):
            return name, f"{self.sent_from}{name.removeprefix(str(self.users.root))}"
        return (name,)

    @property
    def working_folder(self) -> Path:
        """As commands see it."""
        return self.users.cwd if self.is_mounted else self.cwd

    def show(self, path: str | Path) -> str:
        """A path as models and receipts see it: relative where it lies below the working folder."""
        name = self.in_checkout(path).removeprefix(f"{self.users.cwd}/")
        if self.hidden and name.startswith(f"{self.users.root}/"):  # A worker's path means nothing elsewhere.
            name = os.path.relpath(name, self.users.cwd)
        return well_formed(name)
