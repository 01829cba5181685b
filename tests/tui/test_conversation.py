"""A conversation from end to end: delegating, backgrounding, interrupting and resuming."""

import asyncio
import json
import shutil
import threading

import pytest

from depute.journal.runs import Run
from depute.runtime import chat, handle
from depute.testing import ScriptedModel, call
from depute.tui.dialogs import Dialog
from tests.support.questions import asked, bash
from tests.support.trees import forever, hand, heard
from tests.support.tui import at_the_terminal
from tests.support.tui_agents import Gate, point_at, stands

slow = pytest.mark.slow


def told(request):
    return "\n".join(message.text for message in request.messages)


def causes(run):
    return [each.receipt and each.receipt.cause for each in run.summaries()]


class Stall:
    """Holds the calls of a blocking function until the test lets them go."""

    def __init__(self, monkeypatch, module, name):
        self.reached, self.over = threading.Event(), threading.Event()
        function = getattr(module, name)

        def stalled(*arguments):
            self.reached.set()
            self.over.wait(30)
            return function(*arguments)

        monkeypatch.setattr(module, name, stalled)


async def test_a_child_works_in_the_background_while_the_user_goes_on(project):
    found = Gate("Found it.")
    parts = {"main": [hand("look", "Explore"), "Started.", "Four.", "It is there."], "look": [found]}
    async with at_the_terminal(parts, prompt="main go") as user:
        await user.sees("Started.", "Explore")
        await user.say("2+2?")
        await user.sees("Four.")
        assert user.agent("Explore").is_at_work
        found.open()
        await user.sees("It is there.")
    assert "Found it." in heard(user.model.of("main")[-1])


async def test_ctrl_b_frees_the_main_agent_and_esc_keeps_the_history(project):
    held = hand("look", "Explore", run_in_background=False)
    parts = {"main": [held, lambda it: "Kept." if "And?" in told(it) else forever(it)], "look": [forever]}
    async with at_the_terminal(parts, prompt="main go") as user:
        await user.sees("^B to background")
        await user.press("ctrl+b")
        await user.until(lambda: len(user.model.of("main")) == 2)
        await user.press("escape", "escape")
        await user.rests("cancelled")
        await user.say("And?")
        await user.sees("main go", "Kept.")
        assert user.agent("Explore").is_at_work
    assert "is at work" in heard(user.model.of("main")[-1])


@pytest.mark.parametrize("forks", [False, pytest.param(True, marks=slow)])
async def test_a_resumed_conversation_goes_on_with_its_history(project, forks):
    async with chat.Chat(model=ScriptedModel(["Aardvark."])) as first:
        await first.prompt("Name an animal")
    async with at_the_terminal(ScriptedModel(["Buffalo."]), resume=first.id, fork_session=forks) as user:
        await user.sees("Name an animal", "Aardvark.")
        await user.say("Another")
        await user.sees("Buffalo.")
        assert user.screen.count("Aardvark.") == 1
        assert (user.session.run.id != first.id) == forks
    assert "Aardvark." in told(user.model.requests[0])
    assert len(first.stored.summaries()[0].reports) == (1 if forks else 2)
    if forks:
        async with at_the_terminal(ScriptedModel([]), resume=user.session.run.id) as user:
            await user.sees("Name an animal", "Aardvark.", "Another", "Buffalo.")


@slow
async def test_after_a_crash_nothing_runs_until_the_next_prompt_takes_the_children_up(project, tmp_path):
    parts = {"main": [hand("look", "Explore"), "Started."], "look": [forever]}
    async with at_the_terminal(parts, prompt="main go") as user:
        run = user.session.run
        await user.sees("Started.")
        await user.until(lambda: user.model.of("look"))
        await user.until(lambda: "Started." in run.journal(user.session.feed.main.id).read_text())
        shutil.copytree(run.folder, tmp_path / "crashed")
    shutil.rmtree(run.folder)
    shutil.copytree(tmp_path / "crashed", run.folder)
    parts = {"main": [lambda it: "Got it." if "Found." in told(it) else "Waiting."], "look": ["Found."]}
    async with at_the_terminal(parts, resume=run.id) as user:
        await user.sees("Started.")
        assert (user.agent("Explore").status, user.model.requests) == ("interrupted", [])
        await user.say("Go on")
        await user.sees("Got it.")


@slow
async def test_esc_while_settings_are_read_gives_the_prompt_back(project, monkeypatch):
    async with at_the_terminal({"main": ["Hello."]}, prompt="main hi") as user:
        await user.rests()
        stall = Stall(monkeypatch, chat, "load_setup")
        await user.say("Oops")
        await user.sees("Starting")
        await user.press("escape")
        stall.over.set()
        await user.until(lambda: user.app.workbench.composer.text == "Oops")
    assert len(user.model.requests) == 1


@slow
async def test_esc_ends_a_batch_of_200_and_a_question(project):
    batch = [hand("look", "Explore", run_in_background=False) for _ in range(200)]
    parts = {"main": [[*batch, hand("ask", run_in_background=False)], "Calm."], "look": [forever]}
    parts["ask"] = [bash("touch made")]
    async with at_the_terminal(parts, prompt="main go", permission_mode="default", concurrency=256) as user:
        await asked(user)
        user.app.workbench.composer.focus()
        await user.press("escape")
        await user.rests("cancelled")
        assert not any(each.is_at_work for each in user.session.feed.board)
        assert len(user.session.questions) == 0
        await user.say("Better?")
        await user.sees("Calm.")
    assert not (project / "made").exists()


@slow
async def test_broken_settings_hold_back_a_prompt_and_new_rules_bind_a_continued_child(project):
    parts = {
        "main": [hand("look", "Explore", run_in_background=False), "Done."],
        "look": ["Ready.", call("Read", file_path="app.py"), "Tried."],
    }
    (settings := project / ".claude/settings.json").parent.mkdir()
    async with at_the_terminal(parts, prompt="main go") as user:
        await user.rests()
        settings.write_text('{"permissions": {"deny": [')
        await user.say("More")
        await user.sees("settings.json")
        assert (user.app.workbench.composer.text, len(user.model.of("main"))) == ("More", 2)
        settings.write_text(json.dumps({"permissions": {"deny": ["Read(app.py)"]}}))
        await user.session.tell(user.agent("Explore"), "Read it")
        await user.until(lambda: len(user.model.of("look")) == 3)
    assert "LIMIT" not in heard(user.model.of("look")[2])


@slow
async def test_what_is_typed_straight_after_clear_goes_to_the_new_conversation(project, monkeypatch):
    async with at_the_terminal({"main": ["Hello."], "new": ["Fresh."]}, prompt="main hi") as user:
        await user.rests()
        stall = Stall(monkeypatch, handle, "open_run")
        for text in ("/clear", "/clear", "new start"):
            await user.say(text)
        await user.type("and a draft")
        user.app.push_screen(Dialog("In the way"))
        stall.over.set()
        await user.sees("Fresh.", "and a draft")
        assert (len(user.app.screen_stack), len(user.model.requests)) == (2, 2)
        assert "Hello." not in user.screen


@slow
async def test_leaving_while_another_conversation_opens_stops_the_first(project, monkeypatch):
    async with at_the_terminal({"main": [forever]}, prompt="main go") as user:
        await stands(user, "main", "running")
        stall, run = Stall(monkeypatch, handle, "open_run"), user.session.run
        await user.say("/clear")
        await user.sees("Stop 1 agent")
        await user.press("down", "enter")
        await user.until(stall.reached.is_set)
        user.app.exit()
        asyncio.get_running_loop().call_soon(stall.over.set)
    assert causes(run) == ["stopped"]
    (again := Run(run.folder)).hold()
    again.release()


@slow
async def test_the_main_agents_own_screen_takes_commands(project):
    parts = {"main": [hand("look", "Explore", run_in_background=False), "Done."], "look": ["Found."]}
    async with at_the_terminal(parts, prompt="main go") as user:
        await stands(user, "main", "completed")
        await point_at(user, "main")
        await user.press("m")
        await user.sees("continues the agent")
        await user.say("/hlep")
        await user.sees("is no command")
        assert user.app.screen is user.app.workbench
    assert len(user.model.of("main")) == 2


@slow
async def test_a_question_behind_a_dialog_is_announced(project):
    parts, rings = {"main": [gate := Gate(bash("touch made"))]}, []
    async with at_the_terminal(parts, prompt="main go", permission_mode="default") as user:
        user.app.bell = lambda: rings.append(True)
        await user.app.push_screen(Dialog("In the way"))
        gate.open()
        await user.until(lambda: rings and user.app._notifications)


@slow
@pytest.mark.parametrize("size", [(1, 1), (12, 4), (200, 2)])
async def test_a_tiny_window_still_works(project, size):
    parts = {"main": [hand("ask"), "Started."], "ask": [bash("touch made")]}
    async with at_the_terminal(parts, prompt="main go", size=size, permission_mode="default") as user:
        await asked(user)
        await user.press("ctrl+t", "enter", "escape")
        await user.pilot.resize_terminal(80, 24)
        await user.sees("touch made")
