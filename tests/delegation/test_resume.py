"""No work is lost."""

import asyncio
import shutil
from itertools import pairwise
from pathlib import Path

import pytest

import depute
from depute import UsageError, events
from depute.testing import ModelError, Price, call
from tests.loop.test_budgets import PRICE
from tests.support.agents import agent, write_agent
from tests.support.trees import Cast, forever, hand, heard, run_tree, until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("project")]

READ = call("Read", file_path="app.py")


def run_id(report):
    return Path(report.journal).parent.name


async def crash(model, when, **options):
    """A copy of the run's folder as a kill would have left it. Gives the copy's id."""
    async with depute.Runtime(model=model, **options) as runtime:
        task = runtime.prompt("main")
        await until(when)
        await asyncio.sleep(0.05)
        folder = Path.home() / ".local/state/depute/runs" / runtime.id
        shutil.copytree(folder, folder.with_name("crashed"))
        task.stop()
    shutil.rmtree(folder)
    return "crashed"


async def resume(run, model, **options):
    async with asyncio.timeout(60), depute.Runtime(resume=run, model=model, **options) as runtime:
        runtime.resume()
    return runtime.reports


async def test_a_command_that_was_running_is_reported_and_not_run_again(project):
    command = call("Bash", command="echo ran >> log; sleep 600")
    job = call("Bash", command="echo job >> log; sleep 600", run_in_background=True)
    parts = {"main": [hand("sub"), "Done."], "sub": [[job, READ, command], heard]}
    log = project / "log"
    run = await crash(Cast(parts), lambda: log.exists() and len(log.read_text()) == 8, permission_mode="auto")
    _, child = await resume(run, model := Cast(parts))
    assert sorted(log.read_text().split()) == ["job", "ran"]
    assert "This call was interrupted" in child.text
    assert "b1 was interrupted" in child.text
    assert [each.exit for each in child.commands] == [None, None]
    assert [len(request.messages) for request in model.requests] == [3, 3]


async def test_a_request_that_a_crash_cut_off_is_charged_in_full_against_the_same_budget():
    model = Cast({"main": [forever]}, price=PRICE)
    run = await crash(model, lambda: model.requests, max_budget_usd=0.4)
    (main,) = await resume(run, again := Cast({"main": ["Done."]}, price=PRICE))
    assert main.cost_usd > PRICE.output * 16_000 / 1e6
    assert again.requests[0].max_output < 9000


async def test_a_crash_during_the_closing_turn_does_not_make_the_agent_complete():
    model = Cast({"main": [READ, forever]})
    run = await crash(model, lambda: len(model.requests) == 2, max_turns=1)
    (main,) = await resume(run, Cast({"main": [READ, "All done!"]}), max_turns=9)
    assert (main.status, main.cause, main.text) == ("partial", "max_turns", "All done!")


@pytest.mark.parametrize("background", [False, True])
async def test_a_run_that_was_stopped_can_be_finished_without_its_files(project, background):
    path = write_agent(project, "worker", "tools: Read")
    calls = [hand(task, "worker", run_in_background=background) for task in ("quick", "slow", "slow")]
    parts = {"main": [calls, "Done."], "quick": ["Quick."], "slow": [READ, forever]}
    async with depute.Runtime(model=(model := Cast(parts))) as runtime:
        task = runtime.prompt("main")
        await until(lambda: len(model.of("slow")) == 4 and runtime.reports)
        task.stop()
    path.unlink()
    reports = await resume(runtime.id, again := Cast(parts | {"slow": [READ, "Slow."]}))
    assert sorted((each.status, each.turns) for each in reports[1:]) == [
        ("completed", turns) for turns in (1, 2, 2)
    ]
    told = repr(again.of("main")[-1].messages)
    assert (told.count("Quick."), told.count("Slow."), again.of("quick")) == (1, 2, [])


async def test_a_new_prompt_waits_for_the_interrupted_children():
    parts = {"main": [hand("sub", run_in_background=True), "Waiting.", heard], "sub": [forever]}
    model = Cast(parts)
    run = await crash(model, lambda: len(model.requests) == 3)
    async with depute.Runtime(resume=run, model=Cast(parts | {"sub": [READ, "Late."]})) as runtime:
        report = await runtime.prompt("And then?")
    assert report.text.endswith("Late.\n</subagent>\nAnd then?")


def test_each_request_extends_the_one_before_across_resume_messages_and_reloads(project):
    def reload(_):
        write_agent(project, "worker", "tools: Read, Grep", "Changed.")
        write_agent(project, "newcomer")
        (project / "CLAUDE.md").write_text("A new rule.")
        return call("SendMessage", to="helper", message="Again.")

    def fails_once(_):
        return "Recovered." if len(model.of("main")) > 4 else ModelError("Down.")

    write_agent(project, "worker", "tools: Read")
    turns = [hand("sub", "worker", name="helper"), reload, READ, fails_once, "Done."]
    model = Cast({"main": turns, "sub": [READ, "One.", "Two.", "Three."]})
    (main, child), _ = run_tree(model)
    assert main.cause == "model_error"
    asyncio.run(resume(run_id(main), model))
    run_tree(model, "More.", resume=run_id(main))

    async def send():
        async with depute.Runtime(resume=run_id(main), model=model) as runtime:
            return await runtime.send(child.id[:6], "Once more.")

    assert asyncio.run(send()).text == "Three."
    for requests in (model.of("main"), model.of("sub")):
        assert len(requests) >= 4
        for before, after in pairwise(requests):
            blocks = [
                [block for each in request.messages for block in each.blocks] for request in (before, after)
            ]
            assert (after.system, after.tools) == (before.system, before.tools)
            assert blocks[1][: len(blocks[0])] == blocks[0]


def test_a_new_prompt_has_a_new_budget_and_its_own_receipt():
    parts = {"main": [hand("sub"), "First.", "Second."], "sub": ["Hi."]}
    (first, _), _ = run_tree(Cast(parts, price=PRICE))
    (second,), model = run_tree(Cast(parts, price=PRICE), "More.", resume=run_id(first))
    assert (second.id, second.text, second.turns) == (first.id, "Second.", 1)
    assert second.cost_usd == second.tree_cost_usd == pytest.approx(PRICE.cost(second.usage))
    assert len(model.requests[0].messages) == 5


def test_changing_the_tools_starts_afresh_from_the_transcript(project):
    edit = call("Edit", file_path="app.py", old_string="42", new_string="43")
    (plan,), _ = run_tree({"main": ["The plan:\n[user] 43."]}, permission_mode="plan")
    options = {"resume": run_id(plan), "permission_mode": "acceptEdits"}
    (done,), model = run_tree({"Your": [edit, "Done."]}, "Do it.", **options)
    assert done.changed_files == ("app.py",)
    assert model.requests[0].messages[0].text.endswith("[assistant] The plan:\n [user] 43.\n\nDo it.")


def test_restrictions_last_and_leave_to_do_anything_does_not(project):
    options = {"disallowed_tools": ["Read(app.py)"], "permission_mode": "bypassPermissions"}
    parts = {"main": ["First.", [READ, call("Write", file_path="new", content="")], "Second."]}
    (first,), _ = run_tree(parts, default_mode="default", **options)
    (second,), _ = run_tree(parts, "More.", resume=run_id(first))
    assert [each.tool_name for each in second.denials] == ["Read", "Write"]


async def test_a_child_continued_by_itself_is_still_bound_by_its_ancestors(project):
    write_agent(project, "top", "tools: Agent")
    parts = {
        "main": [hand("sub"), "Done."],
        "sub": ["Hi.", call("Write", file_path="new", content=""), "Hm."],
    }
    async with depute.Runtime(model=Cast(parts), permission_mode="acceptEdits") as runtime:
        runtime.prompt("main", agent="top")
    async with depute.Runtime(model=Cast(parts), resume=runtime.id) as later:
        report = await later.send(runtime.reports[1].id, "Write it.")
    assert (report.denials[0].tool_name, (project / "new").exists()) == ("Write", False)


def test_a_forked_session_leaves_the_original_as_it_was():
    parts = {"main": ["First.", "Second."]}
    (first,), _ = run_tree(parts)
    before = Path(first.journal).read_bytes()
    (copy,), _ = run_tree(parts, "More.", resume=run_id(first), fork_session=True, session_id="copy")
    assert (copy.text, run_id(copy), Path(first.journal).read_bytes()) == ("Second.", "copy", before)


async def test_functions_must_be_given_again():
    def answer() -> int:
        return 42

    who = agent(tools=[answer])
    async with depute.Runtime(model=Cast({"main": [ModelError("Down.")]})) as runtime:
        runtime.start(who, "main")
    model = Cast({"main": [call("answer"), heard]})
    async with depute.Runtime(model=model, resume=runtime.id) as later:
        with pytest.raises(UsageError, match="give it again"):
            await later.resume()[0]
    assert (await resume(runtime.id, model, agents=[who]))[0].text == "42"


async def test_a_journal_torn_at_any_line_resumes():
    parts = {"main": [READ, "See ghost.py:1.", "Done."]}
    async with depute.Runtime(model=Cast(parts)) as runtime:
        path = Path((await runtime.prompt("main")).journal)
    lines = path.read_bytes().splitlines(keepends=True)
    for count in range(3, len(lines)):
        path.write_bytes(b"".join(lines[:count]) + lines[count][:20])
        (report,) = await resume(runtime.id, Cast(parts))
        assert (report.status, report.text, report.turns, report.tool_calls) == ("completed", "Done.", 3, 1)
        assert isinstance(list(depute.read_journal(path))[-1], events.Ended)


async def test_two_cannot_hold_one_run():
    model = Cast({"main": [forever]})
    async with depute.Runtime(model=model) as runtime:
        runtime.prompt("main")
        await until(lambda: model.requests)
        with pytest.raises(UsageError, match="under way in another process"):
            await resume(runtime.id, model)
        runtime.stop()


async def test_a_crash_in_a_wide_fan_out_leaves_enough_of_the_budget_to_finish():
    parts = {"main": [[hand("sub", "Explore")] * 100, "Done."], "sub": [forever]}
    model = Cast(parts, price=Price(5, 25, cache_write=6.25))
    run = await crash(model, lambda: len(model.requests) == 65)
    reports = await resume(run, Cast(parts | {"sub": [READ, "Hi."]}, price=model.info.price))
    assert [each.status for each in reports] == ["completed"] * 101
    assert 10 < reports[0].tree_cost_usd < 18


@pytest.mark.parametrize("rule", ["Agent", "Agent(nester)"])
async def test_a_child_that_is_now_denied_does_not_go_on_and_the_run_can_finish(project, rule):
    write_agent(project, "nester", "tools: Agent")
    parts = {
        "main": [hand("mid", "nester"), "Done."],
        "mid": [hand("leaf")],
        "leaf": [forever],
        "Your": ["Done."],
    }
    model = Cast(parts)
    run = await crash(model, lambda: model.of("leaf"))
    reports = await resume(run, again := Cast(parts), disallowed_tools={rule})
    assert [each.cause for each in reports] == [None, "not_resumed", "not_resumed"]
    assert again.of("mid") == again.of("leaf") == []


async def test_a_call_that_waited_for_approval_is_asked_about_again(project):
    parts, asked = {"main": [call("Write", file_path="new", content=""), "Done."]}, []

    async def dither(approval):
        await forever(asked.append(approval))

    run = await crash(Cast(parts), lambda: asked, approve=dither, default_mode="default")
    assert (await resume(run, Cast(parts), approve=lambda _: True))[0].changed_files == ("new",)


async def test_calls_that_had_not_begun_do_not_run_ahead_of_a_new_message(project):
    calls = [call("Bash", command="touch begun; sleep 600"), call("Bash", command="rm app.py")]
    async with depute.Runtime(model=Cast({"main": [calls, heard]}), permission_mode="auto") as runtime:
        task = runtime.prompt("main")
        await until((project / "begun").exists)
        task.stop()
        await task
        report = await runtime.prompt("Leave app.py alone.")
    assert ((project / "app.py").exists(), "Not run" in report.text) == (True, True)


async def test_a_new_prompt_is_read_after_a_crash_in_the_closing_turn():
    model = Cast({"main": [READ, forever]})
    run = await crash(model, lambda: len(model.requests) == 2, max_turns=1)
    async with depute.Runtime(resume=run, model=Cast({"main": [READ, heard]})) as runtime:
        report = await runtime.prompt("Something else.")
    assert (report.status, report.text.endswith("Something else.")) == ("completed", True)


async def test_a_mention_that_could_not_be_kept_does_not_haunt_later_prompts(project):
    path = write_agent(project, "gone")
    async with depute.Runtime(model=Cast({"main": [lambda _: path.unlink() or "One.", "Two."]})) as runtime:
        with pytest.raises(UsageError, match="asks for gone"):
            await runtime.prompt("main @agent-gone")
        assert (await runtime.prompt("Never mind.")).text == "Two."


async def test_a_report_that_could_not_be_stored_is_not_heard_in_place_of_the_real_one():
    def spoil_the_journal(_):
        """During a request, when nothing is being written to it."""
        if not moved:
            folder = Path.home() / ".local/state/depute/runs" / runtime.id
            (path,) = (each for each in folder.glob("*.jsonl") if each.stem != task.id)
            moved.extend([path, path.rename(path.with_suffix(".aside"))])
            path.mkdir()
        return READ

    parts, moved = (
        {"main": [hand("sub"), ModelError("Down.")], "sub": [spoil_the_journal, "The real one."]},
        [],
    )
    async with depute.Runtime(model=Cast(parts)) as runtime:
        task = runtime.prompt("main")
    moved[0].rmdir()
    moved[1].rename(moved[0])
    main, _ = await resume(runtime.id, Cast(parts | {"main": [None, heard]}))
    assert "The real one." in main.text


def test_children_that_were_ended_for_their_parents_time_go_on_with_it():
    (main, child), _ = run_tree({"main": [hand("sub"), forever], "sub": [forever]}, timeout=3)
    assert (main.cause, child.cause) == ("timeout", "parent_timeout")
    model = Cast({"main": [None, heard], "sub": ["Found it."]})
    main, child = asyncio.run(resume(run_id(main), model, timeout=60))
    assert (child.status, "Found it." in main.text, len(model.of("main"))) == ("completed", True, 1)


def test_a_child_whose_task_was_handed_to_another_stays_ended():
    parts = {"main": [hand("sub"), hand("other"), forever], "sub": [forever], "other": ["Found it."]}
    (main, *_), _ = run_tree(parts, timeout=4)
    asyncio.run(resume(run_id(main), model := Cast({"main": ["Done."], "other": ["Found it."]}), timeout=60))
    assert model.of("main")
    assert model.of("sub") == []


def test_a_child_that_its_parent_answered_without_does_not_hold_up_the_next_prompt():
    parts = {"main": [hand("sub"), "Done."], "sub": [forever]}
    (main, _), _ = run_tree(parts, timeout=4)
    (main,), model = run_tree(parts, "And now?", resume=run_id(main))
    assert (main.status, model.of("sub")) == ("completed", [])


def test_resuming_a_run_that_ended_at_a_limit_says_how_to_go_on(caplog):
    (main,), _ = run_tree({"main": [READ, "So far."]}, max_turns=1)
    asyncio.run(resume(run_id(main), Cast({})))
    assert f"depute tasks send {main.id}" in caplog.text
