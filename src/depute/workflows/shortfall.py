"""What a sweep did not achieve, in words for its user."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from depute import Report
from depute.core.text import counted, first_few, one_line
from depute.workflows.each import Result
from depute.workflows.refine import Failure, failure_of

_MOST_NAMES = 20


def is_worth_reducing(results: Sequence[Result]) -> bool:
    """Not while the budget has left some undone, nor when there is nothing but errors."""
    return not any(map(_is_left, results)) and any(each.report.text for each in results)


def shortfall(
    results: Sequence[Result], total: int, halted_by: str | None, combined: Report | None
) -> list[str]:
    """`halted_by` is the cause for which items were left unstarted."""
    lines = [*_failures(results, total), *_what_is_left(results, total, halted_by)]
    if combined and (failure := failure_of(combined, f"{combined.agent} could not combine the reports: ")):
        lines.append(str(failure))
    return lines


def complaint(failure: Failure, rounds: int) -> str:
    is_a_verdict = failure.cause in ("until", "judge")
    return f"After {counted(rounds, 'round')}, {failure}" if is_a_verdict else str(failure)


def _failures(results: Sequence[Result], total: int) -> Iterator[str]:
    """Items that failed alike are named together, with the last one's failure."""
    kinds: defaultdict[str, list[Result]] = defaultdict(list)
    for result in sorted(results, key=lambda each: each.index):
        if result.failure and not _is_left(result):
            kinds[result.failure.cause].append(result)
    if kinds:
        yield f"{sum(map(len, kinds.values())):,} of {counted(total, 'item')} did not succeed."
    for cause, alike in kinds.items():
        last = alike[-1]
        assert last.failure
        yield f"{cause}: {first_few([one_line(each.item, 200) for each in alike], _MOST_NAMES)}"
        whose = f"For {one_line(last.item, 200)}: " if alike[1:] else ""
        yield f"  {whose}{complaint(last.failure, last.rounds)}".replace("\n", "\n  ")
    if any(alike[_MOST_NAMES:] or _differ(alike) for alike in kinds.values()):
        yield "--output-format json gives each item's failure."


def _differ(results: Sequence[Result]) -> bool:
    return len({each.failure.summary for each in results if each.failure}) > 1


def _what_is_left(results: Sequence[Result], total: int, halted_by: str | None) -> Iterator[str]:
    cut_off = [each.failure.cause for each in results if each.failure and each.failure.halts]
    if not (cause := halted_by or next(iter(cut_off), None)):
        return
    left = f"{total - len(results) + len(cut_off):,} of {counted(total, 'item')} left"
    if cause in ("stopped", "halted"):
        yield f"An item's agent was stopped, so no more were started, with {left}."
    elif cause in cut_off:
        yield f"The budget ran out, with {left}."
    else:
        yield f"Items kept failing in the same way, so no more were started, with {left}."


def _is_left(result: Result) -> bool:
    return bool(result.failure and result.failure.halts)
