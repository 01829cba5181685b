"""The items of a schedule's sweep. All of it blocks, and raises `UsageError`."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from depute.cluster.founding import vet_items
from depute.cluster.papers import Job
from depute.core.errors import UsageError
from depute.core.links import real_path
from depute.workflows.matching import as_items, matching


def with_matches(job: Job, patterns: Sequence[str], cwd: Path) -> Job:
    return replace(job, items=as_items(matching(patterns, cwd), job.items or ())) if patterns else job


def check_are_relative(patterns: Sequence[str]) -> None:
    if absolute := next((each for each in patterns if each.removeprefix("!").startswith(("/", "~"))), None):
        raise _leads_out(absolute)


def on_a_clone(job: Job, patterns: Sequence[str], cwd: Path, root: Path) -> Job:
    """Globs that a worker expands must name nothing of its own, which the store would then show."""
    for pattern in (each for each in patterns if not each.startswith("!")):
        if not all(_lies_in(cwd / name, root) for name in matching([pattern], cwd)):
            raise _leads_out(pattern)
    vet_items(found := with_matches(job, patterns, cwd))
    return found


def _lies_in(path: Path, root: Path) -> bool:
    """A link is itself the repository's, wherever it leads."""
    return real_path(path.parent if path.is_symlink() else path).is_relative_to(root)


def _leads_out(pattern: str) -> UsageError:
    return UsageError(
        f"--each {pattern!r} must be relative and stay in the repository, "
        "since each firing expands it in a new clone."
    )
