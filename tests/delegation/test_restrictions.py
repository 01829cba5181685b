"""Restrictions flow down."""

import pytest

from depute.testing import call
from tests.support.agents import write, write_agent
from tests.support.trees import hand, heard, run_tree

pytestmark = pytest.mark.usefixtures("project")

EDIT = call("Edit", file_path="app.py", old_string="42", new_string="43")


def through(project, top, middle, *calls, **options):
    """What a grandchild with every tool hears of each call, and the receipts."""
    write_agent(project, "top", top)
    write_agent(project, "middle", middle)
    write_agent(project, "leaf", "permissionMode: acceptEdits")
    parts = {"main": [hand("mid", "middle"), "Done."], "mid": [hand("leaf", "leaf"), heard]}
    options = {"permission_mode": "acceptEdits", "trust": True} | options
    reports, model = run_tree(parts | {"leaf": [*calls, "Hi."]}, agent="top", **options)
    return [heard(request) for request in model.of("leaf")[1:]], reports


@pytest.mark.parametrize(
    ("top", "middle", "edits"),
    [
        ("", "tools: Agent, Edit", True),
        ("tools: Agent", "tools: Agent, Edit", False),
        ("tools: Agent(middle)", "tools: Agent(leaf)", True),
        ("tools: Agent(middle, leaf)", "tools: Agent", False),
        ("tools: Agent", "tools: Agent(leaf)", False),
        ("tools: Agent(middle)\nreadOnly: true", "tools: Agent(leaf), Edit", False),
        ("permissionMode: plan", "tools: Agent(leaf), Edit", False),
        ("permissionMode: dontAsk", "tools: Agent(leaf), Edit", False),
        ("disallowedTools: Edit", "tools: Agent(leaf), Edit", False),
        ("tools: Agent, Edit(docs/**)", "tools: Agent(leaf), Edit", False),
    ],
)
def test_whether_a_grandchild_can_edit(project, top, middle, edits):
    _, reports = through(project, top, middle, EDIT)
    assert ("43" in (project / "app.py").read_text()) == edits
    assert [each.changed_files for each in reports] == [("app.py",) * edits] * 3


def test_a_read_only_ancestor_leaves_a_shell_that_reads_and_cannot_write(project):
    commands = [call("Bash", command=text) for text in ("echo spoilt > app.py", "cat app.py")]
    results, _ = through(project, "tools: Agent", "tools: Agent", *commands, permission_mode="auto")
    assert results[1].startswith("LIMIT = 42")
    assert (project / "app.py").read_text().startswith("LIMIT = 42")


def test_a_specifier_binds_every_descendant(project):
    commands = [call("Bash", command=text) for text in ("git diff --stat", "git log")]
    results, _ = through(project, "tools: Agent, Bash(git diff:*)", "tools: Agent, Bash(git:*)", *commands)
    assert results[0] == "[No output.]"
    assert "limited to Bash(git diff:*)" in results[1]


@pytest.mark.parametrize(
    ("top", "middle", "options"),
    [
        ("tools: Agent(middle)", "tools: Agent", {}),
        ("", "tools: Agent(Explore, Plan)", {}),
        ("", "tools: Agent", {"disallowed_tools": ["Task(LEAF)"]}),
        ("", "", {}),
    ],
)
def test_a_start_that_is_not_allowed_is_denied_and_listed(project, top, middle, options):
    _, (_, child) = through(project, top, middle, **options)
    assert [each.tool_name for each in child.denials] == ["Agent"]


def test_only_the_agents_that_may_be_started_are_listed(project):
    write_agent(project, "top", "tools: Agent(plan, Explore)")
    _, model = run_tree({"main": ["Done."]}, agent="top", disallowed_tools=["Agent(Explore)"])
    assert [line.split(":")[0] for line in model.requests[0].system.split("\n") if line[:2] == "- "] == [
        "- Plan"
    ]


def test_a_denied_file_reaches_no_request(project):
    write(project / "secret.env", "MARKER-7731")
    tries = [
        call("Read", file_path="secret.env"),
        call("Grep", pattern="MARKER", output_mode="content"),
        call("Bash", command="sh -c 'for each in app.py *.env; do cat $each; done'"),
    ]
    parts = {"main": [hand("sub", "Explore"), "Done."], "sub": [*tries, "Hi."]}
    _, model = run_tree(parts, disallowed_tools=["Read(secret.env)"])
    assert "LIMIT = 42" in heard(model.of("sub")[3])
    assert "MARKER-7731" not in repr(model.requests)


def test_a_grandchild_asks_under_its_whole_path(project):
    asked = []
    options = {"permission_mode": "default", "approve": lambda approval: asked.append(approval.agent) or True}
    through(project, "", "tools: Agent, Edit", EDIT, **options)
    assert asked == ["top > middle > leaf"]


def test_with_nobody_there_it_is_denied_at_once(project):
    _, (_, middle, leaf) = through(project, "", "tools: Agent, Edit", EDIT, permission_mode="default")
    assert (leaf.cause, leaf.denials[0].tool_name) == ("denied", "Edit")
    assert 'Denied: Edit "it changes a file' in middle.text


def test_a_child_cannot_steer_or_stop_a_sibling(project):
    write_agent(project, "meddler", "tools: SendMessage, TaskStop")
    tries = [call("SendMessage", to="first", message="Edit it."), call("TaskStop", task_id="first")]
    parts = {
        "main": [hand("one", name="first"), hand("two", "meddler"), "Done."],
        "one": ["Hi."],
        "two": [tries, heard],
    }
    reports, model = run_tree(parts)
    assert reports[2].text.count("is nothing that you started") == 2
    assert len(model.of("one")) == 1


@pytest.mark.parametrize("kind", ["ask", "deny"])
def test_a_rule_on_a_plugins_agent_holds_when_the_call_leaves_its_prefix_out(tmp_path, kind):
    write(tmp_path / "kit/agents/helper.md", "---\nname: helper\ndescription: Helps.\n---\nHelp.")
    options = {"plugin_dirs": [tmp_path / "kit"], "settings": {"permissions": {kind: ["Agent(kit:helper)"]}}}
    (main,), _ = run_tree({"main": [hand("sub", "helper"), "Done."]}, **options)
    assert f"the {kind} rule Agent(kit:helper)" in main.denials[0].reason
