"""Every agent that a folder can see, and which of them each name means."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from depute.core.errors import UsageError, did_you_mean
from depute.core.places import Places
from depute.core.rules import fold
from depute.definitions.definition import Definition, Problem, Scope
from depute.definitions.loading import load_file, load_flag

_CATALOG = Path(__file__).parent.parent / "catalog" / "agents"


class Roster:
    def __init__(self, levels: list[list[Definition]]) -> None:
        """`levels` run from the highest precedence to the lowest."""
        self.definitions: list[Definition] = []
        self._by_name: dict[str, Definition] = {}
        for level in levels:
            for definition in sorted(level, key=lambda each: each.agent is None):
                self._admit(definition)

    def _admit(self, definition: Definition) -> None:
        # A rejected file keeps its name: the agent beneath it may have wider access than its author wanted.
        holder = self._by_name.get(definition.name)
        if holder is None or _is_plain_markdown(holder):
            self._by_name[definition.name] = definition
        elif definition.agent:
            definition = replace(definition, shadowed_by=holder.source)
        self.definitions.append(definition)

    def find(self, name: str) -> Definition:
        """The usable definition of `name`, forgiving letter case and separators. Raises `UsageError`."""
        found = self._by_name.get(unicodedata.normalize("NFC", name)) or self._find_loosely(name)
        if found.agent is None:
            errors = [found.describe(problem) for problem in found.problems if problem.severity == "error"]
            raise UsageError("\n".join([f"Agent {found.name!r} cannot be used.", *errors]))
        return found

    def _find_loosely(self, name: str) -> Definition:
        folded = fold(unicodedata.normalize("NFC", name))
        matches = [each for known, each in self._by_name.items() if fold(known) == folded]
        matches = [each for each in matches if not _is_plain_markdown(each)] or matches
        if len(matches) > 1:
            raise UsageError(f"{name!r} could mean {' or '.join(repr(each.name) for each in matches)}.")
        if matches:
            return matches[0]
        in_files = [each for each in self.definitions if each.path and fold(each.path.stem) == folded]
        if in_files and in_files[0].agent is None:
            return in_files[0]
        hint = f" {in_files[0].path} is named {in_files[0].name!r}." if in_files else ""
        hint = hint or did_you_mean(name, self._by_name)
        raise UsageError(f"There is no agent {name!r}.{hint} `depute agents list` shows them all.")

    def hidden_by(self, definition: Definition) -> list[Definition]:
        return [each for each in self.definitions if each.shadowed_by and each.name == definition.name]


def discover(places: Places, flag: str | None = None) -> Roster:
    user_folder = places.claude / "agents"
    project_folders = [each / ".claude" / "agents" for each in (*places.project_dirs, *places.extra_dirs)]
    # Working in the home folder must not turn the user's own agents into an untrusted project's.
    project_folders = [
        each for each in dict.fromkeys(project_folders) if each.parent.resolve() != places.claude
    ]
    return Roster(
        [
            _load_tree(places.managed / ".claude" / "agents", "managed"),
            load_flag(flag, places.cwd) if flag else [],
            *(_load_tree(folder, "project") for folder in project_folders),
            _load_tree(user_folder, "user"),
            _load_tree(_CATALOG, "built-in"),
        ]
    )


def _load_tree(folder: Path, scope: Scope) -> list[Definition]:
    loaded = []
    for found in _markdown_files(folder, set()):
        if isinstance(found, Path):
            definition = load_file(found, scope)
            if not (found.stem.lower() == "readme" and _is_plain_markdown(definition)):
                loaded.append(definition)
        else:
            path = Path(found.filename)
            problem = Problem("unreadable", "error", 1, f"The folder cannot be read: {found.strerror}.")
            loaded.append(Definition(name=path.name, agent=None, scope=scope, path=path, problems=(problem,)))
    return loaded


def _markdown_files(folder: Path, visited: set[Path]) -> Iterator[Path | OSError]:
    """Shallow files first, then by name, so that a clash of names always ends the same way."""
    try:
        if (real := Path(os.path.realpath(folder))) in visited:
            return
        visited.add(real)
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        yield error
        return
    folders = [entry for entry in entries if os.path.isdir(entry)]
    for entry in entries:
        # macOS leaves a `._name.md` beside each file that it copies to a foreign disk.
        is_markdown = entry.name.lower().endswith((".md", ".markdown")) and not entry.name.startswith("._")
        if is_markdown and entry not in folders:
            yield Path(entry.path)
    for entry in folders:
        yield from _markdown_files(Path(entry.path), visited)


def _is_plain_markdown(definition: Definition) -> bool:
    return any(problem.rule == "no-frontmatter" for problem in definition.problems)
