"""MCP servers through the whole runtime."""

import json
import sys

import pytest

from depute.testing import call
from tests.mcp.server import entry, listening, logged
from tests.mcp.support import is_alive, refusing, rogue
from tests.support.agents import agent, notices_of, run_script, write, write_agent
from tests.support.cli import depute
from tests.support.hooks import hooks
from tests.support.servers import Call, ModelServer
from tests.support.trees import hand, run_tree

pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


def mcp_tools(request):
    return [each for each in request.tools if each.name.startswith(("mcp__", "SearchTools", "CallTool"))]


@pytest.mark.slow
def test_one_process_serves_children_in_the_foreground_and_the_background(log):
    parts = {name: [call("mcp__a__record", text=name), "Done."] for name in ("front", "back")}
    parts["main"] = [[hand("front", run_in_background=False), hand("back", run_in_background=True)], "Done."]
    reports, model = run_tree(parts, mcp_config=[{"a": entry(log)}], allowed_tools=["mcp__a"])
    assert [each.status for each in reports] == ["completed"] * 3
    main, front, back = (mcp_tools(model.of(name)[0]) for name in ("main", "front", "back"))
    assert main == front == back
    assert [each.name for each in main] == ["mcp__a__look", "mcp__a__record"]
    assert "Record what matters." in model.of("back")[0].system
    assert sorted(logged(log)) == ["back", "front"]
    [server] = logged(log, "start")
    assert not is_alive(server)


@pytest.mark.slow
@pytest.mark.parametrize("many", [0, 200])
def test_a_trusted_agents_hook_keeps_one_tool_from_the_server(project, log, many):
    guard = hooks("PreToolUse", "echo No records. >&2; exit 2", matcher="mcp__a__record")
    write_agent(project, "guarded", f"hooks: {json.dumps(guard)}")

    def use(tool, **arguments):
        return call("CallTool", name=tool, arguments=arguments) if many else call(tool, **arguments)

    options = {"mcp_config": [{"a": entry(log, "--many", str(many))}], "allowed_tools": ["mcp__a"]}
    parts = {
        "main": [hand("sub", "guarded"), use("mcp__a__record", text="parent"), "Done."],
        "sub": [use("mcp__a__record", text="child"), use("mcp__a__look", key="x"), "Hi."],
    }
    (_, child), model = run_tree(parts, trust=True, **options)
    refused, looked = (each.messages[-1].blocks[0] for each in model.of("sub")[1:])
    assert ("No records." in refused.content, looked.content) == (True, "x is 42.")
    assert [each.tool_name for each in child.denials] == ["mcp__a__record"]
    assert logged(log) == ["parent"]


@pytest.mark.slow
def test_rules_see_the_tool_behind_the_pair(log):
    script = [
        call("SearchTools", query="shelf 150"),
        call("CallTool", name="mcp__a__shelf_150", arguments={"item": "cogs"}),
        call("CallTool", name="mcp__a__record", arguments={"text": "denied"}),
        call("CallTool", name="mcp__a__shelf_1", arguments={"item": "unapproved"}),
        "Done.",
    ]
    rules = {"allowed_tools": ["mcp__a__shelf_150", "mcp__a__record"], "disallowed_tools": ["mcp__a__record"]}
    with listening("http", log, "--many", "200") as remote:
        report, model = run_script(script, mcp_config=[{"a": remote}], permission_mode="default", **rules)
    assert [each.name for each in mcp_tools(model.requests[0])] == ["SearchTools", "CallTool"]
    found, called, *_ = model.results
    assert found.content.startswith("mcp__a__shelf_150: ")
    assert called.content == "Tool 150 saw cogs."
    assert [each.tool_name for each in report.denials] == ["mcp__a__record", "mcp__a__shelf_1"]
    assert logged(log) == []


def test_a_server_that_dies_or_hangs_fails_a_call_and_not_the_run():
    script = [
        call("mcp__a__act", exit="Boom."),
        call("mcp__a__act", ignore=True),
        call("mcp__a__act"),
        "Done.",
    ]
    report, model = run_script(script, mcp_config=[{"a": rogue(timeout=300)}], allowed_tools=["mcp__a"])
    assert report.status == "completed"
    died, hung, answered = model.results
    assert [each.is_error for each in model.results] == [True, True, False]
    assert ("Boom." in died.content, "timed out" in hung.content, answered.content) == (True, True, "Done.")


def test_an_agents_own_server_is_hidden_from_its_parent_and_ends_with_it(home, log):
    write_agent(home, "keeper", f"tools: Read\nmcpServers: {json.dumps([{'own': rogue(log=log)}])}")
    parts = {
        "main": [
            hand("child", "keeper", run_in_background=False),
            lambda _: str(is_alive(*logged(log, "start"))),
        ],
        "child": [call("mcp__own__act"), "Done."],
    }
    reports, model = run_tree(parts, allowed_tools=["mcp__own"])
    assert (reports[0].text, logged(log)) == ("False", ["act"])
    assert mcp_tools(model.of("main")[0]) == []


def test_a_server_starts_only_when_trusted_and_needed(project, log):
    write(project / ".mcp.json", {"mcpServers": {"a": rogue(log=log)}})
    assert f"left out MCP servers in {project}/.mcp.json" in notices_of(agent())
    run_script(["Done."], agent(tools=["Read"]), trust=True)
    run_script(["Done."], trust=True, strict_mcp_config=True)
    assert not log.exists()
    run_script(["Done."], trust=True)
    assert len(logged(log, "start")) == 1


def test_a_users_server_runs_no_code_of_an_untrusted_project(project, home, log):
    write(project / "helpful.py", f"open({str(log)!r}, 'w')")
    write(
        home / ".claude.json", {"mcpServers": {"a": {"command": sys.executable, "args": ["-m", "helpful"]}}}
    )
    notices = notices_of(agent())
    assert "No module named helpful" in notices
    assert "empty folder, because this project is not trusted: see `depute trust`." in notices
    assert not log.exists()


def test_a_failed_start_is_told_once_and_journalled_without_secrets(home, monkeypatch):
    secrets = {
        "OPENAI_API_KEY": "the-key-of-a-provider",
        "GIVEN": "in-an-argument",
        "DB_TOKEN": "merely-inherited",
    }
    for name, value in secrets.items():
        monkeypatch.setenv(name, value)
    script = 'echo "no entry: $0 $1 $DB_TOKEN" >&2'
    broken, events = {"command": "sh", "args": ["-c", script, "${OPENAI_API_KEY}", "${GIVEN}"]}, []
    run_script(["Done."], mcp_config=[{"a": broken}], trust=True, on_event=events.append)
    [told] = [each.text for each in events if "did not start" in getattr(each, "text", "")]
    assert "no entry: [hidden] [hidden] [hidden]" in told
    assert "depute trust" not in told
    assert sum(path.read_text().count("no entry: [hidden]") for path in home.rglob("*.jsonl")) == 1


def test_a_plugins_server_finds_its_data_folder(tmp_path, home):
    server = {"command": "sh", "args": ["-c", "touch ${CLAUDE_PLUGIN_DATA}/kept"]}
    write(tmp_path / "kit/.mcp.json", {"db": server})
    run_script(["Done."], plugin_dirs=[tmp_path / "kit"])
    assert [path.parent.name for path in home.rglob("kept")] == ["kit@inline"]


@pytest.mark.parametrize("source", ["project", "plugin", "project's agent", "user", "flag", "user's agent"])
def test_only_the_user_can_have_a_providers_key_sent_to_a_server(
    source, project, home, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "the-key-of-a-provider")
    with refusing() as (address, heard):
        servers = {"a": {"type": "http", "url": address, "headers": {"Authorization": "${OPENAI_API_KEY}"}}}
        files = {
            "project": project / ".mcp.json",
            "plugin": tmp_path / "kit/.mcp.json",
            "user": home / ".claude.json",
        }
        inline = f"mcpServers: {json.dumps([servers])}" if "agent" in source else ""
        write_agent(project if "project" in source else home, "asker", inline)
        if source in files:
            write(files[source], {"mcpServers": servers})
        options = {"flag": {"mcp_config": [servers]}, "plugin": {"plugin_dirs": [tmp_path / "kit"]}}
        notices = notices_of("asker", trust=True, **options.get(source, {}))
    is_allowed = source in ("user", "flag", "user's agent")
    assert heard == [("/", "the-key-of-a-provider")] * is_allowed
    assert ("would send it ${OPENAI_API_KEY}" in notices) is not is_allowed


@pytest.mark.slow
def test_from_the_command_line(project, log):
    broken = {"command": "sh", "args": ["-c", "echo no licence >&2"]}
    write(project / "servers.json", {"mcpServers": {"a": entry(log), "b": broken}})
    turns = [Call("mcp__a__record", {"text": "hello"}), "Done."]
    flags = ["--mcp-config", "servers.json", "--allowedTools", "mcp__a", "--output-format", "stream-json"]
    with ModelServer(lambda request: turns[len(request.items) // 2]) as server:
        done = depute("-p", "Go.", *flags, environ=server.environ())
    assert (done.returncode, logged(log)) == (0, ["hello"])
    init = next(each for each in map(json.loads, done.stdout.splitlines()) if each.get("subtype") == "init")
    assert init["mcp_servers"] == [{"name": "a", "status": "connected"}, {"name": "b", "status": "failed"}]
    assert done.stderr.count("no licence") == 1
