"""Runs a scenario at three sizes, and compares them."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import wraps
from pathlib import Path

from benchmarks.measuring import COMMAND, Measure, Measured, clean_place, run_measured


@dataclass(frozen=True)
class Size:
    factor: float

    def of(self, usual: int) -> int:
        return max(1, round(usual * self.factor))


Figures = Iterator[tuple[str, Measured]]
"""A label for each piece of work, and what that took."""
Scenario = Callable[[Size], Figures]

_SIZES = (Size(0.1), Size(1), Size(10))


def at_three_sizes(scenario: Scenario) -> Measure:
    @wraps(scenario)
    def measure() -> Iterator[str]:
        for (_, small), (label, usual), (_, large) in zip(
            *(_at(scenario, each) for each in _SIZES), strict=True
        ):
            yield (
                f"{label}: {usual.cpu:.2f} s of CPU, {usual.megabytes:.0f} MB; "
                f"ten times that: {large.cpu / usual.cpu:.1f} times the CPU, "
                f"{large.megabytes / usual.megabytes:.1f} times the memory; a tenth: {small.cpu:.2f} s"
            )

    return measure


def _at(scenario: Scenario, size: Size) -> list[tuple[str, Measured]]:
    with clean_place():
        return list(scenario(size))


def depute(
    *arguments: str | Path, says: str = "", piped: str = "", exits: tuple[int, ...] = (0,)
) -> Measured:
    """`says` is some of the output, to show that the work was done."""
    with tempfile.TemporaryFile() as stdin:
        stdin.write(piped.encode())
        stdin.seek(0)
        measured = run_measured(*COMMAND, *arguments, stdin=stdin, exits=exits)
    assert says in measured.output, (arguments, says, measured.output[-2000:])
    return measured
