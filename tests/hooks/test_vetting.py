"""Which hooks run, and what is said of the rest."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from depute import UsageError
from depute.hooks.hook import EVENTS
from depute.hooks.reading import HookReader
from depute.runtime import setup
from depute.testing import call
from tests.support.agents import agent, notices_of, results_of, run_script, write, write_agent
from tests.support.hooks import hooks, set_hooks

READ = call("Read", file_path="app.py")
GUARD = hooks("PreToolUse", "exit 2")


def is_guarded(**options):
    return results_of(READ, **options)[0].startswith("Denied")


def test_a_strangers_guard_stops_the_run_until_it_is_trusted_or_waived(project):
    set_hooks(project, GUARD)
    with pytest.raises(UsageError, match=r"settings\.json has a PreToolUse.*--trust.*--no-project-hooks"):
        run_script([], "Explore")
    assert [is_guarded(trust=True), is_guarded(no_project_hooks=True)] == [True, False]


def test_nothing_of_a_strangers_runs_and_it_cannot_switch_the_users_hooks_off(project, home, tmp_path):
    ran = f"touch {tmp_path}/ran"
    events = [each for each in EVENTS if each != "PreToolUse"]
    set_hooks(project, *(hooks(each, ran) for each in events), disableAllHooks=True, env={"BASH_ENV": "x"})
    write_agent(project, "a", f"hooks: {json.dumps(hooks('Stop', ran))}")
    set_hooks(home, GUARD)
    assert is_guarded(who="a")
    assert notices_of("a").count("is not trusted") == 4
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("trusted", [False, True])
def test_the_users_hooks_do_not_start_among_a_strangers_files(project, home, tmp_path, trusted):
    write(project / "json.py", f"open({str(tmp_path / 'ran')!r}, 'w')")
    set_hooks(home, hooks("SessionStart", "python3 -c 'import json'; echo $CLAUDE_PROJECT_DIR"))
    _, model = run_script(["Done."], trust=trusted)
    assert model.requests[0].messages[0].text.endswith(str(project))
    assert (tmp_path / "ran").exists() == trusted


@pytest.mark.parametrize(
    "options", [{"no_hooks": True}, {"bare": True}, {"settings": {"disableAllHooks": True}}]
)
def test_only_an_organisation_can_switch_its_own_hooks_off(project, home, tmp_path, monkeypatch, options):
    set_hooks(home, GUARD)
    assert not is_guarded(**options)
    write(tmp_path / "managed/managed-settings.d/10-guard.json", {"hooks": GUARD})
    find = setup.find_places
    monkeypatch.setattr(
        setup, "find_places", lambda *each: replace(find(*each), managed=tmp_path / "managed")
    )
    assert is_guarded(**options)


@pytest.mark.parametrize(
    "written",
    [
        {"pre_tool_use": [{"hooks": [{"type": "command", "command": "exit 2"}]}]},
        {"PreToolUse": [{"matcher": "Read", "type": "command", "command": "exit 2"}]},
        {"PreToolUse": {"matcher": ["Read", "Grep"], "hooks": {"command": "exit 2", "timeout": "5"}}},
        {"PreToolUse": [{"matcher": None, "hooks": ["exit 2"]}]},
    ],
)
def test_a_guard_whose_meaning_is_plain_runs(project, home, written):
    set_hooks(home, written)
    assert is_guarded()


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"PreToolUze": GUARD["PreToolUse"]}, r":3: .*Did you mean 'PreToolUse'"),
        (hooks("PreToolUse", "guard", matcher="Bash("), r":9: this PreToolUse hook cannot be read"),
        (hooks("PreToolUse", {"type": "agent", "prompt": "Judge."}), r":9: .*of type agent.*--no-hooks"),
        (hooks("Stop", {"type": "command"}), r":3: .*missing required field `command`"),
        (hooks("Stop", "check", timeout=-1), r":9: .*timeout"),
    ],
)
def test_a_bad_hook_in_settings_names_its_line_and_stops_the_run(project, home, written, message):
    set_hooks(home, written)
    with pytest.raises(UsageError, match=rf"settings\.json{message}"):
        run_script([])


def test_what_is_not_run_is_reported(project, home):
    set_hooks(
        home, hooks("Notification", "bell"), hooks("Stop", {"type": "mcp_tool"}), hooks("PostToolBatch", "x")
    )
    notices = notices_of(agent(hooks={"pre": "echo hello"}))
    for part in ("no Notification hooks", "of type mcp_tool", "no PostToolBatch hooks", "no pre hooks"):
        assert part in notices


_KEYS = st.sampled_from(["hooks", "matcher", "type", "command", "if", "url", "prompt", "timeout", "args"])
_LEAVES = st.none() | st.integers() | st.text(max_size=5) | st.sampled_from(["command", "http", "Bash(", "*"])
_JSON = st.recursive(_LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner))


@given(_JSON)
def test_whatever_stands_under_a_guards_event_runs_or_is_accounted_for(written):
    reading = HookReader(lambda *_: "here", None).read({"PreToolUse": [written]})
    is_empty = isinstance(written, dict) and written.get("hooks", True) in (None, [])
    assert reading.hooks.all or reading.skipped or is_empty
    assert all(each.is_guard for each in reading.skipped)
    assert all(isinstance(hook.matches("Bash"), bool) for hook in reading.hooks.all)


@pytest.mark.parametrize(
    ("matcher", "idle"), [("[R|W]ead", []), ("[Q|X]ead", ["[Q|X]ead"]), (r"Read\|Bash", [r"Read\|Bash"])]
)
def test_a_bar_that_parts_no_alternatives_leaves_a_matcher_whole(matcher, idle):
    reading = HookReader(lambda *_: "here", None).read(hooks("PreToolUse", "true", matcher=matcher))
    assert list(reading.doubts()) == [
        f"here: the matcher {each!r} fits no tool of depute's or Claude Code's." for each in idle
    ]


def test_a_guard_that_could_never_match_is_pointed_out(project, home):
    set_hooks(home, hooks("PreToolUse", "true", matcher="Bsah|MultiEdit|mcp__db__.*|Notebook.*"))
    assert notices_of(agent()).partition("settings.json:9: ")[2].startswith("the matcher 'Bsah' fits no tool")
    assert notices_of(agent()).count("fits no tool") == 1
