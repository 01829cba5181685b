"""The slash commands that act on the conversation."""

import asyncio
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

import depute
from depute.core.errors import UsageError
from depute.runtime.chat import Chat
from depute.testing import ModelError, ScriptedModel
from depute.tui.commands.desk import words_of
from tests.support.agents import write
from tests.support.commands import conversation, printed_by, refusal_of, restarted_by
from tests.support.plugins import write_plugin
from tests.support.servers import Call, ModelServer, set_environ
from tests.support.trees import Cast, forever, hand, hand_on_wire, on_wire
from tests.support.tui import at_the_terminal

SKILL = "---\ndescription: {}\n---\nBODY of it, for $ARGUMENTS\n"


async def test_help_lists_commands_skills_and_keys_and_a_slip_reaches_no_model(project):
    write(project / ".claude/skills/deploy/SKILL.md", SKILL.format("Ship [bold]it"))
    async with at_the_terminal({}) as user:
        text = await printed_by(user, "/help")
        assert all(each in text for each in ("/review [ARGS]", "/deploy", "Ship [bold]it", "Shift+Tab"))
        assert "Did you mean '/deploy'?" in await refusal_of(user, "/deplyo now")
        assert not user.model.requests


@pytest.mark.slow
async def test_skills_and_paths_go_to_the_main_agent_and_a_built_in_wins(project, tmp_path):
    plugin = write_plugin(tmp_path / "kit", {"skills/cost/SKILL.md": SKILL.format("Counts.")})
    script = {"/kit:cost": ["One.", "Two.", "Three.", "Four."]}
    async with at_the_terminal(script, plugin_dirs=[plugin]) as user:
        assert "Nothing is spent" in await printed_by(user, "/cost")
        assert "takes no arguments" in await refusal_of(user, "/cost beans")
        write(project / ".claude/skills/late/SKILL.md", SKILL.format("Came late."))
        prompts = {"/kit:cost beans": "One.", "/etc/hosts is wrong": "Two.", "/etc is full": "Three."}
        for prompt, reply in (prompts | {"/late peas": "Four."}).items():
            await user.say(prompt)
            await user.sees(reply)
        heard = "\n".join(each.text for each in user.model.requests[-1].messages)
        assert all(each in heard for each in (*prompts, "BODY of it, for beans", "BODY of it, for peas"))


@pytest.mark.slow
async def test_model_changes_only_to_one_that_can_be_used_and_cost_tells_them_apart(project, monkeypatch):
    look = [Call("Read", {"file_path": "big.txt"}), "Found."]
    write(project / "big.txt", "A line of some length.\n" * 500)
    parts = {"main": [hand_on_wire("look", run_in_background=False), "Done.", "Again."], "look": look}
    with ModelServer(on_wire(parts)) as server:
        set_environ(monkeypatch, server.environ())
        async with at_the_terminal("sonnet", max_budget_usd=7) as user:
            await user.say("main go")
            await user.rests()
            assert "Did you mean 'haiku'?" in await refusal_of(user, "/model haikku")
            assert "OPENAI_API_KEY" in await refusal_of(user, "/model openai:gpt-5")
            assert user.session.outlook.model == "claude-sonnet-5-5"
            await user.say("/model")
            await user.sees("claude-sonnet-5-5 (in use)", "anthropic:haiku", "Another")
            await user.press("up", "enter")
            await user.sees("PROVIDER:MODEL")
            await user.say("haiku")
            await user.sees("goes on with claude-haiku-5-5")
            await user.say("more")
            await user.until(lambda: len(user.session.feed.main.by_model) == 2)
            await user.rests()

            rows = {
                line.split()[0]: line.split()
                for line in (await printed_by(user, "/cost")).split("\n")
                if line
            }
            assert {"general-purpose", "total", "claude-sonnet-5-5", "claude-haiku-5-5"} <= rows.keys()
            receipt, main = user.agent("general-purpose").receipt, user.session.feed.main
            assert rows["Saved"][3] == f"{receipt.tokens_read - receipt.tokens_returned:,}" != "0"
            assert rows["Context"][5] == f"{main.context_tokens:,}"
            spent = main.bill.cost_usd + receipt.cost_usd
            assert rows["Budget:"][1] == f"${7 - spent:.2f}"


@pytest.mark.slow
async def test_compact_gives_its_focus_to_the_model(project):
    model = ScriptedModel(["Hello.", "A summary."])
    async with at_the_terminal(model) as user:
        assert "no conversation" in await refusal_of(user, "/compact")
        await user.say("main go")
        await user.rests()
        await user.say("/compact the parser")
        await user.sees("starts afresh")
        assert "the parser" in model.requests[-1].messages[-1].text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second", "outcome", "times"),
    [
        (forever, lambda _: "Notes.", "Interrupted", 1),
        (forever, forever, "Interrupted", 2),
        (lambda _: ModelError("Down."), lambda _: "Notes.", "Down.", 1),
        (lambda _: ModelError("Down."), lambda _: ModelError("Down."), "Down.", 2),
    ],
)
async def test_compacting_tells_of_its_own_ending_and_not_the_one_before(
    project, first, second, outcome, times
):
    turns = iter([lambda _: "Hello.", first, second])
    model = ScriptedModel(lambda request: next(turns)(request))
    async with at_the_terminal(model, size=(80, 40)) as user:
        for number, (text, turn) in enumerate([("go", None), ("more", first), ("/compact ", second)], 1):
            await user.say(text)
            await user.until(lambda number=number: len(model.requests) == number)
            if turn is forever:
                await user.press("escape")
            await user.until(lambda number=number: user.screen.count(" tokens\n") == number)
        assert user.screen.count(outcome) == times


@pytest.mark.slow
async def test_esc_stops_compacting_and_keeps_the_history(project):
    turns = iter([lambda _: "Hello.", forever, lambda _: "Still here."])
    async with at_the_terminal(ScriptedModel(lambda request: next(turns)(request))) as user:
        await user.say("main go")
        await user.rests()
        await user.say("/compact ")
        await user.until(lambda: len(user.model.requests) == 2)
        await user.press("escape")
        await user.until(lambda: not user.session._chat.is_at_work)
        await user.say("more")
        await user.sees("Still here.")
        assert "Hello." in [each.text for each in user.model.requests[-1].messages]


@pytest.mark.slow
async def test_clear_asks_before_it_stops_agents_and_the_old_conversation_can_be_resumed(project):
    script = {"main": [hand("look", "Explore"), "Started."], "look": [forever], "fresh": ["New here."]}
    async with at_the_terminal(script, permission_mode="bypassPermissions") as user:
        await user.say("main go")
        await user.sees("Started.")
        old = user.session
        await user.say("/clear")
        await user.sees("Begin a new conversation?")
        await user.press("enter")
        await user.until(lambda: user.app.screen is user.app.workbench)
        assert user.session is old
        assert user.agent("Explore").is_at_work

        await user.say("/clear")
        await user.sees("Begin a new conversation?")
        await restarted_by(user, user.press("down", "enter"))
        assert (user.session.outlook.mode, user.session.setup.trusted) == ("bypassPermissions", True)
        await user.say("fresh start")
        await user.rests()
        assert "main go" not in conversation(user)

        await user.until(lambda: not old.run.is_live)
        await user.say("/resume")
        await user.sees("main go")
        await user.type("main go")
        await user.until(lambda: user.app.screen.query_one("OptionList").option_count == 1)
        await restarted_by(user, user.press("enter"))
        assert user.session.run.id == old.run.id
        await user.sees("Started.")


@pytest.mark.slow
async def test_leave_that_a_resumed_run_brought_does_not_pass_to_a_new_one(project):
    model = Cast({"main": [forever]})
    async with depute.Runtime(model=model, trust=True, permission_mode="bypassPermissions") as runtime:
        runtime.prompt("main go")
        while not model.requests:
            await asyncio.sleep(0.01)
        runtime.stop()
    async with at_the_terminal(model, trust=None, resume=runtime.id) as user:
        assert (user.session.outlook.mode, user.session.setup.trusted) == ("bypassPermissions", True)
        await restarted_by(user, user.say("/clear"))
        assert user.session.outlook.mode != "bypassPermissions"
        assert not user.session.setup.trusted


@pytest.mark.slow
@pytest.mark.parametrize("command", ["/exit", "/quit"])
async def test_leaving(project, command):
    async with at_the_terminal({}) as user:
        assert user.app.return_code is None
        await user.say(command)
        await user.until(lambda: user.app.return_code == 0)


@given(st.lists(st.text().filter(lambda each: "\0" not in each and not each.startswith("~/"))))
def test_quoted_words_come_through_unchanged(words):
    assert words_of(shlex.join(words)) == words


def test_words_that_cannot_be_read(home):
    assert words_of("~/a $HOME * `b`") == [f"{home}/a", "$HOME", "*", "`b`"]
    with pytest.raises(UsageError, match="no closing quotation"):
        words_of("it's")


@pytest.mark.slow
async def test_what_waits_for_the_next_prompt_is_no_argument_of_a_skill(project):
    write(project / ".claude/skills/fix/SKILL.md", SKILL.format("Mends."))
    async with at_the_terminal({"/fix": ["One.", "Two."]}) as user:
        user.session.for_next_prompt.append("A review found nothing.")
        for prompt, reply in {"/fix 12": "One.", "And now?": "Two."}.items():
            await user.say(prompt)
            await user.sees(reply)
    assert ["A review" in each.messages[-1].text for each in user.model.requests] == [False, True]


@pytest.mark.slow
async def test_plan_runs_although_the_prompt_leaves_a_block_of_code_open(project):
    script = {"Have": ["A plan."]}
    async with at_the_terminal(script, prompt="Mend this:\n```\nLIMIT = 42", permission_mode="plan") as user:
        await user.until(lambda: user.agent("Plan"))
        assert "LIMIT = 42" in user.model.requests[0].messages[0].text


async def test_model_refuses_the_embedded_one_where_it_is_not_installed(project, monkeypatch):
    monkeypatch.setattr("depute.providers.local._EXTRA", ["no_such_package"])
    async with Chat(model=ScriptedModel([])) as chat:
        with pytest.raises(UsageError, match="pip install"):
            await chat.reload(model="local")
