"""A workflow as a command: what `depute resume` and `depute tasks` make of it."""

import json
import time

import pytest

import depute as api
from depute.testing import ScriptedModel
from tests.support.agents import agent, write_agent
from tests.support.cli import depute, lines
from tests.support.servers import Fail, ModelServer, Say

pytestmark = pytest.mark.slow

SWEEP = ("run", "reader", "--each-line", "-", "--session-id", "sweep")


@pytest.fixture(autouse=True)
def agents(project):
    write_agent(project, "reader", "tools: Read\nmodel: haiku")
    write_agent(project, "judge", "tools: Read\nmodel: opus")


def shown(run_id):
    return json.loads(depute("tasks", "show", run_id, "--json").stdout)


def test_flags_given_to_resume_reach_begun_and_new_items_alike_and_are_kept():
    is_down = True
    with ModelServer(lambda request: Fail(400) if is_down else "Done.") as server:
        environ = server.environ()
        depute(*SWEEP, "--concurrency", "1", "--effort", "low", environ=environ, stdin=lines(12))
        del server.requests[:]
        depute("resume", "--model", "sonnet", "--effort", "high", environ=environ)
        is_down = False
        assert depute("resume", environ=environ).returncode == 0
    asked = [(each.model.split("-")[1], each.body.get("output_config")) for each in server.requests]
    assert asked == [("sonnet", {"effort": "high"})] * (10 + 12)


def test_a_resumed_run_stays_with_its_provider(project):
    write_agent(project, "reader", "tools: Read")
    with ModelServer(lambda request: Fail(400)) as first, ModelServer(lambda request: "Done.") as other:
        depute(*SWEEP, "--concurrency", "1", environ=first.environ(), stdin=lines(6))
        switched = first.environ() | other.environ("foundry") | {"CLAUDE_CODE_USE_FOUNDRY": "1"}
        depute("resume", environ=switched)
    assert (len(first.requests), other.requests) == (5 + 6, [])


def test_a_sweep_that_halts_is_unfinished_and_keeps_its_budget():
    def script(request):
        return Say("No.", stop="refused") if int(request.prompts[0]) < 5 else "Done."

    with ModelServer(script) as server:
        halted = depute(*SWEEP, "--concurrency", "1", environ=server.environ(), stdin=lines(7))
        done = depute("resume", environ=server.environ())
    assert halted.stderr.endswith("To finish it: depute resume sweep\n")
    assert (done.stdout.count("Done."), len(server.requests)) == (2, 7)
    assert "incomplete: 7 agents" in done.stderr


def test_a_run_in_the_background_keeps_its_result():
    script = ["One.", json.dumps({"reasons": "Too short.", "passed": False})]
    with ModelServer(script) as server:
        flags = ("--judge", "judge", "--rounds", "1", "--bg")
        run_id = depute("run", "reader", "Go", *flags, environ=server.environ()).stdout.strip()
        while (run := shown(run_id))["status"] == "running":
            time.sleep(0.05)
    error = "After 1 round, judge did not pass the work.\nToo short."
    assert (run["status"], run["result"], run["errors"]) == ("partial", "One.", [error])
    assert depute("tasks", "show", run_id).stdout.endswith(f"\n\nOne.\n\n{error}\n")


@pytest.mark.parametrize("output_format", ["stream-json", "json"])
def test_an_error_after_money_was_spent_is_no_wrong_usage(home, output_format):
    def script(request):
        (steps := home / ".local/state/depute/runs/sweep/steps").rename(steps.with_name("aside"))
        steps.touch()
        return "One."

    with ModelServer(script) as server:
        flags = ("--until", "true", "--output-format", output_format)
        done = depute(*SWEEP, *flags, environ=server.environ(), stdin=lines(1))
    results = [each for each in map(json.loads, done.stdout.splitlines()) if each["type"] == "result"]
    assert (done.returncode, [each["is_error"] for each in results]) == (
        1,
        [True] * (output_format != "json"),
    )
    assert done.stderr.endswith("To finish it: depute resume sweep\n")


def test_a_message_to_one_item_leaves_the_sweep_to_be_finished():
    is_down = True

    def script(request):
        return Fail(400) if is_down and request.prompts[0] == "1" else f"Did {request.prompts[-1]}"

    with ModelServer(script) as server:
        depute(*SWEEP, "--concurrency", "1", environ=server.environ(), stdin=lines(2))
        first, is_down = shown("sweep")["agents"][0]["id"], False
        assert depute("tasks", "send", first, "more", environ=server.environ()).stdout == "Did more\n"
        done = depute("resume", environ=server.environ())
    assert (done.returncode, done.stdout, len(server.requests)) == (
        0,
        "## 0\n\nDid 0\n\n## 1\n\nDid 1\n\n",
        4,
    )


async def test_a_programs_workflow_hides_no_other_run():
    with ModelServer([Fail(400), Fail(400), "Done."]) as server:
        for run_id in ("older", "newer"):
            depute("run", "reader", "Go", "--session-id", run_id, environ=server.environ())
        async with api.Runtime(model=ScriptedModel(["One."]), session_id="program") as runtime:
            await runtime.run(agent(), "Go.", key="first")
            runtime.stop()
        done = depute("resume", environ=server.environ())
    assert (done.returncode, done.stdout) == (0, "Done.\n")
    assert "Resuming newer. Also unfinished: older." in done.stderr
    assert "Runtime(resume=" in depute("resume", "program").stderr
