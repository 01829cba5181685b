"""What the command of a workflow keeps with its run."""

from typing import Any

import msgspec

from depute.journal.runs import Run
from depute.journal.steps import load_step

COMMAND_KEY = "depute: the command"
RESULT_KEY = "depute: the result"


class Result(msgspec.Struct, frozen=True):
    """How a workflow's command ended."""

    text: str
    data: Any
    error: str | None


def result_of(run: Run) -> Result | None:
    step = load_step(run, RESULT_KEY)
    return msgspec.convert(step.value, Result | None) if step else None
