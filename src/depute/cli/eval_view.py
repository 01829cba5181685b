"""What `depute eval` prints."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from depute.cli.progress import ProgressView
from depute.cli.terminal import say, say_json
from depute.core.events import Event, Notice, Progress
from depute.core.text import clip_middle, counted, dollars, one_line, printable
from depute.evals.finding import Subject
from depute.evals.plan import Trial
from depute.evals.results import Result
from depute.evals.tally import CaseTally, Tally, by_case, by_variant
from depute.runtime.setup import Setup
from depute.views.columns import table

if TYPE_CHECKING:
    from depute.evals.from_run import Made

JSON_VERSION = 1
_WORDS = {"passed": ("pass ", "green"), "failed": ("FAIL ", "red"), "error": ("ERROR", "yellow")}
_MARGIN = " " * 7
_REPORT_BYTES = 600
_DENIALS = 3


class EvalView:
    """With JSON on stdout, the rest goes to stderr."""

    def __init__(self, trials: Sequence[Trial], *, as_json: bool) -> None:
        self._as_json = as_json
        self._planned = len(trials)
        self._compares = len({each.variant.label for each in trials}) > 1
        self._repeats = any(each.attempt > 1 for each in trials)
        self._progress = ProgressView(is_moving=False)

    def hear(self, event: Event) -> None:
        if isinstance(event, Notice | Progress):
            self._progress.show(event)

    def show(self, result: Result) -> None:
        word, colour = _WORDS[result.outcome]
        name = result.label + f" [{result.variant}]" * self._compares + f" #{result.attempt}" * self._repeats
        figures = [
            counted(result.turns, "turn"),
            dollars(result.cost_usd),
            f"{result.duration_ms / 1000:.1f} s",
        ]
        about = [*["replayed"] * result.replayed, *([result.model, *figures] if result.model else [])]
        line = one_line(f"{name} ({', '.join(about)})" if about else name, 400)
        click.echo(f"{click.style(word, fg=colour)}  {line}", err=self._as_json)
        for detail in _details(result):
            self._say(textwrap.indent(detail, _MARGIN))

    def conclude(self, results: Sequence[Result], decisive: Tally, *, is_recorded: bool) -> None:
        """`decisive` has the results that make the exit status."""
        cases, variants = by_case(results), by_variant(results)
        if results and (self._compares or self._repeats):
            self._say("\n".join(["", *table(list(_rows(cases, variants)))]))
        total = Tally.of(results)
        counts = [f"{decisive.passed:,} passed", f"{decisive.failed:,} failed"]
        counts += [f"{total.errors:,} could not be run"] * bool(total.errors)
        counts += [f"{self._planned - len(results):,} interrupted"] * (len(results) < self._planned)
        cost = dollars(total.cost_usd)
        cost += f", and {dollars(total.judge_cost_usd)} for judges" * (total.judge_cost_usd != 0)
        if any(each.replayed for each in results):
            cost = "replayed from recordings, with no model"
        recorded = "; recorded" * (is_recorded and any(each.is_whole for each in results))
        self._say(f"\n{', '.join(counts)}; {cost}{recorded}")
        if self._as_json:
            say_json({"version": JSON_VERSION, "results": results, "cases": cases, "variants": variants})

    def _say(self, text: str) -> None:
        click.echo(printable(text), err=self._as_json)


def _details(result: Result) -> Iterator[str]:
    yield from result.faults
    if result.outcome == "failed":
        for denial in result.denials[:_DENIALS]:
            yield f"denied: {one_line(f'{denial.tool_name}: {denial.reason}', 300)}"
        if result.report:
            yield textwrap.indent(clip_middle(result.report, _REPORT_BYTES), "| ", lambda _: True)
    if result.kept:
        yield f"kept in {result.kept}"


def _rows(cases: Sequence[CaseTally], variants: dict[str, Tally]) -> Iterator[list[str]]:
    yield ["", *variants, ""]
    for case in cases:
        rates = (_rate(case.variants.get(label)) for label in variants)
        yield [f"{case.agent}/{case.case}", *rates, "changed" * case.changed]
    yield ["pass rate", *map(_rate, variants.values()), ""]
    yield ["cost", *(dollars(each.cost_usd) for each in variants.values()), ""]
    yield [
        "mean turns",
        *("-" if each.mean_turns is None else f"{each.mean_turns:.1f}" for each in variants.values()),
        "",
    ]


def _rate(tally: Tally | None) -> str:
    if not tally:
        return "-"
    tries = tally.passed + tally.failed
    parts = [f"{tally.passed}/{tries} ({100 * tally.passed // tries}%)"] if tries else []
    return ", ".join([*parts, *[counted(tally.errors, "error")] * bool(tally.errors)])


def show_cases(subjects: Sequence[Subject], setup: Setup, *, as_json: bool) -> None:
    rows: list[dict[str, Any]] = [
        {
            "agent": subject.definition.name,
            "case": case.name,
            "kind": "request" if case.is_request else "task",
            "file": setup.places.show(subject.suite.path),
            "line": case.line,
        }
        for subject in subjects
        for case in subject.suite.cases
    ]
    if as_json:
        say_json(rows)
    else:
        columns = ("{agent}/{case}", "{kind}", "{file}:{line}")
        say("\n".join(table([[each.format_map(row) for each in columns] for row in rows])))


def show_made(made: "Made", *, as_json: bool) -> None:
    if as_json:
        say_json(made)
        return
    say(f"Added the case {made.case} to {made.file}. Add what the report must say.")
    also = f", and so does {made.fixture}" if made.fixture else ""
    say(f"It holds text from your project{also}. Look through that before you commit.")
    for gap in made.not_recovered:
        say(f"Not recovered: {gap}")
