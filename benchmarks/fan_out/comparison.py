"""Prints each contender's figures as a table, with depute's ratio to the best peer and its target."""

import argparse
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass

from benchmarks.fan_out.contenders import CLAUDE_CODE, CONTENDERS, DEEPAGENTS, DEPUTE, Contender
from benchmarks.fan_out.workload import Figures, Load, run_once

PEERS = [each for each in CONTENDERS if each is not DEPUTE]


@dataclass(frozen=True)
class Row:
    label: str
    figure: str
    target: float
    against: Sequence[Contender] = tuple(PEERS)


def _costs(wall: float) -> list[Row]:
    return [Row("time, s", "wall", wall), Row("CPU, s", "cpu", 0.4), Row("memory, MB", "megabytes", 0.5)]


_STARTS = [
    Row("to the first request, s", "start", 1 / 3, [each for each in PEERS if each.is_python]),
    Row("the same, against Claude Code", "start", 1, [CLAUDE_CODE]),
    Row("a child's first request, KB", "child_kilobytes", 0.25, [CLAUDE_CODE]),
    Row("the main agent's first request, KB", "main_kilobytes", 1, [DEEPAGENTS]),
]
ROUNDS = {
    "1": (Load(1), 7, _STARTS),
    "100": (Load(100), 5, _costs(wall=0.5)),
    "100-apart": (Load(100, search_alike=False), 5, _costs(wall=0.5)),
    "1000": (Load(1000), 1, _costs(wall=0.2)),
    "1000-apart": (Load(1000, search_alike=False), 1, _costs(wall=0.2)),
}


def take_turns(load: Load, repeats: int) -> dict[str, Figures]:
    """The medians."""
    turns = [[astuple(run_once(each, load)) for each in CONTENDERS] for _ in range(repeats)]
    return {
        each.name: Figures(*map(statistics.median, zip(*runs, strict=True)))
        for each, *runs in zip(CONTENDERS, *turns, strict=True)
    }


def cells(row: Row, figures: dict[str, Figures]) -> Iterator[str]:
    values = {name: getattr(each, row.figure) for name, each in figures.items()}
    ratio = values[DEPUTE.name] / min(values[each.name] for each in row.against)
    yield from (f"{value:.2f}" if value < 100 else f"{value:,.0f}" for value in values.values())
    yield f"{ratio:.2f}"
    yield f"{row.target:.2f}{': missed' * (ratio > row.target)}"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks fan_out", description=__doc__)
    parser.add_argument("--only", action="append", choices=ROUNDS, help="children; may be repeated")
    wanted = parser.parse_args().only or ROUNDS
    take_turns(Load(1), 1)  # Fills the page cache, and Python's caches of bytecode.
    print("Children", *(each.name for each in CONTENDERS), "Ratio", "Target", sep=" | ")
    for name in wanted:
        load, repeats, rows = ROUNDS[name]
        figures = take_turns(load, repeats)
        for row in rows:
            print(f"{name}: {row.label}", *cells(row, figures), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
