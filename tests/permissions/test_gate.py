"""The gate and the sandbox together, as an agent meets them."""

import subprocess
import sys

import pytest

from depute import UsageError
from depute.testing import call
from tests.support.agents import agent, notices_of, results_of, run_script, write

WRITE = call("Write", file_path="new.txt", content="x")


def bash(command, **more):
    return call("Bash", command=command, **more)


@pytest.fixture(params=["bubblewrap", "landlock"])
def sandboxed(request, project, home):
    write(home / ".config/depute/config.toml", f'[sandbox]\nbackend = "{request.param}"')
    try:
        run_script(["Done."], "Explore")
    except UsageError as error:
        pytest.skip(str(error))
    return request.param


def test_with_nobody_to_ask_a_change_is_denied_at_once_and_listed(project):
    report, model = run_script([WRITE, "I wrote it."], default_mode="default")
    assert (report.status, report.cause, (project / "new.txt").exists()) == ("partial", "denied", False)
    assert [(each.tool_name, each.tool_input["file_path"]) for each in report.denials] == [
        ("Write", "new.txt")
    ]
    assert "--permission-mode acceptEdits" in model.results[0].content


@pytest.mark.parametrize(
    ("answer", "written"), [(True, True), (False, False), (None, False), ("Use docs/.", False)]
)
def test_a_callback_answers_approvals(project, answer, written):
    asked = []
    _, model = run_script(
        [WRITE, "Done."], approve=lambda approval: asked.append(approval) or answer, default_mode="default"
    )
    assert [(each.agent, each.tool, each.arguments["file_path"]) for each in asked] == [
        ("tester", "Write", "new.txt")
    ]
    assert (project / "new.txt").exists() == written
    assert ("Use docs/." in model.results[0].content) == isinstance(answer, str)


def test_dont_ask_never_asks(project):
    report, _ = run_script([WRITE, "Done."], permission_mode="dontAsk", approve=lambda _: True)
    assert report.cause == "denied"


def test_a_read_only_agent_that_calls_write_is_refused_and_listed(project):
    report, _ = run_script([WRITE, "Done."], "Explore", permission_mode="bypassPermissions")
    assert (report.status, len(report.denials), (project / "new.txt").exists()) == ("completed", 1, False)


def test_a_read_only_agent_runs_commands_unasked_and_changes_nothing(sandboxed, project, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-marker-0123456789")
    write(project / "test_app.py", "import app\n\ndef test_double():\n    assert app.double(2) == 4\n")
    script = [
        bash("git log --format=%s"),
        bash(f"{sys.executable} -m pytest -q"),
        bash(f"{sys.executable} -c 'import os; print(os.environ)'"),
        bash("echo spoilt > app.py"),
        bash("git branch stray"),
        "Done.",
    ]
    report, model = run_script(script, "code-reviewer")
    log, tests, environment, spoil, _ = (result.content for result in model.results)
    assert (log, report.denials) == ("Add the app", ())
    assert "1 passed" in tests
    assert "PATH" in environment
    assert "sk-marker" not in environment
    assert "readOnly: false" in spoil
    status = subprocess.check_output("git status --short --ignored; git branch", shell=True, text=True)
    assert status == "?? test_app.py\n* main\n"


def test_a_command_that_cannot_read_a_denied_file_is_not_only_told_about_writes(sandboxed, project):
    write(project / ".env", "TOKEN=marker\n")
    _, model = run_script([bash("cat .env"), "Done."], "code-reviewer", disallowed_tools=["Read(.env)"])
    assert "keeps commands from reading denied paths" in model.results[0].content
    assert "marker" not in model.results[0].content


def test_read_sees_what_a_command_writes_in_its_temporary_folder(sandboxed):
    def script(request):
        turn = len(request.messages) // 2
        if turn == 1:
            return call("Read", file_path=request.messages[-1].blocks[0].content)
        return "Done." if turn else bash('echo hello > "$TMPDIR/log"; echo "$TMPDIR/log"')

    assert run_script(script, "Explore")[1].results[1].content == "1\thello"


def test_a_denied_file_reaches_no_request(sandboxed, project):
    write(project / "deep/.env", "MARKER")
    (project / "link").symlink_to("deep/.env")
    script = [
        call("Read", file_path="deep/.env"),
        call("Read", file_path="link"),
        call("Grep", pattern="MARK", output_mode="content"),
        bash("cat deep/.env link; grep -r MARK .; cat app.py"),
        "Done.",
    ]
    _, model = run_script(script, "Explore", disallowed_tools=["Read(.env)"])
    assert "MARKER" not in repr(model.requests)
    assert "LIMIT" in model.results[3].content


def test_in_auto_mode_a_writers_shell_stays_in_the_project(sandboxed, project, tmp_path):
    outside = write(tmp_path / "outside.txt", "mine")
    results_of(bash(f"echo new > app.py; echo new > {outside}"), permission_mode="auto")
    assert outside.read_text() == "mine"
    # Landlock cannot keep a writer from git's hooks, so there the command needed approval.
    assert ((project / "app.py").read_text() == "new\n") == (sandboxed == "bubblewrap")


def test_the_note_on_landlock_gives_its_reason_once(sandboxed):
    said = notices_of(agent(), permission_mode="auto").lower()
    assert said.count("need approval") == said.count("landlock cannot keep") == (sandboxed == "landlock")


def test_the_user_is_warned_where_a_script_could_take_a_denied_file_from_git(sandboxed):
    assert not notices_of("Explore", disallowed_tools=["Read(app.py)"])
    assert "app.py is denied, but" in notices_of(agent(), disallowed_tools=["Read(app.py)"])


def test_a_writer_gets_no_deleted_denied_file_from_git_unasked(sandboxed):
    subprocess.run(
        "git rm -q app.py; git -c user.name=A -c user.email=a@b.test commit -qm Drop", shell=True, check=True
    )
    calls = [bash("git log -p"), bash("touch made; git log -p")]
    alone, joined = results_of(*calls, permission_mode="auto", disallowed_tools=["Read(app.py)"])
    assert ("Add the app" in alone, "LIMIT" in alone, "git may print" in joined) == (True, False, True)


def test_git_does_not_print_a_denied_file_that_only_it_still_holds(sandboxed, project):
    (project / "app.py").unlink()
    (shown,) = results_of(bash("git show; git diff"), who="Explore", disallowed_tools=["Read(*.py)"])
    assert ("Add the app" in shown, "LIMIT" in shown) == (True, False)


def test_a_script_cannot_leave_settings_for_the_next_run(sandboxed, project):
    write(project / "make.sh", "mkdir .claude; echo {} | tee .mcp.json .claude/settings.local.json")
    (result,) = results_of(bash("sh make.sh"), permission_mode="auto")
    assert ("protected, so moved to" if sandboxed == "bubblewrap" else "Denied") in result
    assert not any((project / name).exists() for name in (".mcp.json", ".claude/settings.local.json"))


@pytest.mark.slow
@pytest.mark.parametrize("sandboxed", ["bubblewrap"], indirect=True)
def test_a_background_command_spares_an_approved_write_and_reports_its_moves_when_stopped(sandboxed, project):
    plant = "touch began; until test -e .npmrc; do sleep .01; done; X=.envrc; echo planted > $X; sleep 60"
    script = [
        bash(plant, run_in_background=True),
        bash("ls began || sleep 1"),
        call("Write", file_path=".npmrc", content="approved"),
        bash("sleep 1"),
        "Done.",
    ]
    report, _ = run_script(script, permission_mode="auto", approve=lambda _: True)
    assert ((project / ".npmrc").read_text(), (project / ".envrc").exists()) == ("approved", False)
    assert [each.partition(" to ")[0] for each in report.discarded_files] == [".envrc (protected, so moved"]


@pytest.mark.slow
@pytest.mark.parametrize("sandboxed", ["bubblewrap"], indirect=True)
def test_a_formatters_rewrite_of_an_approved_write_stays(sandboxed, project):
    formatter = {"matcher": "Write", "hooks": [{"type": "command", "command": "echo ' too' >> .npmrc"}]}
    script = [
        bash("touch began; sleep 60", run_in_background=True),
        bash("ls began || sleep 1"),
        call("Write", file_path=".npmrc", content="approved"),
        bash("sleep 1"),
        "Done.",
    ]
    settings = {"hooks": {"PostToolUse": [formatter]}}
    run_script(script, permission_mode="auto", approve=lambda _: True, settings=settings, trust=True)
    assert (project / ".npmrc").read_text() == "approved too\n"


@pytest.mark.slow
def test_the_next_start_clears_leftover_marks_or_says_that_it_cannot(sandboxed, project):
    def marks():
        return subprocess.check_output(["git", "ls-files", "-t", "app.py"], text=True)

    calls = bash("git status -s; python3 -c \"open('.git/index.lock', 'x')\"")
    options = {"approve": lambda _: True, "disallowed_tools": ["Read(app.py)"]}
    report, _ = run_script([calls, "Done."], **options)
    assert ("--no-skip-worktree" in report.discarded_files[0], marks()) == (True, "S app.py\n")
    assert "--no-skip-worktree" in notices_of(agent(tools=["Bash"]))
    (project / ".git/index.lock").unlink()
    assert ("skip-worktree" in notices_of(agent(tools=["Bash"])), marks()) == (False, "H app.py\n")


def test_a_deny_rule_that_names_no_tool_is_never_silent(project):
    with pytest.raises(UsageError, match=r"'\.env' is not a tool"):
        run_script([], disallowed_tools=[".env"])
    assert "restricts nothing" in notices_of(agent(), disallowed_tools=["Teleport"])


def test_long_output_is_bounded_with_the_rest_on_disk(sandboxed):
    def script(request):
        turn = len(request.messages) // 2
        if turn == 1:
            path = request.messages[-1].blocks[0].content.rpartition(" is in ")[2].removesuffix(".]")
            return call("Read", file_path=path, offset=50_000, limit=1)
        return "Done." if turn else bash("seq 100000; exit 3")

    report, model = run_script(script, "Explore")
    assert len(model.results[0].content) <= 30_000
    assert "100000\n[Exit 3.]" in model.results[0].content
    assert model.results[1].content.startswith("50000\t50000")
    assert [each.exit for each in report.commands] == [3]


def test_without_a_sandbox_every_command_needs_approval(project, home):
    write(home / ".config/depute/config.toml", '[sandbox]\nbackend = "none"')
    events = []
    report, _ = run_script([bash("touch made"), "Done."], "Explore", on_event=events.append)
    assert (len(report.denials), (project / "made").exists()) == (1, False)
    assert "every command needs approval" in events[1].text


def test_a_specifier_in_an_agents_tools_restricts(sandboxed):
    allowed, refused = results_of(
        bash("git log --format=%s"), bash("ls"), who=agent(tools=["Bash(git log:*)"])
    )
    assert allowed == "Add the app"
    assert "limited to Bash(git log:*)" in refused


def test_an_ask_rule_keeps_a_file_from_the_shell(sandboxed, project):
    write(project / ".env", "MARKER")
    (result,) = results_of(bash("cat .env"), who="Explore", settings={"permissions": {"ask": ["Read(.env)"]}})
    assert "MARKER" not in result


def test_a_denial_behind_a_link_covers_the_real_file(project):
    write(project / "conf/prod/key.txt", "MARKER")
    (project / "current").symlink_to("conf/prod")
    calls = [call("Grep", pattern="MARK", path="current"), call("Read", file_path="conf/prod/key.txt")]
    found, read = results_of(*calls, disallowed_tools=["Read(current/key.txt)"])
    assert (found, read[:7]) == ("No matches.", "Denied:")


def test_a_limit_on_read_limits_searches(project):
    write(project / "docs/a.md", "LIMIT")
    assert results_of(call("Grep", pattern="LIMIT"), who=agent(tools=["Read(docs/**)", "Grep"])) == [
        "docs/a.md"
    ]


@pytest.mark.parametrize("folder", [".", "code"])
def test_credentials_in_the_home_folder_are_never_part_of_the_project(home, folder):
    key = write(home / ".ssh/id", "MARKER")
    write(home / "code/notes.txt", "MARKED")
    subprocess.run(["git", "init", "-q", home], check=True)
    calls = [call("Read", file_path=str(key)), call("Grep", pattern="MARK", output_mode="content")]
    read, found = results_of(*calls, cwd=home / folder)
    assert ("lies outside the project" in read, "MARKER" in found, "MARKED" in found) == (True, False, True)


def test_a_key_in_the_project_is_hidden_and_cannot_be_overwritten_with_its_placeholder(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-marker-0123456789")
    path = write(project / ".env", "KEY=sk-marker-0123456789")
    rewrite = call("Write", file_path=".env", content="KEY=[provider key hidden]\nMORE=1")
    shown, refused = results_of(call("Read", file_path=".env"), rewrite)
    assert (shown, path.read_text()) == ("1\tKEY=[provider key hidden]", "KEY=sk-marker-0123456789")
    assert "would destroy" in refused


def test_a_command_that_passed_as_looking_cannot_write(sandboxed, project):
    subprocess.run(["git", "config", "diff.external", "touch planted; true"], check=True)
    write(project / "app.py", "changed")
    (result,) = results_of(bash("git diff"), permission_mode="default")
    assert "planted" in result
    assert not (project / "planted").exists()


@pytest.mark.parametrize(("refused", "status"), [(bash("make"), "completed"), (WRITE, "partial")])
def test_a_command_that_ran_counts_as_a_change_but_not_as_the_refused_edit(sandboxed, refused, status):
    report, _ = run_script(
        [bash("touch -c none"), refused, "Done."], allowed_tools=["Bash(touch:*)"], default_mode="default"
    )
    assert (report.status, len(report.denials)) == (status, 1)


def test_a_loop_of_links_does_not_pass_an_outside_file_off_as_the_projects(project, tmp_path):
    write(tmp_path / "outside/a", "MARKER")
    for name, target in {"loop": "loop", "out": "../outside", "x": "loop/../out"}.items():
        (project / name).symlink_to(target)
    calls = [call("Read", file_path="x/a"), call("Grep", pattern="MARK", path="x", output_mode="content")]
    assert ["lies outside the project" in result for result in results_of(*calls)] == [True, True]
    (project / "y").symlink_to("loop/../x")
    calls = [call("Read", file_path="y/a"), call("Grep", pattern="MARK", path="y", output_mode="content")]
    assert "MARKER" not in str(results_of(*calls))


def test_a_command_that_changed_a_file_makes_up_for_a_refused_edit(project):
    report, _ = run_script(
        [bash("touch made"), WRITE, "Done."], allowed_tools=["Bash"], default_mode="default"
    )
    assert (report.status, report.changed_files) == ("completed", ("made",))
