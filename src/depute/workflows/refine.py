"""Sending an agent back to its work until a command and a judge are content."""

from functools import partial
from typing import Any, Literal

import msgspec
from msgspec import Struct

from depute import Report, Runtime
from depute.core.check import NO_SUCH_COMMAND
from depute.core.receipt import Cause

_TRY_AGAIN = "Fix the cause without weakening the check, and then give your whole report again."
_JUDGE = """\
Judge whether this work does all that its task asks. The report is only its author's claim, so check it.
If it falls short, say exactly what must change.

<task>
{task}
</task>

<report>
{report}
</report>

{changes}"""


class Standard(Struct, frozen=True, kw_only=True):
    """What work must pass. With neither a command nor a judge, the agent need only complete."""

    until: str | None = None
    """A shell command that must exit with 0."""
    judge: str | None = None
    """The agent that must approve. It is asked once the command passes."""
    rounds: int = 3
    """How many tries the agent has, the first included."""


class Verdict(Struct, frozen=True):
    reasons: str
    passed: bool


class Failure(Struct, frozen=True):
    cause: Literal["until", "judge", "no_command"] | Cause
    """Any other than the first three is why the agent, or its judge, did not complete."""
    summary: str
    detail: str = ""
    """The command's output, or the judge's reasons."""
    halts: bool = False
    """The run's budget is spent, or the user stopped the agent. Resuming goes on from there."""

    def __str__(self) -> str:
        return f"{self.summary}\n{self.detail}".strip()


class Refined(Struct, frozen=True):
    report: Report
    """The agent's last."""
    rounds: int
    failure: Failure | None
    """What was wrong in the last round. None if the work passed."""


async def see_through(
    runtime: Runtime, agent: str, task: str, standard: Standard, *, key: str, **terms: Any
) -> Refined:
    """Runs the agent, and refines its work. `terms` are those of `runtime.start`."""
    return await refine(runtime, await runtime.run(agent, task, key=key, **terms), task, standard, key=key)


async def refine(runtime: Runtime, report: Report, task: str, standard: Standard, *, key: str) -> Refined:
    """Takes the report of an agent that was started with a key, and the task that the judge holds it to."""
    number = 1
    while True:
        failure = await _examine(runtime, report, task, standard, f"{key}, round {number}")
        # The agent can do nothing about any other cause.
        if not failure or failure.cause not in ("until", "judge") or number >= standard.rounds:
            return Refined(report, number, failure)
        number += 1
        report = await runtime.send(report.id, f"{failure}\n\n{_TRY_AGAIN}", key=f"{key}, round {number}")


def failure_of(report: Report, who: str = "") -> Failure | None:
    """Why an agent did not complete. `who` begins the summary."""
    if not report.cause:
        return None
    return Failure(
        report.cause, f"{who}{report.error}", halts=report.awaits_budget or report.cause == "stopped"
    )


def words_of(report: Report) -> str:
    """The report, or under a schema its value."""
    return report.text if report.output is None else msgspec.json.encode(report.output).decode()


def as_printed(report: Report) -> str:
    return report.text if report.output is None else msgspec.json.format(words_of(report), indent=2)


async def _examine(
    runtime: Runtime, report: Report, task: str, standard: Standard, key: str
) -> Failure | None:
    failure = failure_of(report)
    if not failure and standard.until:
        failure = await _check(runtime, report, standard.until, key)
    if not failure and standard.judge:
        failure = await _judge(runtime, report, task, standard.judge, key)
    return failure


async def _check(runtime: Runtime, report: Report, command: str, key: str) -> Failure | None:
    check = await runtime.check(command, after=report, key=f"{key}: check")
    if check.passed:
        return None
    if check.exit == NO_SUCH_COMMAND:
        return Failure("no_command", f"`{command}` cannot run: a program was not found.", check.output)
    ending = "ran out of time" if check.exit is None else f"exited with {check.exit}"
    return Failure("until", f"`{command}` {ending}.", check.output)


async def _judge(runtime: Runtime, report: Report, task: str, judge: str, key: str) -> Failure | None:
    changes = "It changed no file."
    if report.changed_files:
        patch = await runtime.step(f"{key}: changes", partial(runtime.diff, report.id), str)
        where = "are not in the files that you can read" if report.apply_command else "are in the files"
        changes = f"Its changes {where}:\n<changes>\n{patch}\n</changes>"
    brief = _JUDGE.format(task=task, report=words_of(report), changes=changes)
    ruling = await runtime.run(judge, brief, key=f"{key}: judge", read_only=True, output=Verdict)
    if failure := failure_of(ruling, f"{judge} gave no verdict: "):
        return failure
    verdict: Verdict = ruling.output
    return None if verdict.passed else Failure("judge", f"{judge} did not pass the work.", verdict.reasons)
