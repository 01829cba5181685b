"""The last lines on stderr: what went wrong, what changed, and what it cost."""

from collections.abc import Iterator
from typing import Any

from depute.cli.handover import on_changes
from depute.cli.result import total
from depute.core.receipt import Report
from depute.core.shell import by_cause, is_protected
from depute.core.text import counted, dollars, one_line
from depute.tools.bash import HOW_TO_ALLOW_WRITES

_MOST_PROTECTED = 20
_LIMIT_FLAGS = {"max_budget": "--max-budget-usd", "max_tokens": "--max-tokens"}
_SUBJECTS = ("command", "file_path", "notebook_path", "path", "subagent_type", "url", "skill")


def of_run(heads: list[Report], others: list[Report], run_id: str | None) -> Iterator[str]:
    """`run_id` is None for a run that leaves no record."""
    yield from _denials(heads, are_named=False)
    yield from _denials(others, are_named=True)
    yield from _failures(others)
    if run_id and any(each.cause == "stopped" and not each.parent for each in heads):
        yield f"To finish it: depute resume {run_id}"
    for report in heads:
        tree = [report, *others] if len(heads) == 1 else [report]
        yield from on_changes(report, tree, has_record=run_id is not None)
        yield from _discards(tree)
        if unverified := [one_line(ref, 100) for ref in report.unverified]:
            yield f"unverified, as the agent never saw these lines: {', '.join(unverified)}"
        yield figures(report, tree)
        if report.error:
            yield f"depute: {report.error}"


def of_workflow(
    reports: list[Report], seconds: float, error: str | None, unfinished_run: str | None
) -> Iterator[str]:
    """Which of its own agents failed is for the workflow to say."""
    yield from _denials(reports, are_named=True)
    yield from _failures([each for each in reports if each.parent])
    if reports:
        status = "incomplete" if error else "completed"
        yield f"{status}: {counted(len(reports), 'agent')}, {_spent(reports, seconds)}"
    if error:
        yield f"depute: {error}"
    if unfinished_run:
        causes = {each.cause for each in reports if each.awaits_budget}
        more = "".join(f" {flag} MORE" for cause, flag in _LIMIT_FLAGS.items() if cause in causes)
        yield f"To finish it: depute resume {unfinished_run}{more}"


def figures(report: Report, tree: list[Report]) -> str:
    cause = f" ({report.cause})" if report.cause else ""
    work = [counted(report.turns, "turn"), *([counted(len(tree) - 1, "subagent")] if tree[1:] else [])]
    return f"{report.status}{cause}: {', '.join(work)}, {_spent(tree, report.duration_ms / 1000)}"


def _spent(reports: list[Report], seconds: float) -> str:
    bill = total(reports)
    return f"{bill.usage.total_tokens:,} tokens, {dollars(bill.cost_usd)}, {seconds:.1f} s"


def _denials(reports: list[Report], *, are_named: bool) -> Iterator[str]:
    for report in reports:
        who = f"{report.agent} {report.id}: " if are_named else ""
        for denial in report.denials:
            call = f"{denial.tool_name} {one_line(_subject_of(denial.tool_name, denial.tool_input), 80)}"
            yield f"denied: {who}{call.strip()}: {denial.reason}"


def _subject_of(tool: str, arguments: dict[str, Any]) -> str:
    """An MCP tool's arguments may have any names, so all of them are shown."""
    named = (str(arguments[key]) for key in _SUBJECTS if arguments.get(key) and not tool.startswith("mcp__"))
    return next(named, ", ".join(f"{name}={value}" for name, value in arguments.items()))


def _failures(reports: list[Report]) -> Iterator[str]:
    for report in reports:
        if report.status != "completed":
            yield f"{report.status} ({report.cause}): {report.agent} {report.id}: {report.error}"


def _discards(tree: list[Report]) -> Iterator[str]:
    dropped, protected = by_cause({name for each in tree for name in each.discarded_files})
    if dropped:
        yield f"discarded: {one_line(', '.join(dropped), 400)}. {HOW_TO_ALLOW_WRITES}"
    for each in protected[:_MOST_PROTECTED]:
        yield f"{'protected' if is_protected(each) else 'not kept'}: {one_line(each, 1000)}"
    if more := len(protected[_MOST_PROTECTED:]):
        yield f"and {more:,} more, which the receipt lists"
