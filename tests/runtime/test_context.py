"""What reaches an agent's prompt, and what an agent is given."""

import json

import pytest

from depute import UsageError
from tests.support.agents import agent, notices_of, run_script, write, write_agent
from tests.support.cli import depute

READING = ["Read", "Grep", "Glob"]


def request_of(who, **options):
    return run_script(["Done."], who, **options)[1].requests[0]


def tools_of(who, **options):
    return [tool.name for tool in request_of(who, **options).tools]


@pytest.mark.parametrize(
    ("name", "informed"),
    [("Explore", False), ("Plan", False), ("code-reviewer", True), ("general-purpose", True)],
)
def test_instructions_and_git_status_reach_the_agents_that_should_have_them(project, name, informed):
    write(project / "CLAUDE.md", "Use tabs.")
    system = request_of(name).system
    assert ("Use tabs." in system, "Add the app" in system) == (informed, informed)


@pytest.mark.parametrize(
    ("text", "imported"),
    [
        ("Use ``` fences for code.\n@my\\ notes.md", True),
        ("```sh\nls\n```\n@my\\ notes.md", True),
        ("~~~\n```\n@my\\ notes.md\n~~~", False),
        ("1. Type:\n   ```\n   @my\\ notes.md\n   ```", False),
    ],
)
def test_an_import_is_followed_unless_it_is_in_a_code_block(project, text, imported):
    write(project / "CLAUDE.md", text)
    write(project / "my notes.md", "Use tabs.")
    assert ("Use tabs." in request_of("general-purpose").system) == imported


def test_instructions_run_from_the_user_down_to_the_working_folder(project, home):
    write(home / ".claude/CLAUDE.md", "First.")
    write(project / "CLAUDE.md", "Second.\n<!-- Hidden. -->\nSee @docs/more.md, but not `@docs/code.md`.")
    write(project / "docs/more.md", "Third. @../CLAUDE.md")
    write(project / "docs/code.md", "Hidden.")
    write(project / "AGENTS.md", "Hidden.")
    write(project / "sub/CLAUDE.local.md", "Fourth.")
    system = request_of(agent(), cwd=project / "sub").system
    assert sorted(words := ["First.", "Second.", "Third.", "Fourth."], key=system.index) == words
    assert "Hidden." not in system


def test_agents_md_stands_in_for_claude_md(project):
    write(project / "AGENTS.md", "Use tabs.")
    assert "Use tabs." in request_of(agent()).system


def test_a_project_cannot_bring_outside_or_denied_files_into_a_prompt(project, home):
    secret = write(home / "secret.txt", "MARKER")
    write(project / "key.txt", "MARKER")
    write(project / "CLAUDE.md", f"@~/secret.txt @{secret} @key.txt")
    (project / "CLAUDE.local.md").symlink_to(secret)
    options = {"disallowed_tools": ["Read(key.txt)"]}
    assert "MARKER" not in request_of(agent(), **options).system
    assert notices_of(agent(), **options).count("not in the prompt") == 4


@pytest.mark.parametrize(
    ("fields", "options", "tools"),
    [
        (
            "",
            {},
            [
                *READING,
                "Bash",
                "Edit",
                "Write",
                "NotebookEdit",
                "WebFetch",
                "Agent",
                "SendMessage",
                "TaskStop",
                "TaskApply",
            ],
        ),
        ("tools: TodoWrite, NotebookEdit", {}, ["NotebookEdit", "TodoWrite"]),
        (
            "tools: Read, MultiEdit, LS, grep, Task",
            {},
            ["Read", "Grep", "Glob", "Edit", "Agent", "TaskApply"],
        ),
        ("tools: []", {}, []),
        ("disallowedTools: write, Edti, Bash(git push *), Task", {}, [*READING, "WebFetch"]),
        ("tools: Read, Write\nreadOnly: true", {}, ["Read"]),
        ("tools: Read, Write", {"permission_mode": "plan"}, ["Read"]),
        ("tools: Read, Write", {"disallowed_tools": ["Write"]}, ["Read"]),
        ("tools: Read, Write", {"tools": ["Read,Bash"]}, ["Read"]),
        ("", {"tools": [""]}, []),
    ],
)
def test_the_tools_that_an_agent_gets(project, fields, options, tools):
    write_agent(project, "a", fields)
    assert tools_of("a", **options) == tools


def started(who, **options):
    events = []
    run_script(["Done."], who, on_event=events.append, **options)
    return events[0]


@pytest.mark.parametrize(
    ("wanted", "options", "mode"),
    [
        ("plan", {"permission_mode": "bypassPermissions"}, "plan"),
        ("acceptEdits", {}, "default"),
        ("acceptEdits", {"trust": True}, "acceptEdits"),
        ("bypassPermissions", {"trust": True}, "acceptEdits"),
        ("acceptEdits", {"trust": True, "permission_mode": "plan"}, "plan"),
    ],
)
def test_a_file_always_tightens_the_mode_and_loosens_it_only_if_trusted(project, wanted, options, mode):
    write_agent(project, "a", f"permissionMode: {wanted}")
    assert started("a", default_mode="default", **options).permission_mode == mode


def test_an_agent_without_editing_tools_is_read_only_unless_its_file_or_settings_say_otherwise(project, home):
    write_agent(project, "plain", "tools: Bash")
    write_agent(project, "declared", "tools: Bash\nreadOnly: false")
    write_agent(project, "named", "tools: Bash")
    write_agent(project, "firm", "tools: Bash\nreadOnly: true")
    write(home / ".config/depute/config.toml", 'writable = ["named", "firm"]')
    assert [started(name).read_only for name in ("plain", "declared", "named", "firm")] == [
        True,
        False,
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("tools: LSP, mcp__db__query", "none of the tools that a lists: LSP, mcp__db__query"),
        ("hooks:\n  PreToolUse: [{hooks: [{type: command, command: guard}]}]", "--no-project-hooks"),
        ("outputSchema: {type: objekt}", "schema is not valid"),
    ],
)
def test_an_agent_does_not_run_without_what_it_relies_on(project, fields, message):
    write_agent(project, "a", fields)
    with pytest.raises(UsageError, match=message):
        run_script([], "a")


@pytest.mark.parametrize(
    ("written", "used"), [("Opus 4.1", "claude-opus-5-5"), ("gpt-4", "claude-sonnet-5-5")]
)
def test_a_model_that_a_file_misnames_falls_to_the_nearest_with_a_note(project, written, used):
    write_agent(project, "a", f"model: {written}")
    shown = json.loads(depute("agents", "show", "a", "--json", environ={"ANTHROPIC_API_KEY": "x"}).stdout)
    assert (shown["model"], written in shown["notices"][0]) == (used, True)


def test_the_user_hears_of_everything_that_is_left_out(project):
    path = write_agent(project, "Plan", "Tools: Read, LSP, WebSearch\nskills: [pdf]\nhooks: {Stop: [check]}")
    notices = notices_of("Plan")
    for part in (
        f"{path} hides the built-in Plan",
        f"{path}:4: `Tools`",
        "lacks: LSP",
        "has no WebSearch",
        "without the skill pdf",
        "left out the hooks of the agent Plan",
    ):
        assert part in notices
