"""What a tree of agents costs depute itself, against a scripted server on loopback.

Run it from the project's root, on Linux: `python -m benchmarks.fan_out`.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import depute
from benchmarks.measuring import COMMAND, measure_each, process
from depute.core.model import Usage
from depute.testing import ModelError, ScriptedModel, call
from tests.support.agents import write_agent
from tests.support.servers import Call, ModelServer, Received, Say
from tests.support.trees import hand_on_wire, on_wire

UNLIMITED = ["--concurrency", "1000", "--max-budget-usd", "9999"]


def workload(children: int, delay: float) -> ModelServer:
    """Each child reads a file of 200 lines, greps, globs and reports 1 KB."""
    Path("app.py").write_text("".join(f"value_{number} = {number}\n" for number in range(200)))
    write_agent(Path(), "worker", "tools: Read, Grep, Glob")
    looks = {"Read": {"file_path": "app.py"}, "Grep": {"pattern": "value_7"}, "Glob": {"pattern": "*.py"}}
    main = [Say(calls=[hand_on_wire("sub", "worker")] * children, delay=delay), Say("Done.", delay=delay)]
    sub = [
        *(Say(calls=[Call(*look)], delay=delay) for look in looks.items()),
        Say("word " * 200, delay=delay),
    ]
    return ModelServer(on_wire({"main": main, "sub": sub}))


def run_tree(server: ModelServer, *flags: str) -> tuple[list[dict], float, float, float]:
    """The receipts, wall time, CPU time with that of ripgrep, and peak memory in MB."""
    command = [*COMMAND, "-p", "main", "--output-format", "json", *flags]
    began, before, peak = time.perf_counter(), os.times(), 0
    with tempfile.TemporaryFile("w+") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, env=os.environ | server.environ(), **streams) as child:
            while child.poll() is None:
                with suppress(OSError, TypeError):
                    peak = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{child.pid}/status").read_text())[1])
                time.sleep(0.01)
        wall, after = time.perf_counter() - began, os.times()
        output.seek(0)
        receipts = json.load(output)["agents"]
    assert {each["status"] for each in receipts} == {"completed"}
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return receipts, wall, cpu, peak / 1024


def fan_out() -> Iterator[str]:
    for children, repeats in ((100, 3), (1000, 1)):
        with workload(children, 0.2) as server:
            runs = [run_tree(server, *UNLIMITED) for _ in range(repeats)]
        assert all(sum(each["tool_calls"] for each in run[0]) == children * 4 for run in runs)
        wall, cpu, memory = (statistics.median(run[part] for run in runs) for part in (1, 2, 3))
        yield f"{children:,} children: {wall:.1f} s, {cpu:.1f} s of CPU, {memory:.0f} MB"
    main, child = (f"{request.size / 1000:.1f} KB" for request in server.requests[:2])
    yield f"first requests: the main agent's {main}, a child's {child}"
    with workload(100, 1) as server:
        run_tree(server)
    yield f"100 children under the default limits: {server.peak} requests in flight"


def shared_prefix() -> Iterator[str]:
    write_agent(Path(), "learned", "tools: Read", "Much to know. " * 1430)
    readable_at: list[float] = []

    def script(request: Received) -> Say | str:
        if request.prompts[0] == "main":
            return "Done." if request.results else Say(calls=[hand_on_wire("sub", "learned")] * 20)
        readable_at.append(time.monotonic() + 0.2)
        usage = Usage(0, 5, 5000, 0) if time.monotonic() > readable_at[0] else Usage(0, 5, 0, 5000)
        return Say("Hi.", usage=usage, delay=0.2)

    with ModelServer(script) as server:
        costs = [each["cost_usd"] for each in run_tree(server)[0][1:]]
    yield f"20 siblings with one prefix: {sum(costs) / (max(costs) * 20):.2f} of the cost of starting at once"


def long_journal() -> Iterator[str]:
    Path("lines.txt").write_text("a line of ordinary length, as code has\n" * 3000)
    reads = iter(range(1, 1760))

    def script(request: depute.testing.Request) -> object:
        model.requests.clear()
        if not request.tools:
            return "Notes."
        offset = next(reads, None)
        return call("Read", file_path="lines.txt", offset=offset) if offset else ModelError("Down.")

    model = ScriptedModel(script)
    journal = Path(
        depute.run(depute.Agent(name="reader", tools=["Read"], max_turns=9999), "Go.", model=model).journal
    )
    size, arrivals = journal.stat().st_size, []
    with ModelServer(lambda _: arrivals.append(time.perf_counter()) or "Done.") as server:
        began = time.perf_counter()
        process(*COMMAND, "resume", journal.parent.name, environ=server.environ())
    yield f"resume from {size / 1e6:.0f} MB, to the first request: {arrivals[0] - began:.2f} s"


if __name__ == "__main__":
    measures = [fan_out, shared_prefix, long_journal]
    measure_each([each for each in measures if each.__name__ in sys.argv[1:]] or measures)
