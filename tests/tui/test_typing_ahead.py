"""Keys that arrive together, as over a slow link, do what they would do one at a time."""

import pytest
from textual.events import Key, Paste
from textual.keys import key_to_character

from depute.tui.dialogs import Choose, confirm
from tests.support.trees import forever, hand
from tests.support.tui import at_the_terminal
from tests.support.tui_agents import point_at, stands

pytestmark = pytest.mark.slow

SCRIPT = {"main": [[hand("look", "Explore"), hand("look", "Plan")], "Started."], "look": [forever]}


def at_once(user, *keys):
    for key in keys:
        user.app.post_message(Key(key, key_to_character(key)))


@pytest.mark.parametrize("keys", [["m"], ["enter", "m"], ["enter", "enter"], ["escape"], ["ctrl+t"]])
async def test_what_follows_the_key_that_leads_to_a_composer_is_text(project, keys):
    async with at_the_terminal(SCRIPT, prompt="main") as user:
        await user.sees("2 running")
        await point_at(user, "Explore")
        at_once(user, *keys, *"fixed")
        await user.sees(" fixed")
        assert user.agent("Explore").is_at_work


async def test_the_agent_that_stops_is_the_one_under_the_cursor_at_the_time(project):
    async with at_the_terminal(SCRIPT, prompt="main") as user:
        await user.sees("2 running")
        first, second = user.session.feed.main.children
        await point_at(user, second.name)
        at_once(user, "up", "x", "down")
        await stands(user, first.name, "cancelled")
        assert second.is_at_work


async def test_a_paste_goes_to_the_nearest_composer(project):
    async with at_the_terminal(SCRIPT, prompt="main") as user:
        await user.sees("2 running")
        await point_at(user, "Explore")
        await user.press("enter")
        user.app.post_message(Paste("For the child"))
        await user.sees("For the child", "Enter sends")
        await user.press("escape", "escape")
        user.app.post_message(Paste("For main"))
        await user.until(lambda: user.app.workbench.composer.text == "For main")


async def test_a_dialog_answers_once_and_with_what_was_typed_before_enter(project):
    answers = []
    async with at_the_terminal({}) as user:
        await user.app.push_screen(confirm("Sure?", "", "Yes"), answers.append)
        await user.sees("Sure?")
        at_once(user, "down", "enter", "enter")
        await user.until(lambda: answers)
        choices = [(f"file{number}", number) for number in range(10)]
        await user.app.push_screen(Choose("Which?", choices), answers.append)
        await user.sees("Which?")
        at_once(user, "7", "enter")
        await user.until(lambda: len(answers) > 1)
        await user.sees("Ask anything")
        assert answers == [True, 7]


async def test_typing_in_a_pastes_marker_keeps_the_paste(project):
    async with at_the_terminal({}) as user:
        composer, pasted = user.app.workbench.composer, "line\n" * 50
        user.app.post_message(Paste(pasted))
        at_once(user, "left", "left", "x")
        await user.until(lambda: "x" in composer.text)
        assert composer.draft.text == pasted + "x"
