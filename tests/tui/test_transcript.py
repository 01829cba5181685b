"""Reading the conversation with the keys and the mouse."""

import pytest
from textual import events

from depute.testing import call
from depute.tui.transcript import TranscriptView
from depute.views.transcript import Remark
from tests.support.trees import forever, hand
from tests.support.tui import at_the_terminal

LONG = "\n".join(f"- item {number}." for number in range(100))


def where(user, text):
    return next((line.index(text), y) for y, line in enumerate(user.screen.split("\n")) if text in line)


async def test_it_follows_the_end_until_the_user_scrolls_away(project):
    async with at_the_terminal({"main": [LONG]}, prompt="main") as user:
        await user.sees("item 99.", "tokens")
        await user.press("pageup")
        await user.sees("More below", "item 70.")
        place = where(user, "item 70.")
        user.session.feed.conversation.add(Remark("Some news."))
        user.app.workbench.query_one(TranscriptView).catch_up()
        await user.pilot.pause()
        assert where(user, "item 70.") == place
        await user.press("pagedown", "pagedown")
        await user.sees("Some news.")
        assert "More below" not in user.screen


async def test_a_click_unfolds_and_a_drag_selects(project):
    (project / "notes.txt").write_text("the inside\n")
    script = {"main": [call("Read", file_path="notes.txt"), "First words.\n\n```\nsome code\n```"]}
    async with at_the_terminal(script, prompt="main") as user:
        await user.sees("some code", "tokens")
        assert "the inside" not in user.screen
        await user.pilot.click(offset=where(user, "Read"))
        await user.sees("the inside")
        assert user.app.workbench.composer.has_focus
        await user.pilot.mouse_down(offset=where(user, "words."))
        end = 60, where(user, "some code")[1]
        await user.pilot.hover(offset=end)
        await user.pilot.mouse_up(offset=end)
        await user.press("ctrl+c")
        assert user.app.clipboard == "words.\n\nsome code"


@pytest.mark.slow
async def test_the_wheel_scrolls_and_the_place_outlasts_a_resize(project):
    async with at_the_terminal({"main": [LONG]}, prompt="main") as user:
        await user.sees("item 99.", "tokens")
        await user.pilot._post_mouse_events([events.MouseScrollUp], offset=(5, 5), times=10)
        await user.sees("More below")
        top = user.screen.split("\n")[0]
        await user.pilot.resize_terminal(50, 15)
        await user.sees("More below")
        assert user.screen.split("\n")[0] == top
        await user.pilot.click(offset=where(user, "More below"))
        await user.sees("item 99.")


@pytest.mark.slow
async def test_children_in_the_foreground_and_the_background(project):
    near, far = hand("near", "Explore", run_in_background=False), hand("far", "Plan")
    script = {"main": [near, far, "Started.", "Done."], "near": ["Found."], "far": ["Planned."]}
    async with at_the_terminal(script, prompt="main") as user:
        await user.sees("Explore near  completed", "Plan far  in the background", "Plan far  completed")
        assert "Planned." not in user.screen
        await user.press("ctrl+o")
        await user.sees("Planned.")


@pytest.mark.slow
async def test_a_wait_for_the_model_shows_until_it_is_interrupted(project):
    async with at_the_terminal({"main": [forever]}, prompt="main") as user:
        await user.sees("Thinking")
        await user.until(lambda: user.model.requests)
        await user.press("escape")
        await user.sees("Interrupted")
        assert "Thinking" not in user.screen
