import asyncio
import os
import random
import subprocess
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import depute
from depute.core.messages import Text
from depute.core.model import Usage
from depute.delegation.clock import Clock
from depute.testing import ModelError, Price, Reply, ScriptedModel, call
from tests.loop.test_budgets import PRICE, size_of
from tests.support.agents import write, write_agent
from tests.support.trees import Cast, forever, hand, heard, run_tree, task_of, until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("project")]


def limit(home, **limits):
    lines = [f"{name} = {value}" for name, value in limits.items()]
    write(home / ".config/depute/config.toml", "\n".join(["[limits]", *lines]))


@pytest.mark.parametrize(("variable", "places"), [("", 64), ("5", 5)])
def test_children_past_the_limit_queue(monkeypatch, variable, places):
    monkeypatch.setenv("CLAUDE_CODE_MAX_CONCURRENT_SUBAGENTS", variable)
    running = peak = 0

    async def work(_):
        nonlocal running, peak
        running += 1
        peak = max(peak, running)
        await until(lambda: peak >= places)
        running -= 1
        return "Hi."

    reports, _ = run_tree(Cast({"main": [[hand("sub")] * 100, "Done."], "sub": [work]}, price=PRICE))
    assert ([each.status for each in reports], peak) == (["completed"] * 101, places)


@pytest.mark.parametrize("background", [False, True])
def test_nesting_needs_only_one_place_and_stops_at_its_depth(project, background):
    write_agent(project, "nester", "tools: Agent")
    turns = [[hand("main", "nester", run_in_background=background)] * 2, "Done."]
    reports, _ = run_tree({"main": turns}, concurrency=1)
    assert [each.status for each in reports] == ["completed"] * 15
    reasons = [denial.reason for each in reports for denial in each.denials]
    assert reasons == ["this agent has no Agent tool: agents nest at most 3 deep"] * 16


def test_agents_that_each_start_five_more(project, home):
    write_agent(project, "nester", "tools: Agent")
    limit(home, max_agents=40)
    model = Cast({"main": [[hand("main", "nester")] * 5, "Done."]}, price=PRICE)
    reports, _ = run_tree(model, max_budget_usd=1)
    assert [each.status for each in reports] == ["completed"] * 41
    assert any("limit of 40 agents" in denial.reason for each in reports for denial in each.denials)
    assert reports[0].tree_cost_usd == pytest.approx(sum(each.cost_usd for each in reports))
    assert reports[0].tree_cost_usd <= 1


def test_agents_that_each_start_five_more_are_held_by_the_budget(project):
    write_agent(project, "nester", "tools: Agent")

    def spent(**limits):
        model = Cast({"main": [[hand("main", "nester")] * 5, "Done."]}, price=PRICE)
        reports, _ = run_tree(model, **limits)
        return sum(each.cost_usd for each in reports), {each.cause for each in reports}

    unheld, _ = spent()
    cost, causes = spent(max_budget_usd=unheld / 3)
    assert 0 < cost <= unheld / 3
    assert "max_budget" in causes


async def test_stopping_a_parent_stops_its_subtree_and_spares_its_sibling(project):
    write_agent(project, "nester", "tools: Agent")

    async def outlast(_):
        await until(lambda: len(runtime.reports) == 2)
        return "Hi."

    parts = {"main": [[hand("mid", "nester"), hand("other")], heard], "mid": [hand("leaf")]}
    model, started = Cast(parts | {"leaf": [forever], "other": [outlast]}), []
    async with depute.Runtime(model=model, on_event=started.append) as runtime:
        runtime.prompt("main")
        await until(lambda: model.of("leaf"))
        middle = next(each for each in started if getattr(each, "agent", "") == "nester")
        runtime.send(middle.agent_id, "Hurry.").stop()
    assert [each.cause for each in runtime.reports] == [None, "stopped", "parent_ended", None]
    assert "cancelled (stopped)" in runtime.reports[0].text


def spend_all(request):
    usage = Usage(cache_creation_input_tokens=size_of(request), output_tokens=request.max_output)
    more = call("Glob", pattern=f"{len(request.messages)}*")
    return Reply((more if request.may_call_tools else Text("Out of money."),), usage=usage)


@pytest.mark.parametrize("background", [False, True])
def test_children_cannot_spend_their_parents_last_turn(background):
    turns = [[hand("sub", run_in_background=background)] * 100, lambda request: heard(request)[:2000]]
    (main, *children), model = run_tree(
        Cast({"main": turns, "sub": [spend_all]}, price=PRICE), max_budget_usd=1
    )
    assert {each.cause for each in children} == {"max_budget"}
    told = repr(model.of("main")[-1].messages)
    assert all(f"{child.id}: {child.status}" in told for child in children)
    assert main.text
    assert main.tree_cost_usd <= 1


def test_cheap_children_all_finish_under_a_budget_that_their_worst_cases_exceed():
    parts = {"main": [[hand("sub", "Explore")] * 60, "Done."], "sub": [call("Glob", pattern="*"), "Hi."]}
    reports, _ = run_tree(Cast(parts, price=PRICE), max_budget_usd=1)
    assert [each.status for each in reports] == ["completed"] * 61


def test_a_childs_limit_covers_its_own_children_and_lies_within_its_parents(project):
    write_agent(project, "thrifty", "tools: Agent\nmaxBudgetUsd: 0.4")
    write_agent(project, "lavish", "tools: Glob\nmaxBudgetUsd: 20")
    parts = {"main": [hand("mid", "thrifty"), "Done."], "mid": [[hand("leaf", "lavish")] * 2, "Hi."]}
    (main, middle, *leaves), _ = run_tree(Cast(parts | {"leaf": [spend_all]}, price=PRICE))
    assert 0.25 < middle.tree_cost_usd <= 0.4
    assert (main.status, {each.cause for each in leaves}) == ("completed", {"max_budget"})


def test_without_a_price_the_whole_tree_shares_one_token_limit(home):
    limit(home, unpriced_tokens=200_000)
    reports, _ = run_tree(Cast({"main": [[hand("sub")] * 5, "Done."], "sub": [spend_all]}, price=None))
    assert 100_000 < sum(each.usage.total_tokens for each in reports) <= 200_000
    assert reports[0].tree_cost_usd is None


class Chaos:
    """A model that starts, steers and stops children at random, fails often, and bills all that it may."""

    def __init__(self, seed, price, marker):
        self.random, self.marker, self.billed = random.Random(seed), marker, 0
        self.info = ScriptedModel([], price=price).info
        self._calls = ScriptedModel(self.turn)

    async def complete(self, request, watcher):
        watcher.began()
        blocks = (await self._calls.complete(request, watcher)).blocks
        if (size := len(repr(blocks))) > request.max_output:
            blocks, size = (Text("Done."),), 5
        output = self.random.choice([size, size, request.max_output])
        usage = Usage(cache_creation_input_tokens=size_of(request), output_tokens=output)
        self.billed += self.info.price.cost(usage)
        await asyncio.sleep(self.random.choice([0, 0, 0.002]))
        return Reply(blocks, "done", usage)

    def turn(self, request):
        pick = self.random.choice
        if task_of(request) != "main" and self.random.random() < 0.1:
            return pick([ModelError("Broken."), RuntimeError("Bug."), ""])
        if len(request.messages) > pick([1, 3, 5]) or not request.may_call_tools:
            return pick(["Done.", "See ghost.py:1.", "word " * 3000])
        children = [
            hand("sub", pick(["nester", "capped", "fork"]), run_in_background=pick([True, False]), name=name)
            for name in "abc"[: pick([1, 2, 3])]
        ]
        job = call("Bash", command=f"exec -a {self.marker} sleep 600", run_in_background=True)
        steering = [
            call("SendMessage", to=pick(["a", "main"]), message="More."),
            call("TaskStop", task_id="b"),
        ]
        return pick([children, children, children, steering, [job, *children]])


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    seed=st.integers(),
    usd=st.sampled_from([0.05, 0.3, 1, 5, 100]),
    price=st.builds(Price, st.floats(0.1, 10), st.floats(0.1, 50)),
    places=st.integers(1, 8),
    stop_after=st.sampled_from([None, None, None, 10, 40, 120]),
)
def test_random_trees_keep_the_budget_end_and_leave_nothing(
    project, home, seed, usd, price, places, stop_after
):
    write_agent(project, "nester", "tools: Agent, SendMessage, TaskStop, Bash")
    write_agent(project, "capped", "tools: Agent\nmaxBudgetUsd: 0.2\nmaxTurns: 2")
    limit(home, max_agents=12)
    model, seen = Chaos(seed, price, f"sleeper-{os.getpid()}"), []

    async def run():
        def follow(event):
            seen.append(event)
            if len(seen) == stop_after:
                runtime.stop()

        options = {
            "max_budget_usd": usd,
            "concurrency": places,
            "permission_mode": "auto",
            "on_event": follow,
        }
        async with asyncio.timeout(60), depute.Runtime(model=model, **options) as runtime:
            runtime.prompt("main")
        assert asyncio.all_tasks() == {asyncio.current_task()}
        return runtime.reports

    reports = asyncio.run(run())
    assert model.billed <= usd
    assert model.billed - 1e-6 <= sum(each.cost_usd for each in reports) <= usd + 1e-6
    assert {each.id for each in reports} == {each.agent_id for each in seen}
    assert all("Bug." in each.error for each in reports if each.cause == "internal_error")
    assert model.marker not in subprocess.run(["ps", "-eo", "args"], capture_output=True, text=True).stdout


@pytest.mark.slow
def test_a_child_that_hangs_is_ended_in_time_for_its_parent_to_answer():
    parts = {"main": [[hand("hangs"), hand("sub")], heard], "hangs": [forever], "sub": ["Found it."]}
    (main, hung, _), _ = run_tree(parts, timeout=4)
    assert (main.status, "Found it." in main.text, hung.cause) == ("completed", True, "parent_timeout")


async def test_a_childs_time_stands_still_while_it_queues():
    clock = Clock(0.2, Clock(None, None))
    passed_the_queue = False
    with suppress(TimeoutError):
        async with clock.enforced():
            clock.start()
            with clock.queueing():
                await asyncio.sleep(0.4)
            passed_the_queue = True
            await forever(None)
    assert (passed_the_queue, clock.has_run_out, clock.was_cut_short) == (True, True, False)


async def test_trees_that_have_begun_go_ahead_of_those_that_have_not():
    async def delegate(_):
        await asyncio.sleep(0.05)
        return hand("sub")

    model = Cast({"top": [delegate, "Done."], "sub": ["Found."]})
    async with depute.Runtime(model=model, concurrency=1) as runtime:
        for _ in range(12):
            runtime.start("general-purpose", "top")
    steps = [(task_of(each), len(each.messages)) for each in model.requests]
    before_first_answer = steps[: steps.index(("top", 3))]
    assert before_first_answer.count(("top", 1)) < 12


@pytest.mark.slow
async def test_a_message_to_a_parent_that_ran_out_of_time_does_not_restart_its_child():
    model = Cast(
        {
            "main": [hand("sub"), lambda each: "Done." if "Report" in heard(each) else forever(each)],
            "sub": [forever],
        }
    )
    async with depute.Runtime(model=model, timeout=3) as runtime:
        main = await runtime.prompt("main")
        again = await runtime.send(main.id, "Report now.")
    assert (main.cause, again.status, len(model.of("sub"))) == ("timeout", "completed", 1)
