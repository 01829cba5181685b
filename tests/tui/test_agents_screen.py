"""The screen of `/agents`."""

import json
import shlex
import sys
from contextlib import nullcontext

import pytest
from textual.events import Key

from depute.authoring.tool_choice import BUILT_IN_CHOICES
from depute.testing import ScriptedModel
from depute.tui.commands.agents.tools import Checklist
from tests.support.agents import write, write_agent
from tests.support.trees import hand
from tests.support.tui import at_the_terminal

EDITOR = """
import pathlib, sys
file = pathlib.Path(sys.argv[1])
file.write_text(file.read_text().replace("\\n", "\\ncolour: x\\n", 1))
"""


async def find(user, words):
    await user.say("/agents ")
    await user.sees("Enter use")
    await user.type(words)


async def settles(user, *texts):
    await user.sees(*texts, "Enter use")


def tools_in(user, name):
    tools = user.session.setup.library.scan().find(name).agent.tools
    return tools and tuple(map(str, tools))


async def test_it_lists_scope_shadowing_and_problems_as_text_and_gives_a_mention(project, home):
    hostile = '---\nname: twin\ndescription: "[bold]Loud\\e[2J [/x]"\n---\nGo.\n'
    write(project / ".claude/agents/twin.md", hostile)
    write_agent(home, "twin")
    write(project / ".claude/agents/broken.md", "No frontmatter.\n")
    async with at_the_terminal({}) as user:
        await find(user, "")
        await user.sees("1 rejected", "1 shadowed", "rejected: line 1:", "[bold]Loud\\x1b[2J [/x]")
        await user.type("twin")
        await user.sees("2 agents", "Hides ")
        await user.press("down", "enter")
        await user.sees("Hidden by", "This file is shadowed")
        await user.press("up", "enter")
        await user.until(lambda: user.app.workbench.composer.text == "@agent-twin ")


@pytest.mark.slow
async def test_every_one_of_2000_files_can_be_reached(project):
    for number in range(2000):
        write_agent(project, f"agent-{number:04}")
    async with at_the_terminal({}) as user:
        await find(user, "project agent-")
        await user.sees("2,000 agents")
        await user.press("pagedown", "pagedown", "pagedown")
        await user.sees(user.app.screen._rows.current.name + "  ")
        assert "agent-0000" not in user.screen
        await user.type("1999")
        await user.sees("\u25001 agent\u2500", "agent-1999  ")


@pytest.mark.slow
async def test_inspect_shows_the_exact_prompt(project):
    write_agent(project, "mine", "tools: Read", body="Count the [b]beans.")
    async with at_the_terminal({}, size=(120, 60)) as user:
        await find(user, "mine")
        await user.press("ctrl+o")
        await user.sees("Count the [b]beans.", "Arrows scroll")


@pytest.mark.slow
async def test_a_new_agent_serves_the_next_prompt(project):
    write_agent(project, "taken")
    script = {"main": [hand("job", "fresh", run_in_background=False), "Done."], "job": ["Did it."]}
    async with at_the_terminal(script) as user:
        await find(user, "")
        await user.press("ctrl+n")
        await user.sees("for whom?")
        await user.press("enter")
        await user.sees("Its name")
        await user.say("taken")
        await user.sees("already")
        await user.say("fresh")
        await user.sees("When should it be used?")
        await user.say("Use to check SQL.")
        await user.sees("Start from")
        await user.press("enter")
        await user.sees("Enter saves: Read, Grep, Glob")
        await user.press("down", "down", "space", "enter")
        await settles(user, "Created")
        assert tools_in(user, "fresh") == ("Read", "Glob")
        assert (project / ".claude/evals/fresh.yaml").exists()
        await user.press("escape")
        await user.say("main go")
        await user.rests()
        assert user.agent("fresh").status == "completed"


@pytest.mark.slow
async def test_the_conversations_model_drafts_an_agent(project, home):
    draft = {
        "name": "other-name",
        "description": "Use to check every query.",
        "job": "Check the queries.",
        "steps": ["Find each query.", "Read it closely."],
        "report": "List the slow ones.",
        "changes_files": False,
        "runs_commands": True,
        "uses_the_web": False,
    }
    async with at_the_terminal(ScriptedModel([json.dumps(draft)])) as user:
        await find(user, "")
        await user.press("ctrl+n")
        await user.sees("for whom?")
        await user.press("down", "enter")
        await user.sees("Its name")
        await user.say("sql")
        await user.sees("When should it be used?")
        await user.say("check queries")
        await user.sees("Start from")
        await user.press("end", "enter")
        await user.sees("Enter saves: Read, Grep, Glob, Bash")
        await user.press("enter")
        await settles(user, "Created")
        assert "Read it closely." in (home / ".claude/agents/sql.md").read_text()
        assert user.agent("agent-drafter").bill.usage.total_tokens


@pytest.mark.slow
async def test_the_checklist_keeps_rules_and_tells_all_from_none(project):
    write_agent(project, "mine", "tools: Bash(git diff:*), Unheard")

    async def choose(*keys, saves):
        await user.press("ctrl+t")
        await user.sees("Space ticks")
        await user.press(*keys)
        await user.sees(f"Enter saves: {saves}")
        await user.press("enter")
        await settles(user, "Changed", "Checked 1 file")
        return tools_in(user, "mine")

    async with at_the_terminal({}, size=(160, 50)) as user:
        await find(user, "mine")
        kept = await choose("down", "down", "down", "space", saves="Bash(git diff:*), Unheard, Read")
        assert kept == ("Bash(git diff:*)", "Unheard", "Read")
        assert await choose("space", saves="all") is None
        assert await choose("space", saves="none") == ()


@pytest.mark.slow
async def test_editing_a_bundled_agent_edits_a_copy_and_lints_it(project, monkeypatch):
    monkeypatch.setenv("EDITOR", shlex.join([sys.executable, "-c", EDITOR]))
    async with at_the_terminal({}, size=(160, 50)) as user:
        monkeypatch.setattr(user.app, "suspend", nullcontext)  # The pilot has no terminal to lend.
        await find(user, "debugger")
        await user.press("ctrl+e")
        await user.sees("debugger is bundled")
        await user.press("enter")
        await settles(user, "Copied debugger", "hides the built-in", "colour", "Checked 1 file")
        assert "colour: x" in (project / ".claude/agents/debugger.md").read_text()


@pytest.mark.slow
async def test_delete_asks_and_takes_the_highlighted_file(project, home):
    winner, hidden = write_agent(project, "twin"), write_agent(home, "twin")
    async with at_the_terminal({}) as user:
        await find(user, "twin")
        await user.press("down", "ctrl+x")
        await user.sees("Delete twin?")
        await user.press("enter")
        await user.until(lambda: "Delete twin?" not in user.screen and user.app.screen._work.is_finished)
        assert hidden.exists()
        await user.press("ctrl+x")
        await user.sees("Delete twin?")
        await user.press("down", "enter")
        await settles(user, "Deleted", "\u25001 agent\u2500")
        assert (winner.exists(), hidden.exists()) == (True, False)


@pytest.mark.slow
async def test_keys_in_one_burst_tick_the_tool_that_they_reach(project):
    picked = []
    async with at_the_terminal({}) as user:
        user.app.push_screen(Checklist("a", ("Read",), list(BUILT_IN_CHOICES)), picked.append)
        await user.sees("Space ticks")
        for key in ("down", "down", "space", "down", "space", "enter"):
            user.app.post_message(Key(key, None))
        await user.until(lambda: picked)
    assert picked[0].tools == ("Read", "Grep", "Glob")
