"""Where things are on this machine."""

import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct


class Places(Struct, frozen=True, kw_only=True):
    cwd: Path
    root: Path
    """The repository's root, or `cwd` outside a repository."""
    extra_dirs: tuple[Path, ...]
    home: Path
    claude: Path
    """Claude Code's user folder."""
    managed: Path
    """The folder where an organisation puts what users cannot override."""
    config: Path
    state: Path
    cache: Path

    @property
    def project_dirs(self) -> list[Path]:
        """From the working folder up to the root."""
        return [folder for folder in (self.cwd, *self.cwd.parents) if folder.is_relative_to(self.root)]


def locate(cwd: Path, root: Path, extra_dirs: tuple[Path, ...], environ: Mapping[str, str]) -> Places:
    import platformdirs

    home = Path.home().resolve()
    on_mac = sys.platform == "darwin"
    return Places(
        cwd=cwd,
        root=root,
        extra_dirs=extra_dirs,
        home=home,
        claude=Path(environ.get("CLAUDE_CONFIG_DIR") or home / ".claude").expanduser().resolve(),
        managed=Path("/Library/Application Support/ClaudeCode" if on_mac else "/etc/claude-code"),
        config=platformdirs.user_config_path("depute").resolve(),
        state=platformdirs.user_state_path("depute").resolve(),
        cache=platformdirs.user_cache_path("depute").resolve(),
    )
