"""One folder of agent files, of which only those that changed are read again."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from depute.core.settings import DEFAULT_LIMITS, Limits
from depute.definitions.definition import Definition, Scope
from depute.definitions.files import Stamp, as_name, stamp_of, why_unread
from depute.definitions.folders import markdown_files
from depute.definitions.loading import load_file


class _Parsed(Struct, frozen=True):
    stamp: Stamp | None
    """None when the file must be read again."""
    definition: Definition | None
    """None for a README."""


class Tree(Struct):
    folder: Path
    scope: Scope
    within: Path | None = None
    """The folder that no link may leave."""
    adapt: Callable[[Definition], Definition] = lambda definition: definition
    limits: Limits = DEFAULT_LIMITS
    _parsed: dict[str, _Parsed] = {}

    def load(self) -> list[Definition]:
        parsed: dict[str, _Parsed] = {}
        for found in markdown_files(str(self.folder), within=self.within):
            if isinstance(found, OSError):
                parsed[found.filename] = _Parsed(None, self.adapt(self._unread(found)))
                continue
            stamp, known = stamp_of(found), self._parsed.get(found)
            is_fresh = known and stamp and known.stamp == stamp
            parsed[found] = known if known and is_fresh else self._parse(Path(found), stamp)
        self._parsed = parsed
        return [each.definition for each in parsed.values() if each.definition]

    def _parse(self, path: Path, stamp: Stamp | None) -> _Parsed:
        definition = load_file(path, self.scope, "claude", self.limits)
        if definition.is_readme:
            return _Parsed(stamp, None)
        # A failure to read, as when descriptors run out, can pass without the file changing.
        may_pass = any(problem.rule == "unreadable" for problem in definition.problems)
        return _Parsed(None if may_pass else stamp, self.adapt(definition))

    def _unread(self, error: OSError) -> Definition:
        path, problems = Path(error.filename), (why_unread(error, self.scope),)
        return Definition(name=as_name(path.stem), agent=None, scope=self.scope, path=path, problems=problems)
