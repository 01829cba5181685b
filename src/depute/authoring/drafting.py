"""Having a model draft an agent. It gives only words and three answers; the file is put together here."""

import re
from typing import Annotated

from msgspec import Meta, Struct

from depute.authoring.templates import Outline
from depute.core.agent import Agent
from depute.core.errors import DeputeError, UsageError
from depute.core.receipt import Report
from depute.core.rules import READING_TOOLS
from depute.core.text import numbered
from depute.definitions.roster import Roster
from depute.runtime.api import Runtime
from depute.runtime.options import Options

_Sentence = Annotated[str, Meta(min_length=10, max_length=300)]
_CHANGING = re.compile(
    r"\b(?:re)?(?:add|appl|bump|chang|clean|conver|correct|creat|delet|document|edit|fix|format|generat"
    r"|implement|migrat|modif|refactor|remov|renam|repair|replac|sync|translat|updat|upgrad|writ)",
    re.IGNORECASE,
)

DRAFTER = Agent(
    name="agent-drafter",
    tools=(),
    max_turns=4,
    prompt="""\
Draft the instructions for an assistant that does one job in a software project. Do not do the job yourself.

- name: two or three lower-case words, joined by hyphens.
- description: when to use the assistant, in one sentence of under 25 words that begins "Use to".
- job: its job, as an order, in one sentence.
- steps: three to five short orders.
- report: what its final report lists, in one sentence.
- changes_files: true only if the job is to write, fix or update files. To find, check or review is false.
- runs_commands: true only if the job needs git, tests or other programs.
- uses_the_web: true only if the job needs the internet.""",
)


class DraftError(DeputeError):
    """The model gave no draft."""


class _Draft(Struct):
    name: Annotated[str, Meta(min_length=3, max_length=40)]
    description: Annotated[str, Meta(min_length=20, max_length=199)]
    job: _Sentence
    steps: Annotated[list[_Sentence], Meta(min_length=2, max_length=6)]
    report: _Sentence
    changes_files: bool
    runs_commands: bool
    uses_the_web: bool


async def draft(wish: str, options: Options, roster: Roster) -> tuple[Outline, Report]:
    """An outline under a free name, and the drafter's receipt. Raises `UsageError` or `DraftError`."""
    if not wish.strip():
        raise UsageError("There is nothing to draft from. Say in a sentence what the agent should do.")
    async with Runtime(**for_drafting(options)) as runtime:
        return await draft_in(runtime, wish, roster)


def for_drafting(options: Options) -> Options:
    """The drafter has no use for the project's instructions, hooks or servers."""
    return options | {"bare": True}


async def draft_in(runtime: Runtime, wish: str, roster: Roster) -> tuple[Outline, Report]:
    report = await runtime.run(DRAFTER, f"Draft an assistant for this job: {wish}", output=_Draft)
    drafted = report.output
    if report.status != "completed" or not isinstance(drafted, _Draft):
        raise DraftError(
            f"{report.model} gave no draft, so nothing was written. {report.error} "
            "Try again, or give --description to start from a template."
        )
    outline = Outline(
        name=_free_name(drafted.name, roster),
        description=" ".join(drafted.description.split() or wish.split()),
        tools=_tools(drafted, wish),
        job=drafted.job,
        steps=tuple(drafted.steps),
        report=drafted.report,
    )
    return outline, report


def _tools(drafted: _Draft, wish: str) -> tuple[str, ...]:
    """A small model says that a checker changes files, so the user's own words must say so too."""
    return (
        *READING_TOOLS,
        *(["Bash"] if drafted.runs_commands else []),
        *(["Edit", "Write"] if drafted.changes_files and _CHANGING.search(wish) else []),
        *(["WebFetch", "WebSearch"] if drafted.uses_the_web else []),
    )


def _free_name(proposed: str, roster: Roster) -> str:
    """A name that the user did not choose must not hide another agent."""
    words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "-", proposed).lower())
    stem = "-".join(words)[:40].strip("-") or "new-agent"
    taken = {each.name.lower() for each in roster.definitions}
    taken |= {each.path.stem.lower() for each in roster.definitions if each.path}
    return next(name for name in numbered(stem) if name not in taken)
