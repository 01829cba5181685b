import asyncio
import json
import os
import shutil
import time

import pytest

import depute
from depute.core.errors import UsageError
from depute.journal.runs import Runs
from depute.runtime import first_model
from depute.runtime.places import find_places
from depute.runtime.setup import load_setup
from depute.settings.trust import is_trusted
from depute.testing import ScriptedModel
from depute.tui.start.stakes import stakes_of
from depute.views.conversations import outlines
from tests.support.commands import restarted_by
from tests.support.servers import ModelServer, set_environ
from tests.support.trees import forever, hand
from tests.support.tui import at_the_terminal


def agreeable():
    return ScriptedModel(lambda _: "Yes.")


def furnish(project, *events, **settings):
    hooks = {event: [{"hooks": [{"type": "command", "command": f"touch {project}/ran"}]}] for event in events}
    (project / ".claude/agents").mkdir(parents=True)
    (project / ".claude/settings.json").write_text(json.dumps({"hooks": hooks, **settings}))


async def converse(prompt, **options):
    async with depute.Runtime(model=agreeable(), **options) as runtime:
        await runtime.prompt(prompt)
    return next(Runs(find_places().state).latest(None))


async def begins(user):
    await user.until(lambda: user.app.workbench and user.app.workbench.composer.has_focus)


@pytest.fixture
def server(monkeypatch):
    with ModelServer(lambda _: "Yes.") as server:
        set_environ(monkeypatch, server.environ())
        yield server


def test_the_stakes_are_concrete(project):
    furnish(project, "PreToolUse", permissions={"allow": ["Bash(npm:*)"]}, env={"A": "1"})
    (project / ".mcp.json").write_text('{"mcpServers": {"db": {"command": "npx", "args": ["db"]}}}')
    (project / ".depute.toml").write_text("[limits]\nmax_budget_usd = 900")
    (project / ".claude/agents/a.md").write_text("---\nname: a\ndescription: d\nmemory: project\n---\nGo.")
    (project / ".claude/commands").mkdir()
    (project / ".claude/commands/ship.md").write_text("See !`date`")
    stakes = stakes_of(load_setup({}))
    assert stakes.has_guard
    assert stakes.lines == [
        f"Hook on PreToolUse: touch {project}/ran",
        "MCP server db: npx db",
        'Variables: {"A": "1"}',
        "Allowed without asking: Bash(npm:*)",
        "Setting: limits.max_budget_usd in .depute.toml",
        "Agents with memory: a",
        "Skills that run commands or allow calls: ship",
    ]


def test_restrictions_and_plain_agents_put_nothing_at_stake(project):
    furnish(project, permissions={"deny": ["Bash"], "defaultMode": "plan"})
    (project / ".claude/agents/a.md").write_text("---\nname: a\ndescription: d\nmodel: sonnet\n---\nGo.")
    assert stakes_of(load_setup({})).lines == []


async def test_going_on_untrusted_runs_nothing(project):
    furnish(project, "PreToolUse", "SessionStart", env={"A": "[red]\x1b[2J"})
    async with at_the_terminal(agreeable(), trust=None, waits=False) as user:
        await user.sees("Trust this folder?", "without its guard hook", "Hook on PreToolUse")
        await user.press("pagedown")
        await user.sees("[red]")
        assert "\x1b" not in user.screen
        await user.press("enter")
        await user.sees("without the project's hooks")
        await begins(user)
        await user.say("hello")
        await user.rests()
    assert not (project / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize(("downs", "is_kept"), [(1, False), (2, True)])
async def test_trusting(project, downs, is_kept):
    furnish(project, "SessionStart")
    async with at_the_terminal(agreeable(), trust=None, waits=False, prompt="hello") as user:
        await user.sees("Trust this folder?")
        assert not (project / "ran").exists()
        await user.press(*["down"] * downs, "enter")
        await begins(user)
        await user.rests()
    assert (project / "ran").exists()
    assert is_trusted(find_places()) == is_kept


@pytest.mark.slow
async def test_trust_is_about_the_folder_of_a_resumed_run(project, tmp_path):
    (other := tmp_path / "other").mkdir()
    furnish(other, "SessionStart")
    run = await converse("hello", cwd=other)
    async with at_the_terminal(agreeable(), trust=None, waits=False, resume=run.id) as user:
        await user.sees("Trust this folder?")
        await user.press("down", "down", "enter")
        await begins(user)
    assert is_trusted(find_places(other))
    assert not is_trusted(find_places())


@pytest.mark.slow
async def test_the_first_model_is_checked_and_saved(project, server):
    async with at_the_terminal(None, trust=None, waits=False) as user:
        await user.sees("with the key in ANTHROPIC", "6.2 GB", "subscriptions", "OPENAI_API_KEY")
        await user.press("end", "up", "enter")
        await user.sees("Never type a key")
        await user.say("sonet")
        await user.sees("Unknown model")
        await user.press("ctrl+u")
        await user.say("haiku")
        await begins(user)
        assert "haiku" in user.session.outlook.model
    assert "haiku" in load_setup({}).settings.model


async def test_a_model_that_cannot_work_is_refused(project, server, monkeypatch):
    monkeypatch.setattr("depute.providers.local._EXTRA", ["no_such_package"])
    setup = load_setup({})
    assert "pip install" in (await first_model.find_offers(setup))[-1].about
    for name, reason in {"local": "pip install", "openai": "OPENAI_API_KEY", " ": "Type"}.items():
        with pytest.raises(UsageError, match=reason):
            first_model.checked_model(name, setup)


async def test_damaged_runs_hide_no_other(project):
    _, torn, broken = [await converse(prompt) for prompt in ("whole", "torn", "broken")]
    (broken.folder / "run.json").write_text("{")
    with next(torn.journals()).open("a") as file:
        file.write("nonsense\n")
    found = [(each.first_prompt, each.agents, each.state) for each in outlines(find_places())]
    assert found == [("torn", 1, "damaged"), ("whole", 1, "")]


@pytest.mark.slow
async def test_picking_a_run(project):
    old, live = await converse("the [red]old\x1b one"), await converse("the live one")
    for number in range(300):
        shutil.copytree(live.folder, live.folder.with_name(f"copy-{number}"), copy_function=shutil.copy)
    for path in live.journals():
        os.utime(path, (time.time() + 60,) * 2)
    await asyncio.to_thread(live.hold)
    async with at_the_terminal(agreeable(), picks_a_run=True, waits=False) as user:
        await user.sees("[live] the live one", "1 agent")
        await user.press("enter")
        await user.sees("open already")
        await user.type("old")
        await user.sees("the [red]old\\x1b one")
        await user.press("enter")
        await begins(user)
        await user.sees(f"Resumed {old.id}")
        assert "interrupted" not in user.screen
    live.release()


@pytest.mark.slow
async def test_resuming_says_that_interrupted_agents_go_on(project):
    script = {"main": [hand("look", "Explore"), "Started."], "look": [forever]}
    async with at_the_terminal(script, prompt="main") as user:
        await user.sees("Started.")
    async with at_the_terminal(script, picks_a_run=True, waits=False) as user:
        await user.sees("2 agents", "[interrupted] main")
        await user.press("enter")
        await user.sees("go on with your next prompt")


@pytest.mark.slow
async def test_with_no_run_to_pick(project):
    async with at_the_terminal(agreeable(), picks_a_run=True) as user:
        assert "no conversation to continue" in str(user.app.failure)


@pytest.mark.slow
async def test_going_to_a_run_in_another_folder_asks_about_that_folder(project, tmp_path):
    (other := tmp_path / "other").mkdir()
    furnish(other, "SessionStart", "UserPromptSubmit")
    run = await converse("hello", cwd=other)
    async with at_the_terminal(agreeable()) as user:
        await user.say(f"/resume {run.id}")
        await user.sees("Trust this folder?")
        await restarted_by(user, user.press("enter"))
        await user.say("again")
        await user.until(lambda: user.model.requests)
        assert (user.session.run.id, user.session.setup.trusted) == (run.id, False)
    assert not (other / "ran").exists()
