"""A project's stored conversations. Everything here blocks."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from depute.core.errors import StorageError
from depute.core.places import Places
from depute.journal.runs import Run, Runs

NO_CONVERSATION = (
    "This project has no conversation to continue. Begin one with `depute`, or with `depute -p`."
)


class Outline(Struct, frozen=True, kw_only=True):
    id: str
    last_written: float
    first_prompt: str
    agents: int
    state: Literal["live", "damaged", "interrupted", ""]


def conversations(places: Places) -> Iterator[Run]:
    """From the one last written to."""
    for run in Runs(places.state).latest(places.root):
        with suppress(StorageError, OSError):
            if (manifest := run.manifest()) and manifest.has_main_agent:
                yield run


def outlines(places: Places) -> Iterator[Outline]:
    for run in conversations(places):
        with suppress(StorageError, OSError):  # One that cannot be read must not hide the rest.
            yield _outline(run)


def _outline(run: Run) -> Outline:
    damage: list[str] = []
    summaries = run.summaries(damage.append)
    is_interrupted = run.was_interrupted(summaries)
    return Outline(
        id=run.id,
        last_written=run.last_written,
        first_prompt=next((each.task for each in summaries if each.task), ""),
        agents=len(summaries),
        state="live" if run.is_live else "damaged" if damage else "interrupted" if is_interrupted else "",
    )
