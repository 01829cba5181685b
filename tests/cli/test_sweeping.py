"""`depute run` with --each, --reduce, --until and --judge."""

import asyncio
import json
import os
import signal
import subprocess
from collections import Counter

import pytest

from depute.core.model import Usage
from tests.support.agents import write, write_agent
from tests.support.cli import COMMAND, depute, json_lines, lines, on_a_terminal
from tests.support.servers import Call, Fail, ModelServer, Say

pytestmark = pytest.mark.slow

SCHEMA = '{"type": "object", "required": ["value"]}'


@pytest.fixture(autouse=True)
def agents(project):
    write_agent(project, "reader", "tools: Read")
    write_agent(project, "writer", "tools: Write")


def echo(request):
    return f"Did {request.prompts[0]}"


def run(script, *arguments, **more):
    with ModelServer(script) as server:
        return depute("run", *arguments, environ=server.environ(), **more), server


def test_a_thousand_files_killed_halfway_and_resumed(project):
    names = [f"files/{number:04}.txt" for number in range(1000)]
    for name in names:
        write(project / name, name)
    has_resumed = False

    async def script(request):
        if not has_resumed and request.prompts[0] >= names[520]:
            await asyncio.Event().wait()
        return echo(request)

    with ModelServer(script) as server:
        command = [*COMMAND, "run", "reader", "{}", "--each", "files/*", "--output-format", "json"]
        with subprocess.Popen(
            command, env=os.environ | server.environ(), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
        ) as process:
            finished = [json.loads(process.stdout.readline())["item"] for _ in range(500)]
            process.kill()
        assert process.returncode == -signal.SIGKILL
        has_resumed = True
        write(project / "files/0000-new.txt", "")
        done = depute("resume", environ=server.environ())
    results = sorted((each["index"], each["item"], each["report"]) for each in json_lines(done))
    assert (done.returncode, results) == (0, [(n, name, f"Did {name}") for n, name in enumerate(names)])
    requests = Counter(request.prompts[0] for request in server.requests)
    assert {requests[name] for name in finished} == {1}
    assert requests.total() <= 1000 + 64  # Only those under way were asked again.


def test_text_with_piped_input_and_a_failure(project):
    write(project / "list", "one\r\n\r\n two \r\none\r\nbad\r\n".encode("utf-16"))

    def script(request):
        return Fail(400, "Too odd") if "bad" in request.prompts[0] else echo(request)

    done, _ = run(script, "reader", "See {}", "--each-line", "list", "--concurrency", "1", stdin=b"x {}")
    report = "## {0}\n\nDid See {0}\n\n<input>\nx {{}}\n</input>\n\n"
    assert (done.returncode, done.stdout) == (1, report.format("one") + report.format("two"))
    for said in (
        "Left out 1 repeated line",
        "2 of 3 items",
        "1 of 3 items did not",
        "model_error: bad",
        "Too odd",
    ):
        assert said in done.stderr


def test_a_terminal_gets_a_bar():
    with ModelServer(lambda request: Say("Seen.", delay=0.3)) as server:
        environ = server.environ() | {"TERM": "xterm", "DEPUTE_MODEL": "haiku"}
        shown = on_a_terminal(["run", "reader", "--each", "*.py"], environ, [])
    assert "\u2591" * 10 + " 0 of 1 item" in shown
    assert "1 items" not in shown
    assert "## app.py" in shown


def test_a_budget_that_runs_out_is_raised_by_resuming():
    with ModelServer(lambda request: Say("Done.", usage=Usage(100, 1000))) as server:
        flags = ["--each-line", "-", "--max-budget-usd", "0.2", "--concurrency", "2", "--reduce", "reader"]
        done = depute("run", "reader", *flags, environ=server.environ(), stdin=lines(40))
        assert (done.returncode, done.stdout) == (1, "")
        assert "The budget ran out, with " in done.stderr
        assert "--max-budget-usd MORE" in done.stderr
        assert 0 < len(server.requests) < 30
        done = depute("resume", "--max-budget-usd", "5", "--output-format", "json", environ=server.environ())
    *items, combined = json_lines(done)
    assert (done.returncode, [each["status"] for each in items]) == (0, ["completed"] * 40)
    assert (combined["item"], combined["report"]) == (None, "Done.")


def test_a_bad_key_stops_the_sweep(project):
    write_agent(project, "reader", "tools: Read\nmodel: opus")
    with ModelServer(echo, key="right") as server:
        flags = ["--each-line", "-", "--concurrency", "2", "--model", "sonnet"]
        wrong = server.environ() | {"ANTHROPIC_API_KEY": "sk-wrong"}
        done = depute("run", "reader", *flags, environ=wrong, stdin=lines(30))
    assert (done.returncode, [each.model.split("-")[1] for each in server.requests]) == (1, ["sonnet"] * 6)
    assert "no more were started, with 24 of 30 items left" in done.stderr


def test_the_schema_is_the_reducers():
    flags = [
        "--each-line",
        "-",
        "--reduce",
        "reader",
        "--reduce-task",
        "Add them up.",
        "--json-schema",
        SCHEMA,
    ]
    done, server = run(["One.", "Two.", '{"value": 3}'], "reader", *flags, stdin=lines(2))
    assert (done.returncode, json.loads(done.stdout)) == (0, {"value": 3})
    assert "Add them up." in server.requests[2].prompts[0]


def test_a_stream_has_each_item_and_one_result():
    flags = ["--each", "*.py", "--output-format", "stream-json", "--json-schema", SCHEMA]
    done, _ = run(['{"value": 1}'], "reader", *flags)
    *_, item, result = json_lines(done)
    assert (item["type"], item["item"], item["output"]) == ("item", "app.py", {"value": 1})
    assert (result["type"], result["is_error"]) == ("result", False)


def test_never_passing():
    flags = ["--until", "echo Two tests fail; false", "--rounds", "2", "--output-format", "json"]
    done, server = run(["One.", "Two."], "reader", "Fix it", *flags)
    result = json.loads(done.stdout)
    assert (done.returncode, result["is_error"], result["result"], len(server.requests)) == (
        1,
        True,
        "Two.",
        2,
    )
    assert result["errors"] == ["After 2 rounds, `echo Two tests fail; false` exited with 1.\nTwo tests fail"]
    assert result["errors"][0] in done.stderr


def test_all_together_with_odd_names(project):
    odd = 'it\'s $(exit 9) "odd"'

    def script(request):
        item = request.prompts[0]
        if item.startswith("Judge"):
            return json.dumps({"reasons": "Seen.", "passed": "+made" in item})
        is_due = item == odd and request.prompts[1:] and not request.results
        return Call("Write", {"file_path": f"{item}.out", "content": "made\n"}) if is_due else "Done."

    flags = ["--until", "test -s '{}.out'", "--judge", "reader", "--rounds", "2", "--isolation", "worktree"]
    flags += ["--each-line", "-", "--output-format", "json", "--permission-mode", "acceptEdits"]
    done, _ = run(script, "writer", *flags, stdin=f"{odd}\nidle".encode())
    made, idle = sorted(json_lines(done), key=lambda each: each["index"])
    assert (made["status"], made["rounds"], made["changed_files"]) == ("completed", 2, [f"{odd}.out"])
    assert (done.returncode, idle["status"], idle["cause"]) == (1, "partial", "until")
    assert made["apply_command"] in done.stderr
    assert not list(project.glob("*.out"))


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ("Go --each app.py app.py", "The shell has expanded"),
        ("--each app.py app.py Go", "The shell has expanded"),
        ("Go on", "unexpected extra argument (on)"),
        ("Go --each-line -", "found no lines"),
        ("Go --each-line missing", "missing: cannot be read"),
        ("Go --reduce reader", "--reduce needs --each"),
        ("Go --rounds 2", "--rounds needs"),
        ("Go --until=", "--until is empty"),
        ("Go --until a --until b", "only once"),
        ("Go --each *.py --reduce raeder", "reader"),
        ('Go --each *.py --reduce reader --json-schema {"type":1}', "schema is not valid"),
    ],
)
def test_wrong_usage_costs_nothing(home, arguments, error):
    done, server = run([], "reader", *arguments.split())
    assert (done.returncode, server.requests) == (2, [])
    assert error in done.stderr
    assert not list(home.glob(".local/state/depute/runs/*"))
