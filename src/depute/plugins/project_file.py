"""Setting `enabledPlugins` in a project's settings, and leaving the rest as it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from depute.core.errors import UsageError
from depute.core.json_text import JsonFile
from depute.core.links import real_path
from depute.core.places import Places
from depute.core.replacing import replace_file, rewrite_file
from depute.plugins.findings import PluginError


class ProjectFile:
    def __init__(self, places: Places, scope: str) -> None:
        """Raises `UsageError`."""
        written = places.root / ".claude" / ("settings.local.json" if scope == "local" else "settings.json")
        self._path = path = real_path(written)
        if path.parent == places.claude:
            raise UsageError(
                f"{written} is among Claude Code's own files, not a project's. Use --scope user."
            )
        if not path.is_relative_to(places.root):
            raise UsageError(f"{written} leads outside the project, so depute does not change it.")
        self._file = JsonFile.read_or_begin(path)
        self._data = path.read_bytes() if path.exists() else b""
        self._before = self._file.values.get("enabledPlugins") or {}
        if not isinstance(self._before, dict):
            raise self._file.error("enabledPlugins", "'enabledPlugins' must be an object.")
        self.switches: dict[str, Any] = dict(self._before)

    def save(self) -> None:
        if self.switches == self._before:
            return
        data = self._file.rewritten({"enabledPlugins": self.switches}).encode()
        with writing(self._path):
            if self._path.exists():
                rewrite_file(self._path, self._data, data)
            else:
                replace_file(self._path, data, 0o644)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PluginError(f"{path}: cannot be written: {error.strerror}.") from None
