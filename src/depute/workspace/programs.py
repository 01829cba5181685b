"""Finding the programs that depute itself runs, outside the sandbox."""

import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from depute.core.links import real_path

ORIGINAL = "copy-of"
"""The name of a link above an agent's copy, which leads to the user's project."""


def with_originals(*folders: Path) -> Iterator[Path]:
    """Each folder, and the project that it was copied from. `PATH` names that one, not the copy."""
    for folder in folders:
        yield folder
        yield from (real_path(link) for each in folder.parents if os.path.islink(link := each / ORIGINAL))


def find_program(name: str, environ: Mapping[str, str], *projects: Path) -> str | None:
    """Passes over one that a project supplies, say in an active virtual environment."""
    for folder in filter(os.path.isabs, environ.get("PATH", os.defpath).split(os.pathsep)):
        if not (program := shutil.which(name, path=folder)):
            continue
        steps = (real_path(step) for step in (Path(program), *Path(program).parents))
        supplied = any(step.is_relative_to(project) for step in steps for project in projects)
        if not supplied or folder in os.defpath.split(os.pathsep):
            return program
    return None
