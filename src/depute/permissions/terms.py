"""All that decides what one agent may do."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct

from depute.core.agent import Mode
from depute.core.places import Places
from depute.core.rules import PlacedRule, Rule, Rules


class Terms(Struct, frozen=True, kw_only=True):
    mode: Mode
    read_only: bool
    sandboxed: bool
    guards_paths: bool
    """The sandbox can keep a writer's commands from the protected paths inside the project."""
    rules: Rules
    only: tuple[tuple[PlacedRule, ...], ...]
    """Specifiers from the `tools` of the agent and of each ancestor. A call must lie within every set."""
    places: Places
    tmp: Path
    outputs: Path
    handover: Path
    readable: tuple[Path, ...] = ()
    """The folders of skills and plugins, which any agent may read."""
    memory: Path | None = None
    """Its memory folder, which it may read and write, read-only or not."""
    memory_tools: tuple[str, ...] = ()
    """The tools that it has for its memory alone."""
    own_servers: tuple[Rule, ...] = ()
    """The MCP tools and servers that it names itself, and that its being read-only does not bind."""
    owned: tuple[Path, ...] | None = None
    """All that it may change in the project."""
    tracked: Callable[[], Sequence[str]] = tuple
    """Lists the files that git tracks, from the root. It blocks."""
    committed: Callable[[Sequence[Path], Sequence[tuple[Path, str]]], bool] = lambda _paths, _patterns: True
    """Whether git may hold a version of one of these paths, or of a file that fits a pattern. It blocks."""

    @property
    def bypasses(self) -> bool:
        return self.mode == "bypassPermissions"

    def allowing(self, tool: str) -> PlacedRule | None:
        """The allow rule for every call of `tool`."""
        bare = (placed for placed in self.rules.allow if placed.rule.specifier is None)
        return next((placed for placed in bare if placed.rule.grants(tool)), None)
