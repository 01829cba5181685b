"""Reading and steering one agent."""

import pytest

from depute.testing import call
from tests.support.trees import forever, hand, heard
from tests.support.tui import at_the_terminal
from tests.support.tui_agents import HOSTILE, SPELT_OUT, Gate, is_inert, point_at, stands


async def test_a_live_agent_is_read_and_steered(project):
    gate = Gate(call("Glob", pattern="*.nothing"))
    script = {
        "main": [hand("look", "Explore", description=HOSTILE), "Started."],
        "look": [call("Read", file_path="app.py"), gate, "The limit is 42."],
    }
    async with at_the_terminal(script, prompt="main") as user:
        await user.until(lambda: len(user.model.of("look")) == 2)
        await point_at(user, "Explore")
        await user.press("enter")
        await user.sees("main \u203a Explore", "● running", "scripted", SPELT_OUT, "app.py")
        assert is_inert(user.screen)
        await user.press("m")
        await user.say("Mind the tests")
        await user.sees("Sent.")
        gate.open()
        await user.sees("The limit is 42.", "✓ completed")
        assert "Mind the tests" in heard(user.model.of("look")[-1])
        await user.press("escape", "escape")
        await user.sees("1 agent · 1 completed")


@pytest.mark.slow
async def test_an_ended_agent_is_continued_and_stopped(project):
    script = {"main": [hand("look", "Explore"), "Started."], "look": ["First answer.", forever]}
    async with at_the_terminal(script, prompt="main") as user:
        await user.rests()
        await point_at(user, "Explore")
        await user.press("m")
        await user.sees("First answer.", "continues the agent")
        await user.say("And then?")
        await stands(user, "Explore", "running")
        await user.until(lambda: "And then?" in heard(user.model.of("look")[-1]))
        await user.press("escape", "x")
        await user.sees("cancelled: stopped", "m continue")


@pytest.mark.slow
async def test_the_main_agent_has_a_screen_too(project):
    async with at_the_terminal({"main": ["First answer.", "Second answer."]}, prompt="main") as user:
        await user.rests()
        await point_at(user, "main")
        await user.press("m")
        await user.sees("First answer.", "continues the agent")
        await user.say("More")
        await user.sees("Second answer.")
        assert len(user.model.requests) == 2


@pytest.mark.slow
async def test_a_long_transcript_scrolls(project):
    report = "\n\n".join(f"Finding {number}." for number in range(60))
    async with at_the_terminal({"main": [hand("look"), "Started."], "look": [report]}, prompt="main") as user:
        await user.rests()
        await point_at(user, "general-purpose")
        await user.press("enter")
        await user.sees("Finding 59.", "m continue")
        await user.press("home")
        await user.sees("Finding 0.")
        await user.press("pagedown")
        await user.until(lambda: "Finding 0." not in user.screen)
        await user.press("end")
        await user.sees("Finding 59.")
