"""The official client drives a server in this process."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from mcp import Client, types
from mcp.server.lowlevel import Server

import depute
from depute.server import approvals
from depute.server.desk import Desk
from depute.server.tools import TOOLS
from depute.testing import ModelError, ScriptedModel, call
from tests.loop.test_budgets import Spendthrift
from tests.support.agents import write
from tests.support.serving import id_in, use
from tests.support.trees import forever, until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("project")]


@asynccontextmanager
async def served(model, *, wait=50, elicit=None, mode="auto", **options):
    async def list_tools(*_):
        return types.ListToolsResult(tools=TOOLS)

    desk = Desk({"model": model, **options}, wait, lambda _: None)
    server = Server("depute", on_list_tools=list_tools, on_call_tool=desk.call)
    try:
        async with asyncio.timeout(40), Client(server, mode=mode, elicitation_callback=elicit) as client:
            yield client
    finally:
        await desk.aclose()


def add_agent(project, name, fields="tools: Read", description="Does a job."):
    text = f"---\nname: {name}\ndescription: {description}\n{fields}\n---\nWork."
    write(project / f".claude/agents/{name}.md", text)


async def test_agents_are_listed_within_a_budget_and_under_the_rules(project):
    for number in range(300):
        add_agent(project, f"agent-{number}", description=f"Looks after topic{number}. " + "At length. " * 30)
    add_agent(project, "secret")
    model = ScriptedModel(["Done."])
    async with served(model, disallowed_tools=["Agent(secret)"]) as client:
        listing = await use(client, "list_agents")
        assert len(listing) < 6100
        assert listing.endswith("more. Find them with `query`.")
        assert (await use(client, "list_agents", query="topic299")).startswith("- agent-299: ")
        assert "- secret:" not in await use(client, "list_agents", query="secret")
        assert "may not start" in await use(client, "delegate", agent="secret", task="Go", fails=True)

        add_agent(project, "newcomer", description="Tunes zithers.")
        assert "newcomer" in await use(client, "list_agents", query="zithers")
        assert "completed" in await use(client, "delegate", agent="newcomer", task="Go")

        for wrong, answer in [
            ({"agent": "Explorr"}, "Explore"),
            ({"task": " "}, "The task is empty"),
            ({"model": "openai:gpt-5"}, "unknown field `model`"),
            ({"permission_mode": "bypassPermissions"}, "unknown field"),
            ({"owns": ["../elsewhere"], "wait_seconds": 0}, "elsewhere"),
        ]:
            arguments = {"agent": "Explore", "task": "Go"} | wrong
            assert answer in await use(client, "delegate", fails=True, **arguments)
        assert "no agent 'abc'" in await use(client, "follow_up", id="abc", message="Go", fails=True)
    assert len(model.requests) == 1


async def test_a_client_cannot_wait_longer_than_the_user_allows():
    async with served(ScriptedModel(forever), wait=0.05) as client:
        answer = await use(client, "delegate", agent="Explore", task="Go", wait_seconds=600)
        assert "is still at work" in answer


async def test_a_call_hears_only_of_its_own_agent():
    heard = []

    async def on_progress(_step, _total, message):
        heard.append(message)

    model = ScriptedModel(lambda request: "Done." if len(model.requests) > 1 else forever(request))
    async with served(model) as client:
        slow = asyncio.create_task(use(client, "delegate", agent="Plan", task="Go", on_progress=on_progress))
        await until(lambda: model.requests)
        for _ in range(12):
            await use(client, "delegate", agent="Explore", task="Go")
        slow.cancel()
    assert 0 < len(heard) < 12


async def test_agents_with_no_known_price_share_one_ceiling(project):
    write(project / ".depute.toml", "[limits]\nunpriced_tokens = 60000")
    spender = Spendthrift(1)
    async with served(ScriptedModel(spender, price=None)) as client:
        job = {"agent": "Explore", "task": "Go"}
        answers = await asyncio.gather(*(client.call_tool("delegate", job) for _ in range(5)))
    assert 30_000 < spender.billed.total_tokens <= 60_000
    for answer in answers:
        assert "of 60,000 tokens at no known price. One budget covers" in answer.content[0].text


async def test_the_number_of_agents_is_limited_but_they_can_go_on(project):
    write(project / ".depute.toml", "[limits]\nmax_agents = 1")
    async with served(ScriptedModel(["First.", "Second."])) as client:
        first = await use(client, "delegate", agent="Explore", task="Go")
        refusal = await use(client, "delegate", agent="Explore", task="Go", fails=True)
        assert refusal == "This server has started its limit of 1 agent. The user can restart it."
        assert "Second." in await use(client, "follow_up", id=id_in(first), message="More")


async def test_a_report_that_falls_short_says_why_and_what_to_do():
    turns = [ModelError("No credit."), ["One so far.", call("Read", file_path="app.py")], ModelError("Gone.")]
    async with served(ScriptedModel([*turns, "All found."])) as client:
        failed = await use(client, "delegate", agent="Explore", task="Go", fails=True)
        partial = await use(client, "delegate", agent="Explore", task="Go")
        whole = await use(client, "follow_up", id=id_in(partial), message="Go on")
    assert "failed (model_error). No credit." in failed
    assert "partial (model_error). Gone." in partial
    assert "One so far." in partial
    assert partial.endswith("The work is unfinished. `follow_up` continues it.]")
    assert "completed" in whole
    assert "unfinished" not in whole


def writes(count):
    return ScriptedModel(
        [*(call("Write", file_path=f"{each}.txt", content="") for each in range(count)), "Done."]
    )


async def test_many_questions_do_not_exhaust_a_call(project):
    async def elicit(*_):
        return types.ElicitResult(action="accept", content={"allow": True})

    async with served(writes(12), permission_mode="default", elicit=elicit) as client:
        paused = await use(client, "delegate", agent="general-purpose", task="Write")
        assert "A question waits for the user." in paused
        assert "completed" in await use(client, "collect", id=id_in(paused))
    assert len(list(project.glob("*.txt"))) == 12


async def test_without_elicitation_calls_are_denied_and_listed(project):
    async with served(model := writes(1), permission_mode="default") as client:
        report = await use(client, "delegate", agent="general-purpose", task="Write")
    assert "partial (denied)" in report
    assert "Denied: Write" in report
    assert "nobody is here to approve" in model.results[0].content
    assert not list(project.glob("*.txt"))


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_silence_refuses(project, monkeypatch, mode):
    async def elicit(*_):
        await asyncio.Event().wait()

    monkeypatch.setattr(approvals, "PATIENCE_SECONDS", 0.05)
    async with served(model := writes(2), permission_mode="default", elicit=elicit, mode=mode) as client:
        started = await use(client, "delegate", agent="general-purpose", task="Write", wait_seconds=0)
        await until(lambda: len(model.requests) == 3)
        assert "partial (denied)" in await use(client, "collect", id=id_in(started))
    assert ["no answer came" in each.content for each in model.results] == [True, True]
    assert not list(project.glob("*.txt"))


async def test_ids_outlive_their_server(project):
    async with served(ScriptedModel([call("Read", file_path="app.py"), "It is 42."])) as client:
        old = id_in(await use(client, "delegate", agent="general-purpose", task="LIMIT?", read_only=True))

    async with served(ScriptedModel([]), disallowed_tools=["Agent(general-purpose)"]) as client:
        assert "It is 42." in await use(client, "collect", id=old)
        assert "may not start" in await use(client, "follow_up", id=old, message="Why?", fails=True)

    model = ScriptedModel([call("Write", file_path="new.txt", content=""), "See app.py:1.", "Again."])
    async with served(model, permission_mode="acceptEdits") as client:
        report = await use(client, "follow_up", id=old, message="Where?")
        assert id_in(report) != old
        assert "Unverified" not in report
        assert id_in(await use(client, "follow_up", id=old, message="More")) == id_in(report)
        assert "Again." in await use(client, "collect", id=old)
    assert "LIMIT = 42" in model.results[0].content
    assert not (project / "new.txt").exists()


async def test_what_cannot_be_taken_from_another_run_says_so(tmp_path):
    async def refusal(client, agent_id):
        return await use(client, "follow_up", id=agent_id, message="More", fails=True)

    (elsewhere := tmp_path / "elsewhere").mkdir()
    foreign = await asyncio.to_thread(
        depute.run, "Explore", "Go", model=ScriptedModel(["Hi."]), cwd=elsewhere
    )
    model = ScriptedModel(lambda request: forever(request) if len(model.requests) > 1 else "Done.")
    async with served(unused := ScriptedModel([])) as client:
        async with served(model, permission_mode="acceptEdits") as other:
            apart = id_in(
                await use(other, "delegate", agent="general-purpose", task="Go", isolation="worktree")
            )
            busy = id_in(await use(other, "delegate", agent="Explore", task="Go", wait_seconds=0))
            assert "still under way" in await use(client, "stop", id=busy, fails=True)
        assert "`depute resume " in await refusal(client, busy)
        assert f"`depute tasks send {apart} MESSAGE`" in await refusal(client, apart)
        for unknown in (foreign.id, apart[:8], "*"):
            assert "There is no agent" in await refusal(client, unknown)
    assert not unused.requests
