"""Putting a new agent, and its first case, where they will be found. No file is ever replaced."""

import os
import re
import unicodedata
from pathlib import Path
from typing import Literal

from msgspec import Struct

from depute.authoring.first_case import first_case
from depute.authoring.rewriting import read_back
from depute.authoring.tool_choice import tools_of
from depute.core.errors import UsageError
from depute.core.links import real_path
from depute.core.text import well_formed
from depute.definitions.definition import Definition
from depute.runtime.setup import Setup

OwnScope = Literal["project", "user"]

_NAME = re.compile(r"[^\W_][\w.-]*")
_MOST_NAME_BYTES = 64


class Destination(Struct, frozen=True):
    name: str
    scope: OwnScope
    home: Path
    """The folder that holds `agents` and `evals`."""

    @property
    def path(self) -> Path:
        return self.home / "agents" / f"{self.name}.md"

    @property
    def cases(self) -> Path:
        return self.home / "evals" / f"{self.name}.yaml"


def checked_name(name: str) -> str:
    """Raises `UsageError`."""
    name = unicodedata.normalize("NFC", name.strip())
    if not _NAME.fullmatch(name) or len(name.encode()) > _MOST_NAME_BYTES or name.lower().endswith(".md"):
        raise UsageError(
            f"{name[:100]!r} cannot name an agent and its file. "
            f"Use up to {_MOST_NAME_BYTES} letters, digits and hyphens, as in sql-reviewer."
        )
    return name


def checked_description(text: str) -> str:
    if not text.strip():
        raise UsageError("The description is empty. Say when to use the agent.")
    return well_formed(text.strip())


def destination_for(name: str, scope: OwnScope, setup: Setup) -> Destination:
    """Raises `UsageError` if the name cannot be used there."""
    places = setup.places
    # In the home folder, the project's agents are the user's.
    is_at_home = places.root == places.home and real_path(places.root / ".claude") == places.claude
    is_users = scope == "user" or is_at_home
    home = places.claude if is_users else places.root / ".claude"
    destination = Destination(checked_name(name), "user" if is_users else "project", home)
    folder = destination.path.parent
    for each in (folder, destination.cases.parent):
        if not (is_users or setup.trusted or real_path(each).is_relative_to(places.root)):
            raise UsageError(
                f"A link leads {each} out of this project, which is not trusted. See `depute trust`."
            )
    namesakes = (each.path for each in setup.library.scan().definitions if each.name == destination.name)
    rivals = [path for path in namesakes if path and path.is_relative_to(folder)]
    if rivals or os.path.lexists(destination.path):
        raise _taken(rivals[0] if rivals else destination.path, destination.name)
    return destination


def create(destination: Destination, data: bytes) -> Definition:
    """Raises `UsageError`, or `OSError`, and then leaves no file."""
    definition = read_back(data, destination.path.name)
    if definition.agent is None:
        errors = " ".join(each.message for each in definition.problems if each.severity == "error")
        raise UsageError(f"Nothing was written, since the file would be rejected. {errors}")
    if not _write_new(destination.path, data):
        raise _taken(destination.path, destination.name)
    return definition


def add_first_case(destination: Destination, definition: Definition) -> bool:
    """False if there is such a file already."""
    return _write_new(destination.cases, first_case(destination.name, tools_of(definition)).encode())


def _taken(path: Path, name: str) -> UsageError:
    return UsageError(f"{path} is there already. Choose another name, or run `depute agents edit {name}`.")


def _write_new(path: Path, data: bytes) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        file = path.open("xb")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(data)
    except OSError as error:
        path.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from None
    return True
