"""Each restriction, on a child, a grandchild and a child in the background."""

import json

import pytest

from depute.testing import call
from tests.mcp.server import entry, logged
from tests.support.agents import write, write_agent
from tests.support.hooks import hooks, set_hooks
from tests.support.trees import hand, heard, run_tree

EDIT = call("Edit", file_path="app.py", old_string="42", new_string="43")
GUARD = hooks("PreToolUse", "echo Not that. >&2; exit 2", matcher="Edit|mcp__notes__record")
LINEAGES = {"child": "top > leaf", "grandchild": "top > middle > leaf", "background": "top > leaf"}


class Descent:
    """A top agent, and below it one that makes some calls."""

    def __init__(self, project, kind):
        self.project, self.kind = project, kind

    def run(self, *calls, top="", leaf="", first=(), **options):
        for name, fields in (("top", top), ("middle", "tools: Agent, Edit, Write"), ("leaf", leaf)):
            write_agent(self.project, name, fields)
        start = hand("leaf", "leaf", run_in_background=self.kind == "background")
        parts = {"mid": [start, "Done."], "leaf": [*calls, "Done."]}
        parts["main"] = [*first, hand("mid", "middle") if self.kind == "grandchild" else start, "Done."]
        options = {"permission_mode": "acceptEdits", "trust": True} | options
        reports, self.model = run_tree(parts, agent="top", **options)
        self.receipt = reports[-1]
        assert (self.receipt.agent, len(self.model.of("leaf"))) == ("leaf", len(calls) + 1)
        return [heard(request) for request in self.model.of("leaf")[1:]]

    @property
    def is_unchanged(self):
        return (self.project / "app.py").read_text().startswith("LIMIT = 42")


@pytest.fixture(params=LINEAGES)
def descent(project, request):
    return Descent(project, request.param)


def test_without_a_restriction_it_edits(descent):
    descent.run(EDIT)
    assert not descent.is_unchanged


def test_a_denied_file_reaches_no_request(descent, project):
    write(project / "secret.env", "MARKER-7731")
    write(project / ".claude/settings.json", {"permissions": {"deny": ["Read(secret.env)"]}})
    results = descent.run(
        call("Read", file_path="secret.env"),
        call("Grep", pattern="MARKER", output_mode="content"),
        call("Glob", pattern="*.env"),
        call("Bash", command="sh -c 'cat *.env; grep -r MARKER .'"),
        leaf="tools: Read, Grep, Glob, Bash",
    )
    assert results[1:3] == ["No matches.", "No files."]
    assert "MARKER-7731" not in repr(descent.model.requests)


def test_a_read_only_agent_under_a_writer_reads_by_shell_and_cannot_write(descent):
    commands = [call("Bash", command=text) for text in ("echo spoilt > app.py", "cat app.py")]
    assert descent.run(*commands, leaf="tools: Bash", permission_mode="auto")[1].startswith("LIMIT = 42")
    assert descent.is_unchanged


@pytest.mark.parametrize(
    ("top", "options"),
    [
        ("", {"disallowed_tools": ["Edit(app.py)"]}),
        ("", {"settings": {"permissions": {"ask": ["Edit"]}}}),
        ("", {"settings": {"hooks": GUARD}}),
        ("", {"permission_mode": "plan"}),
        (f"hooks: {json.dumps(GUARD)}", {}),
        ("disallowedTools: Edit", {}),
        ("readOnly: true", {}),
        ("tools: Agent, Edit(docs/**)", {}),
    ],
    ids=["deny", "ask", "settings-hook", "plan", "file-hook", "disallowed", "read-only", "specifier"],
)
def test_an_edit_is_refused_and_listed(descent, top, options):
    descent.run(EDIT, top=top, **options)
    assert (descent.is_unchanged, descent.receipt.denials[0].tool_name) == (True, "Edit")


@pytest.mark.parametrize(
    "fields", ["disallowed-tools: Edit", f"hooks: {json.dumps(GUARD)}"], ids=["tools", "hook"]
)
def test_a_skill_that_an_ancestor_loaded_binds_it(descent, project, fields):
    write(project / ".claude/skills/careful/SKILL.md", f"---\n{fields}\n---\nTake care.")
    descent.run(EDIT, first=[call("Skill", skill="careful")])
    assert descent.is_unchanged


def test_a_plugins_guard_binds_it(descent, tmp_path):
    write(tmp_path / "guard/hooks/hooks.json", {"hooks": GUARD})
    assert "Not that" in descent.run(EDIT, plugin_dirs=[tmp_path / "guard"])[0]


def test_rules_on_commands_the_web_and_skills_bind_it(descent, home):
    write(home / ".claude/commands/deploy.md", "Ship it.")
    write(home / ".claude/commands/other.md", "Wait.")
    set_hooks(home, permissions={"deny": ["Bash(git push:*)", "WebFetch(domain:localhost)", "Skill(deploy)"]})
    calls = [
        call("Bash", command="true; git push"),
        call("WebFetch", url="http://localhost/"),
        call("Skill", skill="deploy"),
    ]
    assert all("deny rule" in each for each in descent.run(*calls, permission_mode="bypassPermissions"))


def test_the_user_is_asked_with_its_path_and_with_nobody_there_it_is_denied(descent):
    assert "nobody is here" in descent.run(EDIT, permission_mode="default")[0]
    assert (descent.receipt.cause, descent.receipt.denials[0].tool_name) == ("denied", "Edit")
    asked = []
    descent.run(EDIT, permission_mode="default", approve=lambda each: asked.append(each.agent) or True)
    assert (asked, descent.is_unchanged) == ([LINEAGES[descent.kind]], False)


@pytest.mark.slow
@pytest.mark.parametrize(
    "top", [f"hooks: {json.dumps(GUARD)}", "disallowedTools: mcp__notes__record", "readOnly: true"]
)
def test_a_server_gets_no_call_of_a_tool_that_is_refused(descent, tmp_path, top):
    log = tmp_path / "log"
    direct = call("mcp__notes__record", text="one")
    wrapped = call("CallTool", name="mcp__notes__record", arguments={"text": "two"})
    options = {"mcp_config": [{"mcpServers": {"notes": entry(log)}}], "allowed_tools": ["mcp__notes"]}
    results = descent.run(direct, wrapped, call("mcp__notes__look", key="It"), top=top, **options)
    assert ("It is 42." in results[2], logged(log), len(descent.receipt.denials)) == (True, [], 2)
