"""The project with the agents under test as they were at a git ref."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec.structs import replace

from depute.core.errors import GitError, UsageError
from depute.core.links import real_path
from depute.definitions.definition import Definition
from depute.definitions.loading import load_file
from depute.definitions.plugin_agents import expanded
from depute.definitions.roster import Roster
from depute.runtime.setup import Setup
from depute.workspace.git_folders import find_root
from depute.workspace.git_program import GitProgram


def as_they_were(
    definitions: Iterable[Definition], ref: str, setup: Setup, warn: Callable[[str], None]
) -> tuple[Setup, set[str]]:
    """With the names of those that were there. Raises `UsageError`."""
    earlier = {}
    for name, now in {each.name: each for each in definitions}.items():
        if not (then := _definition_at(ref, now, setup)):
            warn(f"{now.source} is not in {ref}, so {name} has nothing to be compared with.")
            continue
        if then.agent == now.agent:
            warn(f"{name} is the same at {ref}, so any difference is chance.")
        earlier[name] = then
    if not earlier:
        raise UsageError(f"--against: none of these agents has a file at {ref}.")
    levels = [
        [each if each.shadowed_by else earlier.get(each.name, each)] for each in setup.roster.definitions
    ]
    return replace(setup, roster=Roster(levels)), set(earlier)


def _definition_at(ref: str, now: Definition, setup: Setup) -> Definition | None:
    if not now.path:
        raise UsageError(f"--against: {now.name} comes from --agents, and has no file.")
    if (data := _content_at(ref, real_path(now.path), setup)) is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, now.path.name)).write_bytes(data)
        then = load_file(file, now.scope, now.format, now.limits)
    if not (agent := then.agent):
        why = "; ".join(
            f"line {each.line}: {each.message}" for each in then.problems if each.severity == "error"
        )
        raise UsageError(f"--against: {now.path} could not be used at {ref}: {why}")
    for plugin in (each for each in setup.plugins if now.name.startswith(f"{each.name}:")):
        agent = expanded(agent, plugin)
    return replace(now, agent=replace(agent, name=now.name), problems=())


def _content_at(ref: str, path: Path, setup: Setup) -> bytes | None:
    if not find_root(path.parent):
        return None
    git = GitProgram(path.parent, setup.environ)
    try:
        found = git.run(
            "rev-parse", "--quiet", "--verify", "--end-of-options", f"{ref}^{{commit}}", accept=(0, 1)
        )
        if not (commit := found.stdout.decode().strip()):
            raise UsageError(f"--against: the repository that holds {path} has no commit {ref!r}.")
        shown = git.run("cat-file", "blob", f"{commit}:./{path.name}", accept=(0, 128))
    except GitError as error:
        raise UsageError(f"--against: {path}: {error}.") from None
    return None if shown.returncode else shown.stdout
