"""`depute.Runtime(cluster=...)`, and the functions that take the same options."""

import asyncio
import json
import subprocess
import sys
from dataclasses import dataclass

import pytest

import depute
from depute.testing import ScriptedModel
from depute.workflows.each import each as sweep
from tests.support.cluster import Gate, calling, status_of, wait_for
from tests.support.github import git

pytestmark = pytest.mark.slow


@dataclass
class Count:
    number: int


def test_a_program_maps_with_a_typed_output_and_an_agent_of_its_own(cluster):
    cluster.serve(lambda request: json.dumps({"number": int(request.prompts[0].split()[0])}))
    cluster.worker(), cluster.worker()
    counter, events = depute.Agent(name="counter", description="Counts", prompt="Count.", tools=["Read"]), []

    async def program():
        async with depute.Runtime(**cluster.options, on_event=events.append) as runtime:
            reports = [each async for each in runtime.map(counter, list("0123456"), output=Count)]
        return runtime, reports

    runtime, reports = asyncio.run(program())

    assert [each.output for each in reports] == [Count(number) for number in range(7)]
    assert {each.id for each in runtime.reports} == {each.id for each in reports}
    assert sum(type(each).__name__ == "Ended" for each in events) == 7
    assert status_of(runtime.id) == "completed"


def test_one_call_runs_a_writer_whose_work_is_applied(cluster, project):
    cluster.serve(calling(("Write", {"file_path": "made.txt", "content": "one\n"})))
    cluster.worker()

    report = depute.run("writer", "Write", **cluster.options)

    assert "+one" in depute.diff(report.id)
    depute.apply(report.id)
    assert (project / "made.txt").read_text() == "one\n"


def test_a_task_is_stopped_and_an_exception_stops_the_rest(cluster):
    cluster.serve(gate := Gate(lambda _: "Done.", lambda _: True))
    cluster.worker()

    async def program():
        async with depute.Runtime(**cluster.options, session_id="run") as runtime:
            first, _ = runtime.start("reader", "One"), runtime.start("reader", "Two")
            await asyncio.to_thread(wait_for, lambda: len(gate.held) == 2)
            first.stop()
            assert (await first).status == "cancelled"
            assert cluster.model.active == 1
            raise KeyError

    with pytest.raises(KeyError):
        asyncio.run(program())

    wait_for(lambda: not cluster.model.active)
    assert status_of("run") != "running"


PROGRAM = """
import asyncio, sys, depute

async def main(cluster, store, option):
    async with depute.Runtime(cluster=cluster, store=store, **{option: "run"}) as runtime:
        await runtime.step("once", lambda: print("stepped", flush=True))
        first = await runtime.run("reader", "First", key="first")
        print((await runtime.run("reader", f"After {first.text}", key="second")).text)

asyncio.run(main(*sys.argv[1:]))
"""


def test_a_killed_program_attaches_again_and_repeats_nothing(cluster):
    gate = Gate(lambda request: f"<{request.prompts[0]}>", lambda request: "After" in request.prompts[0])
    server = cluster.serve(gate)
    cluster.worker()
    command = [sys.executable, "-c", PROGRAM, cluster.temporal.address, cluster.store]
    with subprocess.Popen([*command, "session_id"], stdout=subprocess.DEVNULL) as first:
        wait_for(lambda: gate.held)
        first.kill()

    with subprocess.Popen([*command, "resume"], stdout=subprocess.PIPE, text=True) as second:
        wait_for((cluster.store / "runs/run/charters/2.json").exists)
        gate.open()
        assert second.communicate(timeout=60)[0] == "<After <First>>\n"
    assert len(server.requests) == 2


def test_what_cannot_go_to_a_worker_is_refused(cluster):
    def look() -> str:
        """Looks."""

    async def program():
        async with depute.Runtime(**cluster.options) as runtime:
            with pytest.raises(depute.UsageError, match="Python functions as tools"):
                runtime.start(depute.Agent(name="own", description="d", prompt="p", tools=[look]), "Go")
            with pytest.raises(depute.UsageError, match="nobody"):
                runtime.start("nobody", "Go")

    asyncio.run(program())
    with pytest.raises(depute.UsageError, match="cannot have approve"):
        depute.run("reader", "Go", approve=lambda _: True, **cluster.options)


def test_stopping_a_run_stops_the_agents_that_still_wait_with_its_program(cluster):
    server = cluster.serve(gate := Gate(lambda _: "Done.", lambda _: True))
    cluster.worker()

    async def program():
        async with depute.Runtime(**cluster.options, concurrency=2) as runtime:
            tasks = [runtime.start("reader", str(number)) for number in range(6)]
            await asyncio.to_thread(wait_for, lambda: len(gate.held) == 2)
            await asyncio.to_thread(cluster.begin("tasks", "stop", runtime.id).wait)
            gate.open()
            return [(await each).status for each in tasks]

    assert asyncio.run(program()) == ["cancelled"] * 6
    assert len(server.requests) == 2


def test_a_program_names_repositories(cluster, project, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", str(project), "other.git")
    (project / "app.py").write_text("MINE = 1\n")
    reading = calling(("Bash", {"command": "head -1 app.py"}))
    cluster.serve(lambda request: request.results[0] if request.results else reading(request))
    cluster.worker()
    other = str(tmp_path / "other.git")

    async def program():
        async with depute.Runtime(**cluster.options) as runtime:
            swept = {
                one.item: one.report.text async for one in sweep(runtime, "reader", "{}", [other, "here"])
            }
            return swept, await runtime.run("reader", "Go", repository=f"{other}#main")

    swept, alone = asyncio.run(program())

    assert swept == {other: "LIMIT = 42", "here": "MINE = 1"}
    assert alone.text == "LIMIT = 42"


async def test_a_repository_needs_a_cluster(project):
    async with depute.Runtime(model=ScriptedModel([])) as runtime:
        with pytest.raises(depute.UsageError, match="Only a cluster's workers fetch"):
            runtime.start("Explore", "Go", repository="/srv/app.git")
