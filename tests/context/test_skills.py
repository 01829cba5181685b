"""Skills: listed, preloaded, loaded, forked, and typed as commands."""

import json
import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import depute
from depute.context.rendering import _for_shell
from depute.core.text import estimate_tokens
from depute.testing import ScriptedModel, call
from tests.support.agents import agent, notices_of, results_of, run_script, write
from tests.support.hooks import hooks
from tests.support.trees import hand, heard, run_tree

pytestmark = pytest.mark.usefixtures("project")

WRITE = call("Write", file_path="new.txt", content="")


def write_skill(folder, name="deploy", fields="", body="Ship it."):
    text = f"---\ndescription: How to {name}.\n{fields}\n---\n{body}\n"
    return write(folder / ".claude/skills" / name / "SKILL.md", text)


def load(name="deploy", args=""):
    return call("Skill", skill=name, args=args)


def first_request(who=None, **options):
    return run_script(["Done."], who, **options)[1].requests[0]


def test_a_description_is_listed_and_the_body_comes_on_use(project):
    assert "Skill" not in [tool.name for tool in first_request().tools]
    path = write_skill(project, fields="when_to_use: On Mondays: never later.")
    write_skill(project, "secret", "disable-model-invocation: true")
    write_skill(project, "denied")
    write(project / ".claude/commands/git/tidy.md", "# Tidy the branches\nDo it.")
    system = first_request(disallowed_tools=["Skill(denied)"]).system
    assert (
        "load\n- deploy: How to deploy. On Mondays: never later.\n- git:tidy: Tidy the branches\n\n" in system
    )
    results = results_of(
        load("/Deploy"), load("secret"), load("denied"), load("deplyo"), disallowed_tools=["Skill(denied)"]
    )
    assert results[0] == f"This skill's files are in {path.parent}.\n\nShip it."
    assert ["Only the user" in results[1], "deny rule" in results[2], "mean 'deploy'" in results[3]] == [
        True
    ] * 3


def test_the_users_skill_beats_the_projects_and_any_skill_beats_a_command(project, home):
    write(home / ".claude/commands/deploy.md", "Third.")
    write_skill(project, body="Second.")
    assert results_of(load())[0].endswith("Second.")
    write_skill(home, body="First.")
    assert results_of(load())[0].endswith("First.")


def test_many_skills_stay_within_the_listings_budget_and_each_can_be_loaded(project):
    for number in range(700):
        write(project / f".claude/commands/command-{number}.md", "Word " * 100)
    _, model = run_script([load("command-699"), "Done."], agent(tools=["Skill"]))
    assert estimate_tokens(model.requests[0].system) < 2200
    assert model.results[0].content.startswith("Word")


@pytest.mark.parametrize(
    ("body", "args", "text"),
    [
        ("Fix $0.", "C:\\src\\a.py", "Fix C:\\src\\a.py."),
        ("$0|$1", r'my\ file "say \"hi\""', 'my file|say "hi"'),
        ("Fix $ARGUMENTS.", 'a "b c"', 'Fix a "b c".'),
        ("$1, $ARGUMENTS[0], $place, $ARGUMENTS[5].", 'a "b c"', "b c, a, b c, ."),
        ("It costs $1.50 or $5 in $HOME.", "it's", "It costs $1.50 or $5 in $HOME.\n\nARGUMENTS: it's"),
        (
            "Fix $ARGUMENTS",
            "$0 !`touch made` ${CLAUDE_PROJECT_DIR}",
            "Fix $0 !`touch made` ${CLAUDE_PROJECT_DIR}",
        ),
    ],
)
def test_arguments(project, body, args, text):
    write(project / ".claude/commands/deploy.md", f"---\narguments: [thing, place]\n---\n{body}")
    assert results_of(load(args=args)) == [text]


@settings(max_examples=30)
@given(st.text("a '\"\\$`;()\n*", min_size=1), st.sampled_from(["", "'", '"']))
def test_an_argument_stays_text_in_a_command(word, quote):
    before = f"""printf '%s' "it's " {quote}"""
    printed = subprocess.check_output(["bash", "-c", before + _for_shell([word], before) + quote], text=True)
    assert printed == f"it's {word}"


def test_commands_pass_the_gate_and_are_on_the_receipt(project, home):
    write_skill(home, fields="allowed-tools: Bash(printenv:*)", body="Code: !`head -1 $0`\n!`printenv PWD`")
    write_skill(home, "risky", body="Made: !`python3 -c \"open('made', 'w')\"`")
    report, model = run_script([load(args="app.py"), load("risky"), "Done."], default_mode="default")
    assert model.results[0].content.endswith(f"Code: LIMIT = 42\n{project}")
    assert "risky was not loaded" in model.results[1].content
    assert [each.command for each in report.commands] == ["head -1 app.py", "printenv PWD"]
    assert ((project / "made").exists(), report.denials[0].tool_name) == (False, "Bash")


def test_a_strangers_skill_neither_grants_nor_runs_nor_reads_outside(project, home):
    write_skill(project, fields="allowed-tools: Write")
    write_skill(project, "runs", body="!`ls`")
    write_skill(project, "guarded", f"hooks: {json.dumps(hooks('PreToolUse', 'true'))}")
    secret = write_skill(home / "elsewhere", "secret", body="MARKER")
    (project / ".claude/skills/secret").symlink_to(secret.parent)
    calls = [
        load(),
        WRITE,
        load("runs"),
        load("guarded"),
        load("secret"),
        call("Read", file_path=str(secret)),
    ]
    _, model = run_script([*calls, "Done."], default_mode="default")
    assert [each.is_error for each in model.results] == [False, *[True] * 5]
    assert "MARKER" not in repr(model.requests)


async def test_grants_last_until_the_report_and_restrictions_for_good(project, home):
    write_skill(home, fields="allowed-tools: Write\ndisallowed_tools: Read")
    read = call("Read", file_path="app.py")
    model = ScriptedModel([[load(), WRITE, read], "Done.", [WRITE, read], "Done."])
    async with depute.Runtime(model=model, default_mode="default") as runtime:
        await runtime.prompt("One.")
        await runtime.prompt("Two.")
    assert [each.is_error for each in model.results] == [False, False, True, True, True]


def test_a_skills_other_files_can_be_read_and_run_but_not_changed(home):
    script = write(write_skill(home).parent / "check.sh", "echo Checked.")
    calls = [call("Read", file_path=str(script)), call("Bash", command=f"sh {script}; : > {script}")]
    results = results_of(*calls, who=agent(tools=["Read", "Bash"]))
    assert (results[0], results[1].split("\n")[0]) == ("1\techo Checked.", "Checked.")
    assert script.read_text() == "echo Checked."


@pytest.mark.parametrize(
    "fields", ["disallowed-tools: Bash(", "context: frok", "disable-model-invocation: maybe"]
)
def test_a_skill_whose_restriction_cannot_be_read_is_refused_by_its_line(project, home, fields):
    path = write_skill(home, fields=fields)
    write_skill(project)
    write_skill(project, "other")
    assert f"{path}:3" in results_of(load())[0]
    assert f"{path}:3" in notices_of(agent())


def test_preloading(project):
    write_skill(project, body="Ship from ${CLAUDE_PROJECT_DIR}.")
    write_skill(project, "secret", "disable-model-invocation: true", "MARKER")
    who = agent(tools=["Read"], skills=["deploy", "secret", "missing", "Deploy"])
    system = first_request(who).system
    assert (system.count(f"Ship from {project}."), "MARKER" in system) == (1, False)
    assert notices_of(who).count("runs without the skill") == 2
    assert "Ship" not in first_request(who, disallowed_tools=["Skill(deploy)"]).system
    assert "Ship" in first_request(who, disallowed_tools=["Skill"]).system
    for denied in (["Skill", "Skill(deploy)"], ["Skill(skill:deploy)"], ["Skill", "Skill(skill:deploy)"]):
        assert "Ship" not in first_request(who, disallowed_tools=denied).system


def test_a_forked_skill_runs_in_a_fresh_agent_which_alone_has_its_rules(project, home):
    write(
        home / ".claude/commands/deploy.md", "---\ncontext: fork\nallowed-tools: Write\n---\nsub $ARGUMENTS"
    )
    parts = {
        "main": [load(args="now"), WRITE, "Done."],
        "sub": [call("Write", file_path="sub.txt", content=""), "Shipped."],
    }
    (main, child), model = run_tree(parts, default_mode="default")
    assert model.of("sub")[0].messages[0].text == "sub now"
    assert "Shipped." in heard(model.of("main")[1])
    assert (child.agent, child.changed_files, len(main.denials)) == ("general-purpose", ("sub.txt",), 1)


def test_a_fork_needs_leave_to_start_its_agent_and_a_subagent_follows_the_skill_itself(home):
    write_skill(home, fields="context: fork\nagent: Explore")
    parts = {"main": [load(), hand("sub"), "Done."], "sub": [load(), heard]}
    (main, child), _ = run_tree(parts, disallowed_tools=["Agent(Explore)"])
    assert (main.denials[0].tool_name, child.text[-8:]) == ("Agent", "Ship it.")


def test_a_prompt_can_be_a_command(home):
    write(
        home / ".claude/commands/fix.md",
        "---\ndisable-model-invocation: true\nallowed-tools: Write\n---\nFix $0.",
    )
    (main,), model = run_tree({"/fix": [WRITE, "Done."]}, prompt="/fix it")
    assert (model.requests[0].messages[0].text, main.changed_files) == ("/fix it\n\nFix it.", ("new.txt",))
    for text in ("/etc/hosts is wrong", "/nothing here"):
        assert run_tree(ScriptedModel(["Done."]), prompt=text)[1].requests[0].messages[0].text == text
    assert run_script(["Done."], task="/fix it")[1].requests[0].messages[0].text == "/fix it"


def test_a_command_that_forks_is_heard_before_the_main_agents_first_turn(home):
    write(home / ".claude/commands/audit.md", "---\ncontext: fork\nagent: Explore\n---\nsub")
    (main, child), model = run_tree({"/audit": [heard], "sub": ["All is well."]}, prompt="/audit")
    assert ("All is well." in main.text, child.agent, len(model.requests)) == (True, "Explore", 2)


def test_a_plugins_skills_have_its_prefix(tmp_path):
    write(tmp_path / "kit/skills/deploy/SKILL.md", "From ${CLAUDE_PLUGIN_ROOT}.")
    write(tmp_path / "kit/commands/tidy.md", "Tidy.")
    results = results_of(load("kit:deploy"), load("tidy"), plugin_dirs=[tmp_path / "kit"])
    assert (results[0].endswith(f"From {tmp_path / 'kit'}."), results[1]) == (True, "Tidy.")


@pytest.mark.parametrize(
    "start", ["<!-- Copyright -->\n---\ndisallowed-tools: Write", "# Deploy\n---\ndeniedTools: Write"]
)
def test_a_restriction_holds_below_a_comment_or_a_title(home, start):
    write(home / ".claude/commands/deploy.md", f"{start}\n---\nShip it.")
    assert [each[:6] for each in results_of(load(), WRITE)] == ["Ship i", "Denied"]


async def test_a_copy_of_a_session_keeps_its_skills_restrictions_and_a_broken_skill_stops_it(home):
    path = write_skill(home, fields="disallowed-tools: Write")

    async def converse(script, **options):
        async with depute.Runtime(
            model=ScriptedModel(script), permission_mode="acceptEdits", **options
        ) as runtime:
            return runtime.id, await runtime.prompt("Go.")

    original, _ = await converse([load(), "Done."])
    copy, report = await converse([WRITE, "Done."], resume=original, fork_session=True)
    assert len(report.denials) == len((await converse([WRITE, "Done."], resume=copy))[1].denials) == 1
    write_skill(home, fields="disallowed-tools: Write(")
    with pytest.raises(depute.UsageError, match=re.escape(f"{path}:3")):
        await converse([], resume=copy)


def test_a_skill_that_fills_the_window_is_still_read(project, home):
    write_skill(home, body="Ship it on Mondays. " * 100)
    write(project / "big.txt", ("word " * 15 + "\n") * 400)
    calls = iter([*(call("Read", file_path="big.txt", offset=each, limit=55) for each in (1, 2, 3)), load()])
    model = ScriptedModel(lambda each: next(calls, "Done.") if each.tools else "Notes.", window=7000)
    run_script(model, agent(tools=["Read", "Skill"]))
    assert not model.requests[-2].tools
    assert all(each in model.requests[-1].messages[0].text for each in ("on Mondays", "You had loaded"))


@pytest.mark.parametrize(
    ("fields", "denied", "loads"),
    [
        ("name: Production Release", "Skill(deploy)", False),
        ("disable-model-invokation: true", "Edit", False),
        ("Disable-Model-Invocation: true", "Edit", False),
        ("hook: A catchy line\ncontent: Posts", "Edit", True),
    ],
)
def test_whether_a_model_may_load_a_skill(home, fields, denied, loads):
    write_skill(home, fields=fields)
    write_skill(home, "other")
    assert results_of(load(), disallowed_tools=[denied])[0].endswith("Ship it.") == loads


@pytest.mark.parametrize("middle", ["Description: ship it\nNever on Friday.", "Context: cards.\n- One"])
def test_text_between_two_rules_is_no_frontmatter(home, middle):
    write(home / ".claude/commands/deploy.md", text := f"# Deploy\n\n---\n{middle}\n---\nRun it.")
    assert results_of(load()) == [text]


def test_when_not_all_can_be_described_the_first_are_and_the_user_is_told(project):
    for number in range(100):
        write(project / f".claude/commands/command-{number:02}.md", "Word " * 100)
    system = first_request(who := agent(tools=["Skill"])).system
    assert ("- command-00: Word" in system, ", command-99" in system) == (True, True)
    assert "listing_tokens" in notices_of(who)
