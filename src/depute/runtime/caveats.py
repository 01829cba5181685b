"""What the user must hear before an agent runs."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from depute.core.places import Places
from depute.definitions.definition import Definition
from depute.permissions.policy import Policy
from depute.runtime.setup import Setup
from depute.workspace.git import Git
from depute.workspace.git_folders import git_dirs
from depute.workspace.sandbox import Sandbox
from depute.workspace.sandbox.index import STILL_MARKED, Marks


def of_definition(definition: Definition, setup: Setup) -> Iterator[str]:
    yield from (definition.describe(each) for each in definition.problems if each.severity == "warning")
    yield from (f"{definition.source} hides {each.source}." for each in setup.roster.hidden_by(definition))


def of_undo(obstacles: Mapping[Path, str], places: Places) -> Iterator[str]:
    for tree in filter(obstacles.__contains__, places.trees):
        yield f"What commands change in {tree} cannot be undone, because {obstacles[tree]}."


def of_sandbox(sandbox: Sandbox, policy: Policy) -> Iterator[str]:
    """Blocks, to ask git, and to clear the marks that an earlier run left in its index."""
    terms = policy.terms
    if not terms.sandboxed:
        yield " ".join(("No sandbox is in force, so every command needs approval.", *sandbox.advice))
    elif terms.mode == "auto" and not (terms.read_only or terms.guards_paths):
        yield " ".join(("Commands that may write need approval.", *sandbox.advice))
    if cause := policy.hazard_to_writes():
        yield f"Commands that may write need approval, whatever the rules, because {cause}."
    for folder in git_dirs(terms.places.root)[:1]:
        marks = Marks(Git(terms.places.root, os.environ), folder, terms.places.state)
        marks.clear(patience=1)
        yield from (f"{name}: {STILL_MARKED}." for name in marks.stuck)
    if name := policy.exposed_in_git():
        yield f"{name} is denied, but git tracks it, and this sandbox cannot keep a script from it."
