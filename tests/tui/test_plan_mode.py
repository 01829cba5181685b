"""From a wish to an approved plan."""

import pytest

from depute.testing import ScriptedModel, call
from depute.tui.approvals.turning_points import about_plan
from tests.support.agents import write
from tests.support.questions import answer, asked, labels, panel_of, quicken, ready
from tests.support.trees import heard
from tests.support.tui import at_the_terminal

slow = pytest.mark.slow
WRITE = call("Write", file_path="new.txt", content="x")


@pytest.fixture(autouse=True)
def _without_the_pause(monkeypatch):
    quicken(monkeypatch)


def hasty(request):
    """It never starts Plan, and tries to write before it may."""
    news = heard(request)
    if "Agent" not in [tool.name for tool in request.tools]:
        return "Research: app.py holds the limit."
    if len(request.messages) == 1:
        return [WRITE, call("Bash", command="touch early")]
    if "I approve" in news:
        return WRITE
    return "Done." if "Wrote" in news else "Plan B: be brief." if "Shorter" in news else "Plan A: write it."


def test_auto_comes_first_only_where_it_is_safe():
    assert about_plan("p", None).choices[0].answer.mode == "auto"
    first, _, last, *_ = about_plan("p", "no sandbox is in force").choices
    assert (first.answer.mode, last.answer.mode) == ("default", "auto")
    assert "no sandbox is in force" in last.meaning


@slow
async def test_nothing_changes_until_a_plan_is_approved(project):
    async with at_the_terminal(ScriptedModel(hasty), permission_mode="plan") as user:
        await user.say("Add a file")
        await asked(user, "Carry out the plan above? It begins: Plan A")
        assert user.agent("Plan").status == "completed"
        await answer(user, "Keep planning", "Shorter, please.")
        await asked(user, "It begins: Plan B")
        assert sorted(each.name for each in project.glob("[!.]*")) == ["app.py"]
        await answer(user, "(acceptEdits)")
        await user.until((project / "new.txt").exists)
        await user.sees("Done.")
        await user.rests()
        assert (user.session.outlook.mode, len(user.session.questions)) == ("acceptEdits", 0)


@slow
async def test_not_now_stays_in_plan_mode(project, home):
    write(home / ".config/depute/config.toml", "undo = false")
    async with at_the_terminal(ScriptedModel(hasty), permission_mode="plan") as user:
        await user.say("Add a file")
        assert "(default)" in labels(await asked(user, "Not now"))[0]
        await ready(user)
        requests = len(user.model.requests)
        await user.press("escape")
        await user.until(lambda: not panel_of(user).question and user.app.workbench.composer.has_focus)
        assert (user.session.outlook.mode, len(user.model.requests)) == ("plan", requests)


@slow
async def test_a_prompt_in_place_of_an_answer_revises_the_plan(project):
    async with at_the_terminal(ScriptedModel(hasty), permission_mode="plan") as user:
        await user.say("Add a file")
        await asked(user, "It begins: Plan A")
        await user.say("Shorter")
        await asked(user, "It begins: Plan B")
        assert (len(user.session.questions), len(user.session.feed.main.children)) == (1, 1)


@slow
async def test_an_approval_that_cannot_take_effect_is_asked_for_again(project):
    async with at_the_terminal(ScriptedModel(hasty), permission_mode="plan") as user:
        await user.say("Add a file")
        await asked(user, "It begins: Plan A")
        write(settings := project / ".claude/settings.json", "{oops")
        await answer(user, "(acceptEdits)")
        await asked(user, "not valid JSON", "It begins: Plan A")
        settings.unlink()
        await answer(user, "(acceptEdits)")
        await user.until((project / "new.txt").exists)
