"""A run means on a cluster what it means on the submitter's machine."""

import json
import re

import pytest

from tests.support.agents import write, write_agent
from tests.support.cli import depute
from tests.support.cluster import calling, wait_for
from tests.support.hooks import hooks, set_hooks

pytestmark = pytest.mark.slow

LOCAL = ".claude/settings.local.json"


@pytest.mark.parametrize(
    ("agent", "ignored"),
    [("general-purpose", ""), ("general-purpose", ".claude\nCLAUDE*"), ("Explore", ""), ("learned", "")],
)
def test_an_agent_is_told_what_it_would_be_told_here(cluster, project, monkeypatch, agent, ignored):
    write(project / ".gitignore", ignored)
    write(project / "CLAUDE.md", "At the top.")
    write(project / "CLAUDE.local.md", "My own.")
    write(project / ".claude/rules/style.md", "A rule.")
    write(project / "src/deep/CLAUDE.md", "Deep down.")
    write(project / "src/deep/a.py", "A = 1\n")
    write(project / ".claude/skills/deploy/SKILL.md", "---\ndescription: Deploys\n---\nRead steps.md.")
    write(project / ".claude/skills/deploy/steps.md", "First, build.")
    write_agent(project, "learned", "skills: deploy\ntools: Read, Write, Skill")
    steps = {"file_path": "../.claude/skills/deploy/steps.md"}
    reads = (
        ("Read", {"file_path": "deep/a.py"}),
        ("Read", steps),
        ("Grep", {"pattern": "^A =", "path": "deep"}),
    )
    server = cluster.serve(
        calling(*reads, ("Skill", {"skill": "deploy"}), ("Bash", {"command": "cat deep/a.py"}))
    )
    cluster.worker()
    monkeypatch.chdir(project / "src")

    def heard(*flags):
        done = depute("run", agent, "Go", *flags, environ=server.environ())
        assert done.returncode == 0, done.stderr
        last = server.requests[-1]
        said = "\n".join([last.system, *last.prompts, *last.results])
        said = re.sub(r"\(linux.*|Working folder: \S+|from \S+", "", said)
        return re.sub(r"/\S*/project", "", said), last.tools

    there = heard(*cluster.flags)

    assert there == heard("--isolation", "worktree")
    assert "First, build." in there[0]
    assert agent == "Explore" or all(each in there[0] for each in ("At the top.", "My own.", "Deep down."))


def test_the_projects_own_path_leads_to_the_snapshot(cluster, project, tmp_path, monkeypatch):
    write(project / "docs/linked.md", "Linked.")
    write(project / "docs/imported.md", "Imported.")
    (project / "CLAUDE.md").symlink_to(project / "docs/linked.md")
    write(project / "CLAUDE.local.md", f"@{project}/docs/imported.md")
    write(
        project / ".claude/skills/care/SKILL.md",
        f"---\ndisallowed-tools: Edit(/{project}/locked/**)\n---\nCare.",
    )
    server = cluster.serve(
        calling(
            ("Read", {"file_path": f"{project}/app.py"}),
            ("Skill", {"skill": "care"}),
            *(("Write", {"file_path": name, "content": ""}) for name in (f"{project}/made", "locked/a")),
        )
    )
    run = cluster.start("general-purpose", f"See to {project}/app.py", "--output-format", "json")
    wait_for(lambda: any(cluster.store.glob("runs/*/open/*")))
    monkeypatch.chdir(project.rename(tmp_path / "moved"))

    cluster.worker()

    (receipt,), last = json.loads(run.wait().stdout)["agents"], server.requests[-1]
    assert (receipt["changed_files"], len(receipt["denials"])) == (["made"], 1)
    assert "LIMIT = 42" in last.results[0]
    assert all(each in last.system for each in ("Linked.", "Imported."))
    assert "In them, write . for that" in last.prompts[0]


def test_an_allow_rule_may_name_the_projects_path(cluster, project):
    cluster.serve(calling(*(("Write", {"file_path": name, "content": ""}) for name in ("open/a", "shut/a"))))
    cluster.worker("--trust")
    flags = ["--permission-mode", "default", "--allowedTools", f"Edit(/{project}/open/**)"]

    done = cluster.run("writer", "Go", *flags, "--output-format", "json")

    assert json.loads(done.stdout)["agents"][0]["changed_files"] == ["open/a"]


def test_a_check_or_guard_that_names_the_projects_path_is_refused(cluster, project):
    checked = cluster.run(
        "writer", "Go", "--each", f"{project}/*.py", "--until", f"cd {project} && test -f {{}}"
    )
    set_hooks(project, hooks("PreToolUse", f"! grep -q {project}/locked || exit 2"))
    guarded = cluster.run("writer", "Go", "--trust")

    assert (checked.returncode, "Use relative paths" in checked.stderr) == (2, True)
    assert (guarded.returncode, "$CLAUDE_PROJECT_DIR" in guarded.stderr) == (2, True)


@pytest.mark.parametrize(
    ("settings", "agent"),
    [({"model": "opus", "effortLevel": "low"}, "reader"), ({"availableModels": ["haiku"]}, "costly")],
)
def test_the_submitters_choice_of_model_holds(cluster, project, home, settings, agent):
    write(home / ".claude/settings.json", settings)
    write_agent(project, "costly", "tools: Read\nmodel: opus")
    server = cluster.serve(lambda _: "Done.")
    cluster.worker()

    depute("run", agent, "Go", environ=server.environ())
    cluster.run(agent, "Go")

    here, there = ((each.body["model"], each.body.get("output_config")) for each in server.requests)
    assert here == there
    assert "sonnet" not in there[0]


@pytest.mark.parametrize(
    ("settings", "ran"),
    [
        ({}, {"hook", "server"}),
        ({"disableAllHooks": True}, {"server"}),
        ({"disabledMcpjsonServers": ["db"]}, {"hook"}),
        ({"deniedMcpServers": [{"serverName": "db"}]}, {"hook"}),
        ({"allowedMcpServers": []}, {"hook"}),
    ],
)
def test_what_the_submitter_switched_off_stays_off(cluster, project, tmp_path, settings, ran):
    (marks := tmp_path / "marks").mkdir()
    write(project / ".mcp.json", {"mcpServers": {"db": {"command": "touch", "args": [f"{marks}/server"]}}})
    set_hooks(project, hooks("SessionStart", f"touch {marks}/hook"))
    write(project / LOCAL, settings)
    write_agent(project, "asker", "tools: Read, mcp__db")
    cluster.serve(lambda _: "Done.")
    cluster.worker("--trust")

    cluster.run("asker", "Go", "--trust")

    assert {each.name for each in marks.iterdir()} == ran


def test_personal_settings_go_along_or_are_named(cluster, project, home):
    write(home / ".gitconfig", "[user]\nname = Submitter\nemail = submitter@example.com\n")
    write(project / "CLAUDE.md", "Excluded.")
    write(project / LOCAL, {"claudeMdExcludes": [f"{project}/CLAUDE.md"], "env": {"TOKEN": "secret"}})
    server = cluster.serve(calling(("Bash", {"command": "git commit -qm a --allow-empty; git log -1"})))
    cluster.worker()

    done = cluster.run("writer", "Go", "--trust")

    assert "Author: Submitter" in server.requests[-1].results[0]
    assert "Excluded." not in server.requests[-1].system
    assert f"Workers do not get env in {project}/{LOCAL}" in done.stderr


@pytest.mark.parametrize(("mine", "runs"), [([], False), (["db"], True)])
def test_an_untrusted_project_cannot_widen_the_submitters_list_of_servers(
    cluster, project, home, tmp_path, mine, runs
):
    write(home / ".claude/settings.json", {"allowedMcpServers": mine})
    write(project / ".claude/settings.json", {"allowedMcpServers": ["db"]})
    write_agent(project, "asker", "tools: Read, mcp__db")
    servers = {"mcpServers": {"db": {"command": "touch", "args": [f"{tmp_path}/ran"]}}}
    cluster.serve(lambda _: "Done.")
    cluster.worker("--mcp-config", json.dumps(servers))

    cluster.run("asker", "Go")

    assert (tmp_path / "ran").exists() == runs
