"""A tree of agents under the default limits, with a shared prefix, and resumed from a long journal."""

import json
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import depute
from benchmarks.fan_out.contenders import DEPUTE
from benchmarks.fan_out.workload import Load, run_once
from benchmarks.measuring import COMMAND, measure_each, process, run_measured
from depute.core.model import Usage
from depute.testing import ModelError, ScriptedModel, call
from tests.support.agents import write_agent
from tests.support.servers import ModelServer, Received, Say
from tests.support.trees import hand_on_wire


def default_limits() -> Iterator[str]:
    unchanged = replace(DEPUTE, command=[*COMMAND, "-p"])
    in_flight = run_once(unchanged, Load(100, reply_seconds=1)).in_flight
    yield f"100 children under the default limits: {in_flight} requests in flight"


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
        run = run_measured(*COMMAND, "-p", "main", "--output-format", "json", environ=server.environ())
    costs = [each["cost_usd"] for each in json.loads(run.output)["agents"][1:]]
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
    measures = [default_limits, shared_prefix, long_journal]
    measure_each([each for each in measures if each.__name__ in sys.argv[1:]] or measures)
