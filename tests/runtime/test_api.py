import asyncio
import dataclasses
import os
import subprocess
import sys
from pathlib import Path

import pytest
from blockbuster import blockbuster_ctx

import depute
from depute import UsageError, events
from depute.core.errors import StorageError
from depute.testing import ScriptedModel, call
from tests.support.agents import agent, results_of, run_script, write

pytestmark = pytest.mark.usefixtures("project")

READ = call("Read", file_path="app.py")


def test_the_public_names():
    assert all(getattr(depute, name) for name in depute.__all__)
    assert sorted(depute.__all__) == [
        *("Agent", "Approval", "ChangeError", "Check", "ConflictError", "DeputeError", "Report", "Revision"),
        *("Runtime", "Task", "ToolError", "UsageError", "Work", "Worktree"),
        *("apply", "diff", "events", "read_journal", "run", "undo"),
    ]


def test_events_can_be_imported_by_name_and_only_then_are_they_loaded():
    program = (
        "import sys, depute; assert 'msgspec' not in sys.modules\n"
        "from depute.events import Ended, Event, ToolStarted\n"
        "assert depute.events.Ended is Ended and 'depute.runtime' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@dataclasses.dataclass
class Ticket:
    number: int
    tags: list[str]


def lookup(number: int, tags: tuple[str, ...] = ()) -> Ticket:
    """Fetch a ticket."""
    return Ticket(100 // number, list(tags))


def test_a_typed_function_is_a_tool():
    calls = [call("lookup", number="5", tags=["a"]), call("lookup", number="five"), call("lookup", number=0)]
    _, model = run_script([calls, "Done."], agent(tools=[lookup]))
    (spec,) = model.requests[0].tools
    assert (spec.name, spec.description, spec.schema["required"]) == ("lookup", "Fetch a ticket.", ["number"])
    good, mistyped, crashed = (result.content for result in model.results)
    assert good == '{"number":20,"tags":["a"]}'
    assert "Expected `int`" in mistyped
    assert crashed.startswith("ZeroDivisionError")


def test_a_functions_long_result_is_bounded_with_the_rest_on_disk():
    def dump() -> str:
        return "é" * 100_000

    (result,) = results_of(call("dump"), who=agent(tools=[dump]))
    assert len(result.encode()) <= 30_000
    assert Path(result.rpartition(" is in ")[2].removesuffix(".]")).read_text() == dump()


def untyped(thing):
    return thing


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"who": agent(tools=[untyped])}, "'thing' needs a type"),
        ({"who": agent(tools=[lambda: 1])}, "needs a name"),
        ({"who": "explorer"}, "Did you mean 'Explore'"),
        ({"task": " "}, "task is empty"),
        ({"max_budget": 1}, "Did you mean 'max_budget_usd'"),
        ({"max_turns": 0}, "max_turns: Expected `int` >= 1"),
        ({"allowed_tools": "Edit"}, "as a list"),
        ({"allowed_tools": ["Edti"]}, "Did you mean 'Edit'"),
        ({"permission_mode": "yolo"}, "is one of plan"),
        ({"cwd": "nowhere"}, "no folder nowhere"),
    ],
)
def test_wrong_usage_raises_before_any_request(arguments, message):
    with pytest.raises(UsageError, match=message):
        run_script([], **arguments)


async def test_map_keeps_the_order_and_the_limit_and_survives_a_failure():
    running = peak = 0
    three = asyncio.Event()

    async def script(request):
        nonlocal running, peak
        running += 1
        peak = max(peak, running)
        if running == 3:
            three.set()
        await three.wait()
        running -= 1
        return str(100 // int(request.messages[0].text))

    async with depute.Runtime(model=ScriptedModel(script), concurrency=3) as runtime:
        reports = [report async for report in runtime.map(agent(tools=[]), map(str, range(20)))]
    assert [report.text for report in reports] == ["", *(str(100 // number) for number in range(1, 20))]
    assert (reports[0].status, peak) == ("failed", 3)


async def test_a_task_can_be_followed_and_steered():
    model = ScriptedModel([READ, "Done."])
    async with depute.Runtime(model=model) as runtime:
        task = runtime.start(agent(), "Go.")
        seen = []
        async for event in task.events():
            seen.append(event)
            if isinstance(event, events.ToolStarted):
                task.send("Be brief.")
        report = await task
        with pytest.raises(UsageError, match="has ended"):
            task.send("Too late.")
    assert model.requests[1].messages[-1].text == "Be brief."
    assert (type(seen[0]), seen[-1].report, {event.agent_id for event in seen}) == (
        events.Started,
        report,
        {task.id},
    )
    stored = [event for event in seen if not isinstance(event, events.TextDelta)]
    assert list(depute.read_journal(report.journal)) == stored


async def forever(_):
    await asyncio.Event().wait()


async def test_a_task_that_is_stopped_at_once_is_cancelled():
    async with depute.Runtime(model=ScriptedModel(forever)) as runtime:
        task = runtime.start(agent(), "Go.")
        task.stop()
        assert ((await task).status, (await task).cause) == ("cancelled", "stopped")


async def test_an_edit_under_way_when_the_agent_stops_is_in_the_receipt(project):
    path = write(project / "big.txt", "old" + "x" * 12_000_000)
    model = ScriptedModel([call("Edit", file_path="big.txt", old_string="old", new_string="new"), "Done."])
    async with depute.Runtime(model=model, permission_mode="acceptEdits") as runtime:
        task = runtime.start(agent(), "Go.")
        while not list(project.glob(".depute-*")) and len(model.requests) < 2:
            await asyncio.sleep(0)
        task.stop()
    assert ((await task).changed_files, path.read_text()[:3]) == (("big.txt",), "new")


async def test_leaving_the_runtime_waits_for_its_agents():
    async with depute.Runtime(model=ScriptedModel([READ, "Done."])) as runtime:
        task = runtime.start(agent(), "Go.")
    assert (await task).status == "completed"


async def test_cancelling_the_caller_stops_its_agents_and_leaves_no_task():
    seen, asked = [], asyncio.Event()

    async def program():
        model = ScriptedModel(lambda request: asked.set() or forever(request))
        async with depute.Runtime(model=model, on_event=seen.append) as runtime:
            runtime.start(agent(), "One.")
            await runtime.run(agent(), "Two.")

    caller = asyncio.create_task(program())
    await asked.wait()
    caller.cancel()
    with pytest.raises(asyncio.CancelledError):
        await caller
    assert [event.report.status for event in seen if isinstance(event, events.Ended)] == ["cancelled"] * 2
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_nothing_blocks_the_event_loop(project):
    write(project / "CLAUDE.md", "Be brief.")
    calls = [
        READ,
        call("Grep", pattern="LIMIT"),
        call("Glob", pattern="*.py"),
        call("Bash", command="git log"),
    ]
    calls.append(call("Edit", file_path="app.py", old_string="42", new_string="43"))
    model = ScriptedModel([calls, "{}"])
    with blockbuster_ctx("depute"):
        async with depute.Runtime(model=model, permission_mode="auto") as runtime:
            report = await runtime.run("general-purpose", "Go.", output={"type": "object"})
    assert (report.error, report.changed_files) == (None, ("app.py",))


def test_the_journal_is_private_and_survives_a_torn_line():
    path = Path(run_script([READ, "Done."])[0].journal)
    assert [os.stat(each).st_mode & 0o777 for each in (path, path.parent)] == [0o600, 0o700]
    whole = list(depute.read_journal(path))
    path.write_bytes(path.read_bytes()[:-20])
    assert list(depute.read_journal(path)) == whole[:-1]


def test_a_journal_from_a_later_release_is_refused_by_name(tmp_path):
    with pytest.raises(StorageError, match="format version 6"):
        list(depute.read_journal(write(tmp_path / "a.jsonl", '{"type":"journal","version":6}\n')))
