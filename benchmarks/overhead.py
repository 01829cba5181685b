"""What depute itself costs in time and request size, with a model that answers at once."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import depute
from benchmarks.measuring import COMMAND, measure_each, median_seconds, process, run_measured
from depute.testing import ScriptedModel, call
from tests.support.servers import Call, ModelServer


def start_up() -> Iterator[str]:
    floor = median_seconds(lambda: process(sys.executable, "-c", "import click"))
    yield f"--help: {median_seconds(lambda: process(*COMMAND, '--help')) / floor:.2f} times Python with click"
    libraries = [run_measured(sys.executable, "-c", "import aiohttp, click, msgspec, yaml") for _ in range(7)]
    least = min(libraries, key=lambda each: each.wall)
    yield f"Python with depute's four libraries, and no more: {least.wall:.2f} s, {least.megabytes:.0f} MB"
    arrivals: list[float] = []
    waits = []
    with ModelServer(lambda _: arrivals.append(time.perf_counter()) or "Done.") as server:
        for _ in range(7):
            began = time.perf_counter()
            process(*COMMAND, "run", "Explore", "Go.", environ=server.environ())
            waits.append(arrivals[-1] - began)
    yield f"start to first request: {statistics.median(waits):.2f} s"
    yield f"Explore's first request: {server.requests[0].size / 1000:.1f} KB"


def listing() -> Iterator[str]:
    folder = Path(".claude/agents")
    folder.mkdir(parents=True)
    for total in (2_000, 20_000):
        for number in range(total):
            description = "Use when: " * (number % 9 == 0) + "a long description " * 20
            text = (
                f"---\nname: a{number}\ndescription: {description}\ntools: Read, Grep\n---\n{'Body. ' * 900}"
            )
            (folder / f"a{number}.md").write_text(text)
        seconds = median_seconds(lambda: process(*COMMAND, "agents", "list"), 3)
        yield f"agents list, {total:,} files: {seconds:.2f} s"


def long_conversation() -> Iterator[str]:
    Path("lines.txt").write_text("a line of ordinary length, as code has\n" * 600)
    clock: list[float] = []

    def script(_: object) -> object:
        # This runs on the server's thread, whose own time is not depute's.
        clock.append(time.process_time() - time.thread_time())
        read = Call("Read", {"file_path": "lines.txt", "offset": len(clock), "limit": 20})
        return read if len(clock) < 520 else "Done."

    with ModelServer(script) as server:
        os.environ.update(server.environ())
        reader = depute.Agent(name="reader", tools=["Read"], max_turns=999)
        assert depute.run(reader, "Go.", max_budget_usd=9999).status == "completed"
    turns = [later - earlier for earlier, later in pairwise(clock)]
    early, late = statistics.median(turns[2:13]), statistics.median(turns[495:506])
    yield f"CPU of turn 500: {late * 1000:.1f} ms, {late / early:.1f} times that of turn 5"


def tool_seconds(tool: str, **arguments: object) -> float:
    """From the request that makes the call to the one that carries its result."""
    times: list[float] = []

    def script(request: depute.testing.Request) -> object:
        times.append(time.perf_counter())
        return call(tool, **arguments) if len(request.messages) == 1 else "Done."

    for _ in range(5):
        model = ScriptedModel(script)
        depute.run(depute.Agent(name="timed", tools=[tool]), "Go.", model=model)
        assert not model.results[0].is_error, model.results
    return statistics.median(end - start for start, end in zip(times[::2], times[1::2], strict=True))


def large_tree() -> Iterator[str]:
    for number in range(50_000):
        path = Path(f"tree/{number // 100}/{number}.{'py' if number % 10 else 'md'}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value_{number} = {number}\n" * 20)
    with open("big.log", "w") as log:
        log.writelines(
            "an ordinary line of a log, sixty-four bytes long with its end..\n" * 16_384 for _ in range(1024)
        )
        log.write("needle\n")
    cases = [
        (
            "Grep, 50,000 files",
            "Grep",
            {"pattern": "value_777 ", "path": "tree"},
            ["-l", "value_777 ", "tree"],
        ),
        (
            "Glob, 50,000 files",
            "Glob",
            {"pattern": "*.md", "path": "tree"},
            ["--files", "--sortr=modified", "-g*.md", "tree"],
        ),
        (
            "Grep, 1 GB",
            "Grep",
            {"pattern": "needle", "path": "big.log", "output_mode": "content"},
            ["-n", "needle", "big.log"],
        ),
        (
            "Read, the end of 1 GB",
            "Read",
            {"file_path": "big.log", "offset": 16_384 * 1024},
            ["-n", "needle", "big.log"],
        ),
    ]
    for name, tool, arguments, peer in cases:
        ripgrep = median_seconds(
            lambda peer=peer: subprocess.run(["rg", *peer], capture_output=True, check=True)
        )
        seconds = tool_seconds(tool, **arguments)
        yield f"{name}: {seconds:.2f} s, {seconds / ripgrep:.1f} times ripgrep"


def command() -> Iterator[str]:
    yield f"an agent's first sandboxed command: {tool_seconds('Bash', command='true; :') * 1000:.0f} ms"


if __name__ == "__main__":
    measure_each([start_up, command, long_conversation, listing, large_tree])
