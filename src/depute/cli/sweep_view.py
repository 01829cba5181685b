"""A sweep's results as they come, and what went wrong at its end."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import click
import msgspec

from depute.cli.handover import on_changes
from depute.cli.jobs import Outcome
from depute.cli.progress import ProgressView
from depute.cli.terminal import say, say_json
from depute.core.receipt import Report
from depute.core.text import counted, first_few, one_line, printable
from depute.workflows.each import Result
from depute.workflows.refine import Failure, failure_of, words_of

_MOST_NAMES = 20


class SweepView:
    def __init__(self, view: ProgressView, total: int, run_id: str, *, is_reduced: bool) -> None:
        self.results: list[Result] = []
        self._view = view
        self._total = total
        self._run_id = run_id
        self._is_reduced = is_reduced
        view.count(0, total, "items")

    @property
    def is_worth_reducing(self) -> bool:
        """Not while the budget has left some undone, nor when there is nothing but errors."""
        return not any(map(_is_left, self.results)) and any(each.report.text for each in self.results)

    def show(self, result: Result) -> None:
        self.results.append(result)
        name, report = one_line(result.item, 500), result.report
        with self._view.paused():
            if self._view.output_format == "json":
                say_json(_receipt(result), indent=0)
            elif self._view.output_format == "stream-json":
                say_json({"type": "item", **_receipt(result)}, indent=0)
            elif report.text and not self._is_reduced:
                mark = f" (did not succeed: {result.failure.cause})" if result.failure else ""
                say(f"## {name}{mark}\n\n{words_of(report)}\n")
            _remark_on(report, f"{name}: ")
        self._view.count(len(self.results), self._total, "items")

    def conclude(self, *, halted_by: Failure | None = None, combined: Report | None = None) -> Outcome:
        problems = [*self._failures(), *self._what_is_left(halted_by)]
        if combined and (
            failure := failure_of(combined, f"{combined.agent} could not combine the reports: ")
        ):
            problems.append(str(failure))
        if self._is_reduced and (not combined or combined.cause) and self._view.output_format == "text":
            problems.append(f"The items' reports are kept. See `depute tasks show {self._run_id}`.")
        error = "\n".join(problems) or None
        if not combined:
            return Outcome(error=error)
        if self._view.output_format == "json":
            with self._view.paused():
                say_json({"item": None, "index": None, **msgspec.to_builtins(combined)}, indent=0)
        return outcome_of(combined, error, self._view)

    def _failures(self) -> Iterator[str]:
        """Items that failed alike are named together, with the last one's failure."""
        kinds: defaultdict[str, list[Result]] = defaultdict(list)
        for result in sorted(self.results, key=lambda each: each.index):
            if result.failure and not _is_left(result):
                kinds[result.failure.cause].append(result)
        if kinds:
            yield f"{sum(map(len, kinds.values())):,} of {counted(self._total, 'item')} did not succeed."
        for cause, results in kinds.items():
            last = results[-1]
            assert last.failure
            yield f"{cause}: {first_few([one_line(each.item, 200) for each in results], _MOST_NAMES)}"
            whose = f"For {one_line(last.item, 200)}: " if results[1:] else ""
            yield f"  {whose}{complaint(last.failure, last.rounds)}".replace("\n", "\n  ")
        if any(results[_MOST_NAMES:] for results in kinds.values()):
            yield "--output-format json gives each item's failure."

    def _what_is_left(self, halted_by: Failure | None) -> Iterator[str]:
        cut_off = [each.failure for each in self.results if _is_left(each)]
        if not (reason := halted_by or next(iter(cut_off), None)):
            return
        left = f"{self._total - len(self.results) + len(cut_off):,} of {counted(self._total, 'item')} left"
        if reason.cause in ("stopped", "halted"):
            yield f"An item's agent was stopped, so no more were started, with {left}."
        elif reason.halts:
            yield f"The budget ran out, with {left}."
        else:
            yield f"Items kept failing in the same way, so no more were started, with {left}."


def outcome_of(report: Report, error: str | None, view: ProgressView) -> Outcome:
    """For the one report that a run prints."""
    with view.paused():
        _remark_on(report, "")
    text = report.text if report.output is None else msgspec.json.format(words_of(report), indent=2)
    return Outcome(text=text, data=report.output, error=error)


def complaint(failure: Failure, rounds: int) -> str:
    is_a_verdict = failure.cause in ("until", "judge")
    return f"After {counted(rounds, 'round')}, {failure}" if is_a_verdict else str(failure)


def _is_left(result: Result) -> bool:
    return bool(result.failure and result.failure.halts)


def _receipt(result: Result) -> dict[str, Any]:
    """Its status is the item's, so work that never passed does not look complete."""
    receipt = {"item": result.item, "index": result.index, **msgspec.to_builtins(result.report)}
    if (failure := result.failure) and result.report.status == "completed":
        receipt |= {"status": "partial", "cause": failure.cause, "error": str(failure)}
    return receipt | {"rounds": result.rounds}


def _remark_on(report: Report, margin: str) -> None:
    remarks = list(on_changes(report, [report], has_record=True))
    if report.discarded_files:
        remarks.append(f"not kept: {first_few(report.discarded_files, _MOST_NAMES)}")
    if unverified := [one_line(each.ref, 100) for each in report.citations if each.verdict == "unverified"]:
        remarks.append(f"unverified: {first_few(unverified, _MOST_NAMES)}")
    for remark in remarks:
        click.echo(printable(margin + remark), err=True)
