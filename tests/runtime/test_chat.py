"""What a person can do to a run, apart from any screen."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest

from depute import Runtime, UsageError
from depute.journal.letters import Letter, deliver
from depute.runtime.chat import Chat
from depute.testing import Price, ScriptedModel, call
from tests.mcp.server import logged
from tests.mcp.support import rogue
from tests.support.agents import write_agent
from tests.support.cli import depute
from tests.support.servers import ModelServer
from tests.support.trees import Cast, forever, hand, heard, until


class Person:
    def __init__(self, *answers):
        self.answers, self.offers = list(answers), []

    async def may_spend(self, more):
        self.offers.append(more)
        return self.answers.pop(0)


@asynccontextmanager
async def chatting(model, person=None, **options):
    async with asyncio.timeout(60), Chat(model=model, attendant=person or Person(), **options) as chat:
        yield chat
        chat.stop()


async def answered(chat, text):
    await chat.say(text, None)
    await until(lambda: not chat.is_at_work)
    return chat.reports[0]


def once_set(event, turn):
    async def wait(_):
        await event.wait()
        return turn

    return wait


def causes(chat):
    return {each.agent: each.cause for each in chat.reports}


async def test_a_new_prompt_is_answered_while_children_work(project):
    model = Cast({"main": [hand("slow", "Explore"), "Started.", "Four."], "slow": [forever]})
    async with chatting(model, concurrency=1) as chat:
        await chat.say("main go", None)
        await until(lambda: len(model.of("main")) == 2 and model.of("slow"))
        await chat.say("Two and two?", None)
        await until(lambda: len(model.of("main")) == 3)
        assert heard(model.of("main")[2]) == "Two and two?"
        assert "The user sees all" in model.of("main")[0].system
        assert "Nobody can answer" in model.of("slow")[0].system


async def test_an_interruption_stops_the_foreground_and_spares_the_background(project):
    finish = asyncio.Event()
    both = [hand("aside", "Explore"), hand("held", "Plan", run_in_background=False)]
    model = Cast({"main": [both, "Heard."], "aside": [once_set(finish, "Found it.")], "held": [forever]})
    async with chatting(model) as chat:
        await chat.say("main go", None)
        await until(lambda: model.of("aside") and model.of("held"))
        chat.interrupt()
        await until(lambda: "main" in causes(chat))
        assert causes(chat) == {"main": "stopped", "Plan": "stopped"}
        finish.set()
        await until(lambda: not chat.is_at_work)
        assert len(model.of("main")) == 1
        assert (await answered(chat, "And?")).status == "completed"
    news = heard(model.of("main")[1])
    assert all(each in news for each in ("Found it.", "cancelled", "And?", "interrupted your earlier work"))
    assert len(model.of("held")) == 1


async def test_after_an_interruption_a_prompt_does_not_wait_for_the_background(project):
    model = Cast(
        {
            "main": [
                hand("aside", "Explore"),
                lambda each: "Yes." if "Now" in heard(each) else forever(each),
            ],
            "aside": [forever],
        }
    )
    async with chatting(model) as chat:
        await chat.say("main go", None)
        await until(lambda: len(model.of("main")) == 2)
        chat.interrupt()
        await until(lambda: chat.reports)
        await chat.say("Now this.", None)
        await until(lambda: len(model.of("main")) == 3)
        assert causes(chat) == {}
    assert causes(chat) == {"main": "stopped", "Explore": "parent_ended"}


async def test_a_child_that_is_sent_to_the_background_reports_later(project):
    finish = asyncio.Event()
    held = hand("held", "Explore", run_in_background=False)
    model = Cast({"main": [held, "Waiting.", "Done."], "held": [once_set(finish, "Found it.")]})
    async with chatting(model) as chat:
        assert chat.send_to_background() == 0
        await chat.say("main go", None)
        await until(lambda: model.of("held"))
        assert chat.send_to_background() == 1
        await until(lambda: len(model.of("main")) == 2)
        finish.set()
        await until(lambda: not chat.is_at_work)
    assert "is at work" in heard(model.of("main")[1])
    assert "Found it." in heard(model.of("main")[2])


async def test_stopping_the_main_agent_ends_its_children_for_good(project):
    model = Cast({"main": [hand("slow", "Explore"), "Started.", "Fine."], "slow": [forever]})
    async with chatting(model) as chat:
        await chat.say("main go", None)
        await until(lambda: len(model.of("main")) == 2 and model.of("slow"))
        chat.stop_agent(next(iter(chat.stored.summaries())).id)
        await until(lambda: not chat.is_at_work)
        assert (await answered(chat, "Never mind.")).text == "Fine."
    assert len(model.of("slow")) == 1


async def test_compacting_asks_only_for_notes_and_keeps_what_the_user_said(project):
    model = ScriptedModel([call("Read", file_path="app.py"), "It is 42.", "LIMIT is 42.", "Yes."])
    async with chatting(model) as chat:
        with pytest.raises(UsageError, match="no conversation"):
            await chat.compact("")
        await answered(chat, "What is the limit?")
        await chat.compact("keep the numbers")
        assert len(model.requests) == 3
        assert "keep the numbers" in model.requests[2].messages[0].text
        assert (await answered(chat, "Sure?")).text == "Yes."
    (message,) = model.requests[3].messages
    assert all(each in message.text for each in ("What is the limit?", "LIMIT is 42.", "Sure?"))
    assert "def double" not in message.text


async def test_compacting_does_not_make_interrupted_work_complete(project):
    model = ScriptedModel(lambda request: forever(request) if request.tools else "Notes.")
    async with chatting(model) as chat:
        await chat.say("Go.", None)
        await until(lambda: model.requests)
        chat.interrupt()
        await until(lambda: not chat.is_at_work)
        await chat.compact("")
        assert causes(chat) == {"main": "stopped"}


async def test_a_reload_finds_new_agents_and_rules_and_stores_the_mode(project):
    model = Cast(
        {
            "main": [
                "Hello.",
                call("Read", file_path="app.py"),
                hand("sub", "fresh", run_in_background=False),
                "Done.",
            ],
            "sub": ["Hi."],
        }
    )
    async with chatting(model, trust=True, permission_mode="auto") as chat:
        await answered(chat, "main hello")
        write_agent(project, "fresh", "tools: Read")
        (project / ".claude/settings.json").write_text(
            json.dumps({"permissions": {"deny": ["Read(app.py)"]}})
        )
        await chat.reload(permission_mode="default")
        assert (await chat.outlook(None)).mode == "default"
        assert chat.stored.manifest().options["permission_mode"] == "default"
        report = await answered(chat, "Ask @agent-fresh")
    assert [each.tool_name for each in report.denials] == ["Read"]
    assert causes(chat) == {"main": None, "fresh": None}


async def test_a_limit_that_a_reload_cannot_change_is_not_passed_over_in_silence(project):
    events = []
    async with chatting(ScriptedModel([]), trust=True, on_event=events.append) as chat:
        (project / ".depute.toml").write_text("[limits]\nmax_budget_usd = 1")
        await chat.reload()
        await chat.reload()
    assert ["next conversation" in each.text for each in events] == [True]


async def test_a_reload_that_is_refused_changes_nothing(project):
    model = ScriptedModel(forever)
    async with chatting(model, permission_mode="default") as chat:
        with pytest.raises(UsageError, match="nonsense"):
            await chat.reload(model="nonsense")
        await chat.say("Go.", None)
        with pytest.raises(UsageError, match="at work"):
            await chat.reload(permission_mode="plan")
        outlook = await chat.outlook(None)
    assert (outlook.model, outlook.mode) == ("scripted", "default")


@pytest.mark.parametrize("by_letter", [False, pytest.param(True, marks=pytest.mark.slow)])
async def test_another_model_takes_the_conversation_over(project, monkeypatch, by_letter):
    with ModelServer(["One.", "Two."]) as server:
        for name, value in server.environ().items():
            monkeypatch.setenv(name, value)
        async with chatting("haiku") as chat:
            main = (await answered(chat, "First.")).id
            await chat.reload(model="opus")
            if by_letter:
                await asyncio.to_thread(deliver, chat.stored, Letter(main, "Second."))
            else:
                await chat.say("Second.", None)
            await until(lambda: not chat.is_at_work)
    assert [each.model.split("-")[1] for each in server.requests] == ["haiku", "opus"]
    assert server.requests[1].prompts == ["First.", "Second."]


async def test_a_prompt_that_cannot_run_is_refused_to_its_sender(project):
    async with chatting(ScriptedModel(["Fine."]), disallowed_tools=["Agent(Explore)"]) as chat:
        for wrong in ("Ask @agent-nobody", "Ask @agent-Explore"):
            with pytest.raises(UsageError, match=wrong.partition("-")[2]):
                await chat.say(wrong, None)
        assert (await answered(chat, "Hello.")).text == "Fine."


@pytest.mark.slow
@pytest.mark.parametrize("waits", [True, False])
async def test_an_interruption_while_servers_start_costs_no_tool_and_no_prompt(project, tmp_path, waits):
    log, ready, model = tmp_path / "log", tmp_path / "ready", ScriptedModel(lambda _: "Fine.")
    config = json.dumps({"mcpServers": {"slow": rogue(log=log, until=ready)}})
    async with chatting(model, mcp_config=[config]) as chat:
        first = asyncio.create_task(chat.say("First.", None))
        await until(lambda: logged(log, "start"))
        chat.interrupt()
        if waits:
            await first
            await until(lambda: not chat.is_at_work)
        ready.touch()
        assert (await answered(chat, "Second.")).text == "Fine."
        await first
        starts = logged(log, "start")
        await chat.reload(permission_mode="acceptEdits")
        await answered(chat, "Third.")
        assert logged(log, "start") == starts
    assert "Second." in heard(model.requests[0])
    assert "mcp__slow__act" in [tool.name for tool in model.requests[0].tools]


@pytest.mark.parametrize("turns", [1, 2, 5, 20])
async def test_a_prompt_at_any_moment_after_an_interruption_is_answered(project, turns):
    model = ScriptedModel(lambda each: "Fine." if "Second." in heard(each) else forever(each))
    async with chatting(model, bare=True, permission_mode="default") as chat:
        chat.prompt("First.")
        for _ in range(turns):
            await asyncio.sleep(0)
        chat.interrupt()
        assert (await answered(chat, "Second.")).text == "Fine."


@pytest.mark.slow
async def test_another_process_can_continue_and_stop_the_main_agent(project):
    model = ScriptedModel(lambda each: forever(each) if "Outside." in heard(each) else "Fine.")
    async with chatting(model) as chat:
        main = (await answered(chat, "First.")).id
        assert (await asyncio.to_thread(depute, "tasks", "send", main, "Outside.")).returncode == 0
        await until(lambda: len(model.requests) == 2)
        stopping = await asyncio.to_thread(depute, "tasks", "stop", chat.id)
        assert (stopping.returncode, causes(chat)) == (0, {"main": "stopped"})


def reading(price):
    return ScriptedModel(
        lambda each: call("Read", file_path="app.py", offset=len(each.messages)), price=price
    )


async def test_each_yes_adds_the_limit_again_and_no_holds_the_sum(project):
    person = Person(True, True, False, False)
    async with chatting(reading(Price(input=10, output=10)), person, max_budget_usd=0.5) as chat:
        report = await answered(chat, "Go.")
        assert [each.usd for each in person.offers] == [0.5] * 3
        assert report.cause == "max_budget"
        assert 1 < report.cost_usd <= 1.5
        await chat.reload()
        await answered(chat, "More.")
        assert len(person.offers) == 4
        await chat.compact("")
        assert chat.stored.summaries()[0].bill.cost_usd <= 1.5


async def test_an_agents_own_budget_is_not_put_to_the_user(project):
    write_agent(project, "thrifty", "tools: Read\nmaxBudgetUsd: 0.05")
    async with chatting(reading(Price(input=10, output=10)), person := Person()) as chat:
        assert (await chat.run("thrifty", "Go.")).cause == "max_budget"
    assert person.offers == []


async def test_a_refusal_marks_only_the_prompt_that_met_it(project):
    model = ScriptedModel([call("Write", file_path="new.py", content=""), "I may not.", "Four."])
    async with chatting(model, permission_mode="default", approve=lambda _: False) as chat:
        assert (await answered(chat, "Write it.")).cause == "denied"
        assert (await answered(chat, "Two and two?")).status == "completed"


async def test_a_conversation_that_began_in_a_script_learns_that_someone_answers(project):
    model = ScriptedModel(["One.", "Two."])
    async with Runtime(model=model) as script:
        await script.prompt("First.")
    async with chatting(model, resume=script.id) as chat:
        await answered(chat, "Second.")
    assert "Nobody can answer" not in model.requests[1].system
    assert all(each in model.requests[1].messages[0].text for each in ("First.", "One.", "Second."))


@pytest.mark.parametrize("may_delegate", [True, False])
async def test_the_prompt_speaks_of_agents_only_to_one_that_can_start_them(project, may_delegate):
    model = ScriptedModel(["Four."])
    async with chatting(model, tools=["Read", *["Agent"] * may_delegate]) as chat:
        await answered(chat, "Two and two?")
    told = [each in model.requests[0].system for each in ("Hand a task to an agent", "Agents run in")]
    assert told == [may_delegate] * 2
