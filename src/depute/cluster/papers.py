"""What a submitter and the workers tell each other through the store."""

import re
from typing import Any

from msgspec import Struct

from depute.cluster.shipping.remotes import Remote, remote_in
from depute.core.agent import Mode
from depute.core.model import Effort, Usage
from depute.core.receipt import Cause, Report
from depute.definitions.definition import Problem
from depute.journal.runs import COMMAND_JOB
from depute.workflows.each import Result
from depute.workflows.refine import Standard

VERSION = 1
"""Of all that a store holds beside what any run has."""

REDUCER = -1
"""The index of the part that combines the items' reports."""


class SentAgent(Struct, frozen=True, kw_only=True):
    fields: dict[str, Any]
    is_trusted: bool
    """By the submitter."""
    path: str | None = None
    problems: tuple[Problem, ...] = ()
    is_manual: bool = False

    @property
    def name(self) -> str:
        return str(self.fields["name"])


class SentRule(Struct, frozen=True, array_like=True):
    tool: str
    specifier: str | None
    source: str
    anchor: str


class Preferences(Struct, frozen=True, kw_only=True):
    """Of the submitter's settings for Claude Code, whose own files stay behind."""

    model: str | None = None
    effort: Effort | None = None
    available_models: list[str] | None = None
    excluded_instructions: tuple[str, ...] = ()
    server_lists: tuple[dict[str, list[Any]], ...] = ()
    """Each is as in a settings file, and a server must pass them all."""


class Charter(Struct, frozen=True, kw_only=True):
    """What the submitter's flags and settings ask for. Each sitting of a run has its own."""

    root: str
    home: str
    """These two are the submitter's, from which the paths in rules start."""
    subfolder: str
    origin: str
    """The root of the results that are made on the snapshot."""
    is_trusted: bool
    agents: tuple[SentAgent, ...]
    allow: tuple[SentRule, ...]
    ask: tuple[SentRule, ...]
    deny: tuple[SentRule, ...]
    pool: tuple[SentRule, ...] | None
    mode: Mode | None
    """From settings. A flag is among the options."""
    writable: tuple[str, ...]
    limits: dict[str, int | float | None]
    subagent_turns: int
    model: str | None
    """From settings or the environment."""
    options: dict[str, Any]
    preferences: Preferences = Preferences()

    @property
    def window(self) -> int:
        return int(self.limits["concurrency"] or 1)

    @property
    def heartbeat_seconds(self) -> float:
        return self.limits["heartbeat_seconds"] or 1


class Job(Struct, frozen=True, kw_only=True):
    """One agent's task, or a sweep. It is one workflow of Temporal's."""

    id: str = COMMAND_JOB
    agent: str
    own_agent: SentAgent | None = None
    """One that a program made."""
    task: str
    remote: Remote | None = None
    """What a program's agent works on, if not the snapshot."""
    key: str = "task"
    shared: str = ""
    items: list[str] | None = None
    standard: Standard = Standard()
    reducer: str | None = None
    goal: str | None = None
    schema: Any = None
    model: str | None = None
    effort: Effort | None = None
    read_only: bool = False
    owns: tuple[str, ...] | None = None
    output_format: str = "text"

    @property
    def size(self) -> int:
        return 1 if self.items is None else len(self.items)

    def item(self, index: int) -> str:
        return "" if self.items is None or index == REDUCER else self.items[index]

    def remote_for(self, index: int) -> Remote | None:
        return self.remote or remote_in(self.item(index))


class Answer(Struct, frozen=True, kw_only=True):
    """The outcome of one part."""

    result: Result
    is_settled: bool
    """No later sitting would take it further."""
    agents: tuple[str, ...] = ()


class Ending(Struct, frozen=True):
    halted_by: str | None = None
    """The cause for which items were left unstarted."""
    was_stopped: bool = False


class Trouble(Struct, frozen=True):
    """Why a worker left a part for another try."""

    text: str


def names_folder(text: str, folder: str) -> bool:
    return folder in text and bool(re.search(rf"(?<![\w.]){re.escape(folder)}(?![\w-]|\.\w)", text))


def report_without_agent(agent_id: str, agent: str, cause: Cause, why: str) -> Report:
    """For a part that ended before its agent could give a receipt."""
    return Report(
        id=agent_id,
        parent=None,
        agent=agent,
        model="",
        status="cancelled" if cause == "stopped" else "failed",
        cause=cause,
        error=why,
        text="",
        output=None,
        turns=0,
        usage=Usage(),
        cost_usd=0,
        duration_ms=0,
        tokens_read=0,
        tokens_returned=0,
        citations=(),
        commands=(),
        changed_files=(),
        discarded_files=(),
        denials=(),
        journal="",
    )
