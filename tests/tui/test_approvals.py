"""Questions about calls, through the real gate and sandbox."""

import asyncio
import json
from functools import partialmethod

import pytest

from depute.core.tools import Applies, Approval
from depute.permissions.approvals import scope_of
from depute.testing import ScriptedModel, call
from depute.tui.app import DeputeApp
from tests.mcp.server import entry, logged
from tests.support.agents import run_script, write, write_agent
from tests.support.questions import answer, asked, bash, labels, mark, panel_of, quicken, ready
from tests.support.servers import dead_address
from tests.support.trees import hand, heard
from tests.support.tui import at_the_terminal

slow = pytest.mark.slow
LOCAL = ".claude/settings.local.json"


@pytest.fixture(autouse=True)
def _without_the_pause(monkeypatch):
    quicken(monkeypatch)


def asking(script, **options):
    return at_the_terminal(script, prompt="main go", permission_mode="default", waits=False, **options)


async def begun(user):
    await user.until(lambda: user.app.workbench and user.app.workbench.query("QuestionPanel"))
    return await asked(user)


def writes(name, content="x\n"):
    return call("Write", file_path=name, content=content)


async def test_once_no_a_reason_and_escape(project):
    script = [bash("touch a"), bash("touch a"), writes("b"), writes("c"), "Done."]
    async with asking({"main": script}) as user:
        await begun(user)
        await user.sees("main asks to use Bash", "it may change the project", "\u2502 touch a")
        assert user.session.questions.asking == {user.session.feed.main.id}
        await answer(user, "once")
        await answer(user, "No")
        await asked(user, "b, a new file", "+x")
        await answer(user, "because", "Put it in docs.")
        await asked(user, "c, a new file")
        await user.press("escape")
        await user.until(lambda: len(user.model.requests) == 5)
        assert user.app.workbench.composer.has_focus
    _, _, refused, reasoned, escaped = map(heard, user.model.requests)
    assert "the user said no" in refused
    assert "the user said no: Put it in docs." in reasoned
    assert "the user said no" in escaped
    assert [(project / name).exists() for name in "abc"] == [True, False, False]


async def test_always_lasts_into_this_run_and_later_ones(project):
    async with asking({"main": [bash("touch a"), bash("touch a"), bash("touch a b"), "Done."]}) as user:
        await begun(user)
        await mark(user, "Always")
        await user.sees("Add Bash(touch a) to .claude/settings.local.json", "credentials")
        await answer(user, "Always")
        await asked(user, "touch a b")
    assert json.loads((project / LOCAL).read_text()) == {"permissions": {"allow": ["Bash(touch a)"]}}
    assert not (project / "b").exists(), "leaving is no yes"
    script = [bash("touch a"), bash("touch a b"), "Done."]
    report, _ = await asyncio.to_thread(run_script, script, permission_mode="default", trust=True)
    assert [each.tool_input["command"] for each in report.denials] == ["touch a b"]


@slow
@pytest.mark.parametrize("label", ["this run", "Always"])
async def test_a_grant_settles_the_waiting_questions_that_it_covers(project, label):
    parts = {"main": [[hand("same"), hand("same")], "Done."], "same": [bash("touch a"), "Did."]}
    parts["main"][0].append(hand("other"))

    async def last(_):
        while len(user.session.questions) < 2:
            await asyncio.sleep(0.01)
        return bash("touch b")

    async with asking(parts | {"other": [last, "Did."]}) as user:
        await begun(user)
        question = await asked(user, "1 of 3")
        await user.sees(f"main > general-purpose ({question.approval.agent_id[:6]}) asks")
        await answer(user, label)
        await asked(user, "touch b")
        assert len(user.session.questions) == 1
        await user.until(lambda: len(user.model.of("same")) == 4)
    assert (project / LOCAL).exists() == (label == "Always")


@slow
async def test_a_grandchild_is_named_by_its_path_and_its_question_goes_when_it_is_stopped(project):
    write_agent(project, "lead", "tools: Agent, Write, Bash")
    write_agent(project, "worker", "tools: Write, Bash")
    parts = {"main": [hand("lead", "lead"), "Done."], "lead": [hand("work", "worker"), "Led."]}
    async with asking(parts | {"work": [bash("touch a"), "Did."]}) as user:
        await begun(user)
        await user.sees("main > lead > worker asks to use Bash")
        await user.session.stop(user.agent("worker"))
        await user.until(lambda: "asks to use" not in user.screen and user.app.workbench.composer.has_focus)
        await user.rests()
        assert not user.session.questions
    assert not (project / "a").exists()


@slow
async def test_a_long_command_can_be_read_to_its_end_beside_the_tree(project):
    command = "\n".join(f"touch {number}" for number in range(30)) + " " + "x" * 200 + " last"
    parts = {"main": [hand("work"), "Done."], "work": [bash(command, network=True), "Did."]}
    async with asking(parts) as user:
        await begun(user)
        await user.sees("NETWORK", "touch 0", "more lines below", "No, because", "scripted")
        assert user.app.workbench.query_one("AgentTree").region.height
        await ready(user)
        await user.press(*["pagedown"] * 8)
        await user.sees("The end.", " last")
        assert "".join(each.strip("\u2503\u2502\u21aa ") for each in user.screen.split("\n")).count("x" * 200)


@slow
async def test_hostile_text_stays_text(project):
    command = "touch '[bold red]a[/]' '\x1b[2J' 'b\u200b\u202ec\ufe0f'\r\ntouch [@click=app.quit]d"
    async with asking({"main": [bash(command), "Done."]}) as user:
        question = await begun(user)
        await user.sees(r"'[bold red]a[/]' '\x1b[2J' 'b\u200b\u202ec\ufe0f'\r", "[@click=app.quit]d")
        assert "\x1b" not in user.screen
        assert "Always" not in labels(question)


@slow
async def test_settings_that_cannot_be_changed_leave_the_question_open(project):
    async with asking({"main": [bash("touch a"), "Done."]}) as user:
        await begun(user)
        write(project / LOCAL, "{oops")
        await mark(user, "Always")
        await user.press("enter")
        await user.sees("Not saved:", "JSON")
        assert (len(user.session.questions), (project / LOCAL).read_text()) == (1, "{oops")
    assert not (project / "a").exists()


@slow
async def test_a_rule_saved_while_another_command_runs_stays(project):
    write(project / ".claude/settings.json", {"permissions": {"allow": ["Bash(sh wait.sh)"]}})
    write(project / "wait.sh", "touch began; until [ -e a ]; do sleep 0.05; done")
    parts = {"main": [[hand("wait"), hand("work")], "Done."], "wait": [bash("sh wait.sh"), "Did."]}
    async with asking(parts | {"work": [bash("touch a"), "Did."]}) as user:
        await begun(user)
        await user.until((project / "began").exists)
        await answer(user, "Always")
        await user.rests()
    assert "Bash(touch a)" in (project / LOCAL).read_text()


def hook(decision):
    said = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": decision}}
    return {
        "hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": f"echo '{json.dumps(said)}'"}]}]}
    }


@slow
@pytest.mark.parametrize(
    "options",
    [
        {"trust": False},
        {"bare": True},
        {"setting_sources": ["user", "project"]},
        {"settings": {"permissions": {"ask": ["Bash(touch *)"]}}},
        {"settings": hook("ask")},
    ],
    ids=["untrusted", "bare", "sources", "ask rule", "hook"],
)
async def test_always_is_not_offered_where_it_would_not_hold(project, options, monkeypatch):
    monkeypatch.setattr("depute.tui.app.prepare", lambda _, given, **__: asyncio.sleep(0, given))
    async with asking({"main": [bash("touch a"), "Done."]}, **options) as user:
        assert labels(await begun(user)) == ["Yes, once", "For this run", "No", "No, because\u2026"]


@slow
async def test_an_isolated_agents_work_is_shown_before_it_is_applied(project):
    isolated = hand("work", isolation="worktree", name="n", run_in_background=False)
    parts = {"main": [isolated, call("TaskApply", task_id="n"), "Done."]}
    script = [writes("new.txt", "one\n"), writes("new.txt", "two\n"), "Did."]
    async with asking(parts | {"work": script}, size=(120, 50)) as user:
        await begun(user)
        await answer(user, "once")
        await asked(user, "replacing it", "-one", "+two")
        await answer(user, "once")
        await asked(user, "asks to use TaskApply", "+++ b/new.txt", "+two")
        await answer(user, "once")
        await user.rests()
    assert (project / "new.txt").read_text() == "two\n"


@pytest.fixture
def address():
    with dead_address() as reserved:
        yield reserved


@slow
async def test_other_calls_show_every_argument(project, address):
    cell = call("NotebookEdit", notebook_path="n.ipynb", cell_id="c1", new_source="one\ntwo")
    fetch = call("WebFetch", url=f"{address}/a?b=c", prompt="Sum it up.")
    async with asking({"main": [cell, fetch, "Done."]}, size=(120, 50)) as user:
        await begun(user)
        await user.sees("notebook_path: n.ipynb", "cell_id: c1", "\u2502   one", "\u2502   two")
        await answer(user, "No")
        await asked(user, f"\u2502 {address}/a?b=c", "prompt: Sum it up.")
        await mark(user, "Always")
        await user.sees(f"WebFetch(domain:{address.removeprefix('http://')})")


@slow
async def test_the_mouse_marks_and_then_answers(project):
    async with asking({"main": [bash("touch a"), "Done."]}) as user:
        await begun(user)
        await user.sees("Always")
        y, line = next(each for each in enumerate(user.screen.split("\n")) if "Always" in each[1])
        await user.pilot.click(offset=(line.index("Always"), y))
        await user.sees("Add Bash(touch a)")
        assert panel_of(user).question
        await user.pilot.click(offset=(line.index("Always"), y))
        await user.rests()
    assert (project / "a").exists()


@slow
async def test_a_cells_change_and_the_end_of_a_link_are_shown(project):
    cells = [{"id": "c1", "cell_type": "code", "source": ["kept\n", "old"]}]
    write(project / "n.ipynb", {"cells": cells})
    (project / "notes").symlink_to("app.py")
    edit = {"notebook_path": "n.ipynb", "cell_id": "c1"}
    script = [
        call("NotebookEdit", **edit, new_source="kept\nnew"),
        call("NotebookEdit", **edit, edit_mode="delete"),
    ]
    async with asking({"main": [*script, writes("notes"), "Done."]}, size=(160, 50)) as user:
        await begun(user)
        await user.sees("\u2502  kept", "\u2502 -old", "\u2502 +new")
        await answer(user, "No")
        await asked(user, "edit_mode: delete", "\u2502 -kept")
        await answer(user, "No")
        await asked(user, "The file that changes is", "/app.py")


@slow
async def test_a_servers_tool_waits_with_its_arguments(project, tmp_path):
    servers = {"mcpServers": {"notes": entry(log := tmp_path / "log")}}
    script = [call("mcp__notes__record", text=each) for each in ("first", "second", "third")]
    async with asking({"main": [*script, "Done."]}, mcp_config=[servers]) as user:
        await begun(user)
        await user.sees("asks to use mcp__notes__record", "\u2502 text: first")
        await answer(user, "No")
        await asked(user, "\u2502 text: second")
        await mark(user, "this run")
        await user.sees("with any arguments")
        await answer(user, "this run")
        await user.sees("Done.")
        await user.rests("completed")
    assert logged(log) == ["second", "third"]


@slow
async def test_a_yes_for_the_run_holds_neither_in_a_hosted_run_nor_in_plan_mode(project):
    online = bash("echo pushed", network=True)
    turns = iter([online, "Done.", online, online, "Did.", online])
    async with asking(ScriptedModel(lambda _: next(turns))) as user:
        await begun(user)
        await answer(user, "this run")
        await user.rests()

        async def visit(chat):
            return await chat.run("general-purpose", "guest")

        hosted = asyncio.create_task(user.session.host(visit, user.session.options))
        await mark(user, "this run")
        await user.sees("not the conversation's")
        await answer(user, "this run")
        assert (await hosted).text == "Did."
        await user.session.change(permission_mode="plan")
        await user.session.say("Again")
        await asked(user, "main asks to use Bash")


def test_a_yes_for_the_run_goes_by_what_a_call_reaches_and_not_by_its_words(tmp_path):
    def keys(tool, arguments, *variants):
        return {
            scope_of(Approval(agent="a", tool=tool, arguments=arguments, reason="r", **each)).key
            for each in variants
        }

    works = Applies(("a",), "one"), Applies(("a", "b"), "one"), Applies(("a",), "two")
    assert len(keys("TaskApply", {"task_id": "n"}, *({"access": each} for each in works))) == 3
    assert (
        len(
            keys(
                "Write", {"file_path": LOCAL}, {"path": tmp_path / "copy" / LOCAL}, {"path": tmp_path / LOCAL}
            )
        )
        == 2
    )


@slow
async def test_a_small_screen_shows_a_short_command_whole(project, monkeypatch):
    """With the widgets that Textual adds outside tests."""
    monkeypatch.setattr(
        DeputeApp, "run_test", partialmethod(DeputeApp.run_test, tooltips=True, notifications=True)
    )
    async with asking({"main": [bash("touch a\ntouch b\ntouch c", network=True), "Done."]}) as user:
        await begun(user)
        await ready(user)
        await user.press("right")
        await user.sees("NETWORK", "\u2502 touch a", "\u2502 touch c", "Allow this command")
