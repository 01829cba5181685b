"""Claude Code's variables and settings either hold, or the user hears that they do not."""

import pytest

from depute.runtime.setup import load_setup
from depute.testing import ScriptedModel, call
from tests.support.agents import agent, notices_of, run_script, write, write_agent
from tests.support.cli import depute
from tests.support.trees import hand, run_tree

pytestmark = pytest.mark.usefixtures("project")

NO_SEARCHERS = "CLAUDE_CODE_DISABLE_EXPLORE_PLAN_AGENTS"
NO_BUNDLED = "CLAUDE_AGENT_SDK_DISABLE_BUILTIN_AGENTS"
WINDOW = "CLAUDE_CODE_AUTO_COMPACT_WINDOW"
KINDS = ["Explore", "Plan", "general-purpose", "debugger", "mine"]


@pytest.mark.parametrize(
    ("variable", "value", "started"),
    [(NO_SEARCHERS, "1", KINDS[2:]), (NO_BUNDLED, "true", ["mine"]), (NO_BUNDLED, "0", KINDS)],
)
def test_bundled_agents_can_be_kept_from_models(project, monkeypatch, variable, value, started):
    monkeypatch.setenv(variable, value)
    write_agent(project, "mine", "tools: Read")
    parts = {"main": [[hand("sub", kind) for kind in KINDS], "Done."], "sub": ["Hi."]}
    (_, *children), model = run_tree(parts)
    assert sorted(each.agent for each in children) == sorted(started)
    assert [kind for kind in KINDS if f"\n- {kind}" in model.requests[0].system] == started


def test_a_file_of_the_same_name_is_not_switched_off_and_the_user_can_start_the_rest(project, monkeypatch):
    monkeypatch.setenv(NO_SEARCHERS, "1")
    write_agent(project, "Explore", "tools: Read")
    (_, child), _ = run_tree({"main": [hand("sub", "Explore"), "Done."], "sub": ["Hi."]})
    assert (child.agent, run_script(["A plan."], "Plan")[0].text) == ("Explore", "A plan.")


@pytest.mark.slow
def test_a_bundled_agent_that_is_switched_off_can_be_copied(project):
    done = depute("agents", "create", "scout", "--from", "Explore", environ={NO_SEARCHERS: "1"})
    assert (done.returncode, (project / ".claude/agents/scout.md").exists()) == (0, True), done.stderr


@pytest.mark.parametrize(
    ("variable", "field", "compacts"),
    [("", None, False), ("", 100_000, True), ("100000", None, True), ("900000", 100_000, False)],
)
def test_the_window_can_be_lowered_and_the_variable_beats_the_file(monkeypatch, variable, field, compacts):
    monkeypatch.setenv(WINDOW, variable)
    turns = iter([["word " * 70_000, call("Read", file_path="app.py")], "Done."])
    model = ScriptedModel(lambda request: next(turns) if request.tools else "Notes.", window=1_000_000)
    report, _ = run_script(model, agent(tools=["Read"], auto_compact_window=field))
    assert (report.status, any(not each.tools for each in model.requests)) == ("completed", compacts)


@pytest.mark.parametrize(
    ("variable", "value", "advice"),
    [
        ("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", "50", WINDOW),
        ("CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS", "0", "--timeout"),
        (WINDOW, "5", "between 100000 and 1000000"),
        (WINDOW, "large", "whole number"),
        ("CLAUDE_CODE_EFFORT_LEVEL", "hihg", "low, medium"),
    ],
)
def test_a_variable_without_effect_is_named_once(home, variable, value, advice):
    write(home / ".claude/settings.json", {"env": {variable: value}})
    events = []
    run_tree({"main": [hand("sub", "Plan"), "Done."], "sub": ["Hi."]}, on_event=events.append)
    (notice,) = [each.text for each in events if f"{variable} has no effect" in getattr(each, "text", "")]
    assert advice in notice


def test_variables_that_hold_are_not_remarked_on(monkeypatch):
    for name, value in {NO_BUNDLED: "1", WINDOW: "200000", "CLAUDE_CODE_EFFORT_LEVEL": "auto"}.items():
        monkeypatch.setenv(name, value)
    assert load_setup({}).notices == ()


@pytest.mark.parametrize("trust", [False, True])
@pytest.mark.parametrize("mode", ["auto", "bypassPermissions"])
def test_a_mode_that_no_project_may_choose_is_named_unless_a_flag_decides(project, mode, trust):
    path = write(project / ".claude/settings.json", {"permissions": {"defaultMode": mode}})
    (notice,) = [each for each in notices_of(agent(), trust=trust).splitlines() if "defaultMode" in each]
    assert notice == (
        f"defaultMode in {path} has no effect: a project cannot choose {mode}. "
        "Use --permission-mode, or your own settings."
    )
    assert load_setup({"trust": trust, "permission_mode": "plan"}).notices == ()


def test_an_unknown_effort_and_an_untrusted_exclusion_are_named(project, home):
    write(home / ".claude/settings.json", {"effortLevel": "hihg"})
    write(project / ".claude/settings.json", {"claudeMdExcludes": ["CLAUDE.md"]})
    said = "\n".join(load_setup({}).notices)
    assert f"effortLevel in {home}/.claude/settings.json has no effect" in said
    assert "left out claudeMdExcludes in " in said
