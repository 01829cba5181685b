"""What receipts say: a line for a child's report, and the news at an agent's own end."""

from collections.abc import Iterator, Sequence

from depute.core.receipt import Bill, Cause, Report
from depute.core.shell import by_cause
from depute.core.text import counted, first_few, one_line
from depute.tools.bash import HOW_TO_ALLOW_WRITES
from depute.tui import look
from depute.tui.transcript.pieces import INDENT, Line, Piece, Span, passages
from depute.views.board import Activity
from depute.views.transcript import Call, End

DOT = " \u00b7 "

_FEW = 5
_ERROR_CHARS = 600
_CAUSES: dict[Cause, str] = {
    "max_turns": "out of turns",
    "max_budget": "out of budget",
    "max_tokens": "out of tokens",
    "timeout": "out of time",
    "parent_timeout": "its parent was out of time",
    "loop": "going in circles",
    "denied": "its changes were denied",
    "hook": "blocked by a hook",
    "cut_off": "the reply was cut off",
    "refusal": "the model refused",
    "no_report": "no report",
    "schema": "the report has the wrong shape",
    "context": "the context is full",
    "model_error": "the request to the model failed",
    "storage_error": "the record could not be stored",
    "isolation": "its copy of the project failed",
    "internal_error": "an error in depute",
    "halted": "stopped by a hook",
    "dismissed": "stopped by its parent",
    "parent_ended": "stopped with its parent",
    "not_resumed": "not resumed",
}


def name_of(agent: Activity) -> Span:
    return one_line(agent.name, 40), look.style_of(agent)


def sign_of(report: Report) -> Span:
    sign, style = look.SIGNS[report.status]
    return f"{sign} ", style


def summary(report: Report, agent: Activity) -> tuple[Span, ...]:
    """What follows a child's name."""
    doubts = len(report.unverified)
    return (
        (f" {_outcome(report)}", "dim" if report.status == "completed" else look.SIGNS[report.status][1]),
        (f"{DOT}{counted(doubts, 'unverified citation')}" if doubts else "", "yellow"),
        (DOT + _figures(report, _earlier(report, agent)), "dim"),
    )


def is_plain(end: End) -> bool:
    """Whether there is no new outcome to tell of."""
    return end.is_restated or end.report.status == "completed"


def ending(end: End, agent: Activity | None, calls: Sequence[Call], is_unfolded: bool) -> list[Piece]:
    """`calls` are those since the agent's last end."""
    report = end.report
    earlier = _earlier(report, agent) if agent else None
    figures = _figures(report, earlier)
    if is_plain(end):
        pieces: list[Piece] = [Line(((figures, "dim"),))]
    else:
        outcome = _outcome(report)
        spans = (outcome[0].upper() + outcome[1:], look.SIGNS[report.status][1]), (DOT + figures, "dim")
        pieces = [Line(spans, sign_of(report))]
    if report.error and report.cause != "stopped" and not end.is_restated:
        pieces += passages(report.error if is_unfolded else one_line(report.error, _ERROR_CHARS))
    for text, style in _news(report, earlier, calls, is_unfolded):
        pieces += passages(text, style, ("! ", style) if style == "yellow" else INDENT)
    return pieces


def _outcome(report: Report) -> str:
    if report.cause == "stopped":
        return "interrupted"
    return f"{report.status}: {_CAUSES.get(report.cause, report.cause)}" if report.cause else report.status


def _earlier(report: Report, agent: Activity) -> Report | None:
    """The receipt before this one, if this one counts all of that again."""
    for before, own in zip(agent.signings, agent.signings[1:], strict=False):
        if own.report.duration_ms == report.duration_ms and own.report == report:
            return before.report if before.round == own.round else None
    return None


def _figures(report: Report, earlier: Report | None) -> str:
    took, tokens, cost = report.duration_ms, report.usage.total_tokens, report.cost_usd
    if earlier:
        took, tokens = took - earlier.duration_ms, tokens - earlier.usage.total_tokens
        cost = None if cost is None else cost - (earlier.cost_usd or 0)
    price = [look.cost(Bill(cost_usd=cost))] if cost else []
    return DOT.join([look.duration(took / 1000), f"{look.tokens(tokens)} tokens", *price])


def _news(
    report: Report, earlier: Report | None, calls: Sequence[Call], is_unfolded: bool
) -> Iterator[tuple[str, str]]:
    def listed(names: Sequence[str]) -> str:
        most = len(names) if is_unfolded else _FEW
        return first_few([one_line(name, 200) for name in names], most)

    def fresh(field: str, again: set[str]) -> list[str]:
        known = set(getattr(earlier, field, ())) - again
        return [name for name in getattr(report, field) if name not in known]

    if changed := fresh("changed_files", {name for call in calls for name in call.effects.changed}):
        yield f"Changed{' in its own copy' if report.apply_command else ''}: {listed(changed)}", "dim"
    if lost := fresh("overwritten_files", set()):
        way_back = f". To get it back: {report.undo_command}" if report.undo_command else ""
        yield f"Overwrote uncommitted work in: {listed(lost)}{way_back}", "yellow"
    dropped, explained = by_cause(
        fresh("discarded_files", {name for call in calls for name in call.effects.discarded})
    )
    if dropped:
        yield f"Discarded writes to: {listed(dropped)}. {HOW_TO_ALLOW_WRITES}", "yellow"
    if explained:
        yield f"Not kept: {listed(explained)}", "yellow"
    if denials := report.denials[len(earlier.denials) if earlier else 0 :]:
        tools = sorted({each.tool_name for each in denials})
        yield f"Denied: {counted(len(denials), 'call')} ({listed(tools)})", "yellow"
    if (doubts := report.unverified) and not (earlier and earlier.turns == report.turns):
        yield f"Unverified, as the agent never saw these lines: {listed(doubts)}", "yellow"
