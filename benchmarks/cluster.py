"""What a cluster adds to each item, with Temporal's development server and two workers on this machine.

It needs `temporal` on the path.
"""

import asyncio
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import depute
from benchmarks.measuring import COMMAND, measure_each
from tests.support.agents import write_agent
from tests.support.cluster import Cluster, Gate, Temporal, calling, lines, wait_for
from tests.support.github import git

READING = calling(("Read", {"file_path": "app.py"}))
WRITING = calling(("Write", {"file_path": "made.txt", "content": "{}"}))


@contextmanager
def cluster_of_two(script: object) -> Iterator[Cluster]:
    Path("app.py").write_text("".join(f"value_{number} = {number}\n" for number in range(200)))
    write_agent(Path(), "reader", "tools: Read")
    write_agent(Path(), "writer", "tools: Write\nisolation: worktree")
    git(Path(), "add", ".")
    git(Path(), "commit", "-q", "--allow-empty", "-m", "Begin")
    with (
        tempfile.TemporaryDirectory() as folder,
        Temporal(Path(folder), keeps_state=True) as temporal,
        Cluster(temporal, Path(folder)) as cluster,
    ):
        cluster.serve(script)
        cluster.worker("--slots", "32"), cluster.worker("--slots", "32")
        yield cluster


def sweep(agent: str, count: int, *flags: str, environ: dict[str, str] | None = None) -> float:
    """Its seconds, once it is known that each item came back once."""
    command = [*COMMAND, "run", agent, "{}", "--each-line", "-", "--output-format", "json", *flags]
    command += ["--max-budget-usd", "9999"]
    began = time.perf_counter()
    done = subprocess.run(
        command,
        input=lines(count),
        env=os.environ | (environ or {}),
        capture_output=True,
        text=True,
        check=True,
    )
    seconds = time.perf_counter() - began
    assert sorted(json.loads(each)["index"] for each in done.stdout.splitlines()) == list(range(count))
    return seconds


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def peak_mb(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def compare(agent: str, script: object, count: int) -> Iterator[str]:
    with cluster_of_two(script) as cluster:
        workers, server = (
            [each.process.pid for each in cluster.workers.values()],
            cluster.temporal.process.pid,
        )
        idle = sum(map(cpu_seconds, workers)), cpu_seconds(server)
        there = sweep(agent, count, *cluster.flags)
        busy = sum(map(cpu_seconds, workers)) - idle[0], cpu_seconds(server) - idle[1]
        assert len(cluster.model.requests) == 2 * count
        listed = json.loads(cluster.temporal.ask("workflow", "list", "--output", "json").stdout)
        longest = max(int(each.get("historyLength", 0)) for each in listed)
        here, each = sweep(agent, count, environ=cluster.model.environ()), 1000 / count
        yield f"{count:,} {agent}s: {there:.1f} s, {here:.1f} s without a cluster"
        yield f"  the overhead of an item: {(there - here) * each:.1f} ms"
        yield f"  CPU for each: the workers {busy[0] * each:.1f} ms, Temporal {busy[1] * each:.1f} ms"
        yield f"  a worker's peak {max(map(peak_mb, workers)):.0f} MB, the longest history {longest:,} events"


def readers() -> Iterator[str]:
    for count in (500, 5000):
        yield from compare("reader", READING, count)


def writers() -> Iterator[str]:
    yield from compare("writer", WRITING, 200)


def one_agent() -> Iterator[str]:
    with cluster_of_two(READING) as cluster:
        there = statistics.median(sweep("reader", 1, *cluster.flags) for _ in range(7))
        here = statistics.median(sweep("reader", 1, environ=cluster.model.environ()) for _ in range(7))
    yield f"one agent: {there:.2f} s, {here:.2f} s without a cluster"


def from_python() -> Iterator[str]:
    async def program(options: dict, count: int) -> float:
        began = time.perf_counter()
        async with depute.Runtime(**options, max_budget_usd=9999) as runtime:
            statuses = [each.status async for each in runtime.map("reader", map(str, range(count)))]
        assert statuses == ["completed"] * count
        return time.perf_counter() - began

    for count in (200, 1000):
        with cluster_of_two(READING) as cluster:
            seconds = asyncio.run(program(cluster.options, count))
        yield f"runtime.map of {count:,}: {seconds:.1f} s, {seconds / count * 1000:.0f} ms each"


def takeover() -> Iterator[str]:
    gate = Gate(WRITING, lambda request: bool(request.results))
    with cluster_of_two(gate) as cluster:
        run = cluster.start("writer", "Go")
        cluster.sender_of(wait_for(lambda: gate.held)[0]).kill()
        began = time.perf_counter()
        gate.open()
        assert run.wait().returncode == 0
    yield f"from a worker's kill to its agent's report: {time.perf_counter() - began:.0f} s"


if __name__ == "__main__":
    measures = [readers, writers, one_agent, from_python, takeover]
    measure_each([each for each in measures if each.__name__ in sys.argv[1:]] or measures)
