"""A sweep's results as they come, and what went wrong at its end."""

from typing import Any

import click
import msgspec

from depute.cli.handover import on_changes
from depute.cli.jobs import Outcome
from depute.cli.progress import ProgressView
from depute.cli.terminal import say, say_json
from depute.core.receipt import Report
from depute.core.text import first_few, one_line, printable
from depute.workflows.each import Result
from depute.workflows.refine import as_printed, words_of
from depute.workflows.shortfall import shortfall

_MOST_NAMES = 20


class SweepView:
    def __init__(self, view: ProgressView, total: int, run_id: str, *, is_reduced: bool) -> None:
        self.results: list[Result] = []
        self._view = view
        self._total = total
        self._run_id = run_id
        self._is_reduced = is_reduced
        view.count(0, total, "items")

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

    def conclude(self, *, halted_by: str | None = None, combined: Report | None = None) -> Outcome:
        problems = shortfall(self.results, self._total, halted_by, combined)
        if self._is_reduced and (not combined or combined.cause) and self._view.output_format == "text":
            problems.append(f"The items' reports are kept. See `depute tasks show {self._run_id}`.")
        error = "\n".join(problems) or None
        if not combined:
            return Outcome(error=error)
        if self._view.output_format == "json":
            with self._view.paused():
                say_json({"item": None, "index": None, **msgspec.to_builtins(combined)}, indent=0)
        return outcome_of(combined, error, self._view)


def outcome_of(report: Report, error: str | None, view: ProgressView) -> Outcome:
    """For the one report that a run prints."""
    with view.paused():
        _remark_on(report, "")
    return Outcome(text=as_printed(report), data=report.output, error=error)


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
    if unverified := [one_line(ref, 100) for ref in report.unverified]:
        remarks.append(f"unverified: {first_few(unverified, _MOST_NAMES)}")
    for remark in remarks:
        click.echo(printable(margin + remark), err=True)
