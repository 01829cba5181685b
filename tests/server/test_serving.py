"""The official client drives the real command."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest
from mcp import Client, StdioServerParameters, types

from depute.core.model import Usage
from tests.support.agents import write
from tests.support.cli import COMMAND, depute, is_running
from tests.support.servers import Call, ModelServer, Say
from tests.support.serving import id_in, use
from tests.support.trees import until

pytestmark = pytest.mark.slow
both_protocols = pytest.mark.parametrize("mode", ["legacy", "auto"])


@asynccontextmanager
async def connected(server, *flags, cwd=None, **options):
    command, *arguments = COMMAND
    environ = dict(os.environ | server.environ())
    launch = StdioServerParameters(command=command, args=[*arguments, "mcp", *flags], env=environ, cwd=cwd)
    async with asyncio.timeout(90), Client(launch, **options) as client:
        yield client


@both_protocols
async def test_a_client_delegates_follows_up_and_collects(project, mode):
    def script(request):
        if request.prompts[0] == "Ramble":
            return "word " * 40_000
        if "Who calls it?" in request.prompts:
            return "Nobody."
        if request.results:
            return "It is at app.py:1, and gone.py:7."
        return Say(calls=[Call("Read", {"file_path": "app.py"})], delay=0.2)

    progress = []

    async def on_progress(step, _total, message):
        progress.append((step, message))

    with ModelServer(script) as server:
        async with connected(server, mode=mode) as client:
            hints = {tool.name: tool.annotations.read_only_hint for tool in (await client.list_tools()).tools}
            assert [name for name in hints if hints[name]] == ["list_agents", "collect"]
            assert not server.requests

            report = await use(client, "delegate", agent="explore", task="Where?", on_progress=on_progress)
            assert f"[Explore {id_in(report)}: completed." in report
            assert "Unverified, as it never saw them: gone.py:7." in report
            assert "Explore: Read app.py" in dict(progress).values()
            assert [step for step, _ in progress] == list(range(1, len(progress) + 1))

            assert "Nobody." in await use(client, "follow_up", id=id_in(report), message="Who calls it?")
            assert server.requests[-1].prompts[0] == "Where?"

            started = await use(client, "delegate", agent="Explore", task="Ramble", wait_seconds=0)
            assert "is still at work" in started
            long = await use(client, "collect", id=id_in(started))
            assert len(long) < 10_000
            assert os.path.getsize(re.search(r"whole report is in (\S+)\.\]", long)[1]) > 190_000
            assert await use(client, "collect") == (
                f"- Explore {id_in(started)}: completed. Task: Ramble\n"
                f"- Explore {id_in(report)}: completed. Task: Where?"
            )


async def test_calls_run_side_by_side_under_one_budget(project):
    async def script(_):
        await until(lambda: server.peak == 3)
        return Say("Done.", usage=Usage(input_tokens=33_000, output_tokens=100))

    with ModelServer(script) as server:
        async with connected(server, "--max-tokens", "100000") as client:
            await asyncio.gather(*(use(client, "delegate", agent="Explore", task=task) for task in "abc"))
            refusal = await use(client, "delegate", agent="Explore", task="d", fails=True)
    assert "failed (max_tokens)" in refusal
    assert "99,300 of 100,000 tokens. One budget covers this whole server." in refusal
    assert len(server.requests) == 3


async def test_a_writer_s_report_says_how_to_undo_or_apply(project):
    def script(request):
        creation = Call("Write", {"file_path": request.prompts[0], "content": "x"})
        return "Done." if request.results else creation

    with ModelServer(script) as server:
        async with connected(server, "--permission-mode", "acceptEdits") as client:
            direct = await use(client, "delegate", agent="general-purpose", task="a.txt")
            apart = await use(client, "delegate", agent="general-purpose", task="b.txt", isolation="worktree")
            await use(client, "delegate", agent="general-purpose", task="c.txt", read_only=True)
            assert [each.name for each in project.glob("*.txt")] == ["a.txt"]
            assert "Changed: a.txt." in direct
            assert "TaskApply" not in apart
            for report in (direct, apart):
                assert depute(*re.search("`depute (.*?)`", report)[1].split()).returncode == 0
    assert [each.name for each in project.glob("*.txt")] == ["b.txt"]


def write_four(request):
    done = len(request.results)
    return Call("Write", {"file_path": f"{done}.txt", "content": "hello"}) if done < 4 else "Done."


@both_protocols
async def test_approvals_go_through_elicitation(project, mode):
    questions = []
    answers = [{}, {"allow": True}]
    answers += [{"allow": False, "reason": "Not that one."}, {}, {"allow": True, "always": True}]

    async def elicit(_context, form):
        questions.append(form.message)
        return types.ElicitResult(action="accept", content=answers.pop(0))

    with ModelServer(write_four) as server:
        rules = json.dumps({"permissions": {"ask": ["Agent(general-purpose)"]}})
        flags = ("--permission-mode", "default", "--settings", rules)
        job = {"agent": "general-purpose", "task": "Write", "wait_seconds": 0}
        async with connected(server, *flags, mode=mode, elicitation_callback=elicit) as client:
            assert "has not approved it" in await use(client, "delegate", fails=True, **job)
            started = await use(client, "delegate", **job)
            await until(lambda: server.requests)
            report = await use(client, "collect", id=id_in(started))
    assert sorted(each.name for each in project.glob("*.txt")) == ["2.txt", "3.txt"]
    assert "Write 0.txt, a new file\n    +hello" in questions[2]
    assert 'Denied: Write "the user said no: Not that one."' in report


@both_protocols
async def test_cancelling_ends_the_agent_and_its_processes(project, mode):
    command = f"sleep 300.{os.getpid()}"
    with ModelServer(lambda _: Call("Bash", {"command": command})) as server:
        async with connected(server, mode=mode) as client:
            call = asyncio.create_task(use(client, "delegate", agent="Explore", task="Wait"))
            await until(lambda: is_running(command))
            call.cancel()
            await until(lambda: not is_running(command))
            assert "cancelled" in await use(client, "collect", id=id_in(await use(client, "collect")))

            started = await use(client, "delegate", agent="Explore", task="Wait", wait_seconds=0)
            await until(lambda: is_running(command))
            assert "cancelled" in await use(client, "stop", id=id_in(started))
            assert not is_running(command)
    assert "no interrupted run" in depute("resume").stderr


@pytest.mark.parametrize(
    ("ending", "status"), [("close", 0), ("deaf", 0), ("terminate", 128 + signal.SIGTERM)]
)
async def test_the_end_of_the_server_leaves_its_run_resumable(project, ending, status):
    command = f"sleep 301.{os.getpid()}"
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    delegation = {"name": "delegate", "arguments": {"agent": "Explore", "task": "Wait"}}
    delegation["_meta"] = {"progressToken": 1}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": delegation},
    ]
    with ModelServer([Call("Bash", {"command": command}), "Finished."]) as server:
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(
            [*COMMAND, "mcp"], env=os.environ | server.environ(), text=True, **pipes
        ) as mcp:
            lines = ["not JSON", *(json.dumps({"jsonrpc": "2.0", **each}) for each in messages)]
            print(*lines, sep="\r\n", file=mcp.stdin, flush=True)
            await until(lambda: is_running(command))
            {"close": mcp.stdin.close, "deaf": mcp.stdout.close, "terminate": mcp.terminate}[ending]()
            if ending == "deaf":
                print(json.dumps({"jsonrpc": "2.0", "id": 3, "method": "ping"}), file=mcp.stdin, flush=True)
            assert mcp.wait(30) == status
            if ending != "deaf":
                assert {json.loads(line)["jsonrpc"] for line in mcp.stdout} == {"2.0"}
            assert "To finish it: depute resume" in mcp.stderr.read()
        assert not is_running(command)
        assert depute("resume", environ=server.environ()).stdout == "Finished.\n"


async def test_a_bad_setting_is_told_and_can_be_mended(project, home):
    write(project / ".claude/settings.json", "{")
    with ModelServer(["Done."]) as server:
        async with connected(server, "--project", str(project), cwd=home) as client:
            assert "settings.json" in await use(client, "list_agents", fails=True)
            write(project / ".claude/settings.json", '{"permissions": {"allow": ["Bash"]}}')
            assert "is not trusted" in await use(client, "delegate", agent="Explore", task="Go")
    assert str(project) in server.requests[0].system


def test_the_home_folder_is_no_project(home):
    done = depute("mcp", cwd=home)
    assert (done.returncode, done.stdout) == (2, "")
    assert "add --project DIR" in done.stderr


async def test_a_project_may_list_depute_itself(project):
    entry = {"command": sys.executable, "args": ["-m", "depute", "mcp", "--trust"]}
    write(project / ".mcp.json", json.dumps({"mcpServers": {"depute": entry}}))
    with ModelServer(["Done."]) as server:
        async with connected(server, "--trust") as client:
            report = await use(client, "delegate", agent="general-purpose", task="Go")
    assert "For the user" not in report
    assert not [name for name in server.requests[0].tools if "mcp" in name.lower()]
