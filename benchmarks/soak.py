"""10,000 agents in one process, while a fifth of their requests fail."""

import statistics
from collections.abc import Iterator

from benchmarks.measuring import measure_each
from tests.support.soak import CHILDREN, soak

AGENTS = 10_000


def abuse() -> Iterator[str]:
    outcome = soak(AGENTS // (1 + CHILDREN))
    yield f"{outcome.requests:,} requests, with these faults: {dict(outcome.faults)}"
    yield f"statuses: {dict(outcome.statuses)}, of which {len(outcome.untrue)} are untrue"
    warm = [each for each in outcome.samples if AGENTS // 10 <= each.agents < AGENTS]
    growth = statistics.linear_regression(
        *zip(*((each.agents, each.megabytes) for each in warm), strict=True)
    )
    yield f"memory: {warm[0].megabytes:.0f} MB after a tenth, {warm[-1].megabytes:.0f} MB at the end"
    yield f"that is {growth.slope * 1024:.1f} KB an agent"
    halves = warm[: len(warm) // 2], warm[len(warm) // 2 :]
    first, second = (max(each.descriptors for each in half) for half in halves)
    yield f"open files: at most {first} in the first half, and {second} in the second"
    yield f"files and processes left behind: {len(outcome.left_behind)}"
    assert outcome.untrue + outcome.left_behind == [], outcome.untrue + outcome.left_behind


if __name__ == "__main__":
    measure_each([abuse])
