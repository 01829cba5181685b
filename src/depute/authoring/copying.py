"""A new agent's file, made from another agent."""

from msgspec.structs import replace

from depute.authoring.creating import Destination
from depute.authoring.rewriting import read_back, with_fields
from depute.authoring.spelling import Fields, file_for
from depute.core.errors import UsageError
from depute.definitions.definition import Definition
from depute.runtime.setup import Setup


def name_for_copy(source: Definition) -> str:
    """Without the prefix that a plugin's agent has."""
    return source.name.rpartition(":")[2]


def copy_of(source: Definition, changes: Fields, destination: Destination, setup: Setup) -> bytes:
    """It means what the source means, but for `changes` and its name. Raises `UsageError`."""
    if source.agent is None:
        raise UsageError(f"{source.source} is rejected, so it cannot be copied. `depute lint` says why.")
    if destination.scope == "user" and not setup.trusts(source.scope):
        raise UsageError(
            "This folder is not trusted, but your own agents are, with any hooks and servers in them. "
            f"Read {source.source}, then add --trust to copy it."
        )
    fields = {"name": destination.name, **changes}
    wanted = replace(source.agent, **fields)
    changed = {key: value for key, value in fields.items() if getattr(source.agent, key) != value}
    # The file itself keeps its comments and layout. But outside its plugin, ignored hooks would come alive.
    own = (
        [with_fields(source.path.read_bytes(), changed)] if source.path and source.format == "claude" else []
    )
    is_manual = source.is_manual and source.scope != "built-in"  # There a variable says so, not the file.
    for data in (*own, file_for(wanted).encode()):
        copy = read_back(data, destination.path.name)
        if (copy.agent, copy.is_manual) == (wanted, is_manual):
            return data
    raise UsageError(f"Claude Code's format cannot say all that {source.source} says, so it was not copied.")
