import json
import os
import resource
import shutil
import signal
import subprocess

import pytest

from depute import events, read_journal
from tests.support.agents import write, write_agent
from tests.support.cli import COMMAND, depute, on_a_terminal
from tests.support.servers import KEY, Call, Fail, ModelServer, Say, dead_address

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("project")]

GREP = Call("Grep", {"pattern": "LIMIT", "output_mode": "content"})
ANSWER = "It is 42, at app.py:1."


def run(script, *arguments, provider="anthropic", server_options=None, **more):
    with ModelServer(script, **(server_options or {})) as server:
        return depute("run", *arguments, environ=server.environ(provider), **more), server


def journal(home):
    (path,) = home.glob(".local/state/depute/runs/*/*.jsonl")
    return list(read_journal(path))


def messages(done):
    return [line for line in done.stderr.splitlines() if line.startswith("depute: ")]


@pytest.mark.parametrize(("provider", "model"), [("anthropic", "claude-haiku-5-5"), ("openai", "openai:")])
def test_a_key_is_all_that_it_takes(provider, model):
    done, server = run([GREP, ANSWER], "Explore", "What is the limit?", provider=provider)
    assert (done.returncode, done.stdout) == (0, f"{ANSWER}\n")
    assert f"Explore on {model}" in done.stderr
    assert "Grep LIMIT" in done.stderr
    assert server.requests[1].results == ["app.py:1:LIMIT = 42"]


def test_a_paused_turn_is_sent_back_as_it_stands():
    done, server = run([Say("Looking.", stop="paused"), GREP, ANSWER], "Explore", "What is the limit?")
    assert (done.returncode, done.stdout, server.refusals) == (0, f"{ANSWER}\n", [])
    assert [item["role"] for item in server.requests[1].items] == ["user", "assistant"]


def test_the_receipt():
    script = [Say(calls=[GREP, Call("Read", {"file_path": "/etc/hostname"})]), ANSWER]
    done, _ = run(script, "Explore", "Go.", "--output-format", "json")
    result = json.loads(done.stdout)
    (receipt,) = result["agents"]
    assert (result["type"], result["subtype"], result["result"], result["num_turns"]) == (
        "result",
        "success",
        ANSWER,
        2,
    )
    assert result["total_cost_usd"] == receipt["cost_usd"] > 0
    assert (receipt["status"], receipt["cause"], receipt["report"]) == ("completed", None, ANSWER)
    assert receipt["citations"] == [{"ref": "app.py:1", "verdict": "verified"}]
    assert [denial["tool_name"] for denial in result["permission_denials"]] == ["Read"]
    assert "denied: Read /etc/hostname" in done.stderr


def test_stream_json_ends_with_one_result():
    done, _ = run([GREP, ANSWER], "Explore", "Go.", "--output-format", "stream-json", "--max-turns", "1")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line["type"] for line in lines] == ["system", "assistant", "user", "assistant", "result"]
    assert len({line["session_id"] for line in lines}) == 1
    assert (lines[-1]["subtype"], done.returncode) == ("error_max_turns", 1)


def test_a_schema_makes_the_output_json(project):
    write(project / "schema.json", {"type": "object", "required": ["limit"]})
    done, _ = run(["42", '```\n{"limit": 42}\n```'], "Explore", "Go.", "--json-schema", "schema.json")
    assert (done.returncode, json.loads(done.stdout)) == (0, {"limit": 42})


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--json-schema", {"description": "a\ud83d"}),
        ("--mcp-config", {"mcpServers": {"a\ud83d": {"command": "./absent"}}}),
    ],
)
def test_half_a_surrogate_pair_in_a_flags_json_does_not_end_the_run(flag, value):
    done, _ = run(["{}"], "general-purpose", "Go.", flag, json.dumps(value))
    assert (done.returncode, done.stdout) == (0, "{}\n"), done.stderr


def test_an_empty_schema_file_is_not_a_schema_that_allows_anything(project):
    write(project / "schema.json", "\n")
    done, server = run(["{}"], "Explore", "Go.", "--json-schema", "schema.json")
    assert (done.returncode, server.requests) == (2, [])
    assert "schema.json is empty" in done.stderr


@pytest.mark.parametrize(
    ("task", "expected"), [(["Explain."], "Explain.\n\n<input>\né\n</input>"), ([], "é")]
)
def test_piped_input_joins_the_task(task, expected):
    _, server = run(["Done."], "Explore", *task, stdin="é\r\n".encode("utf-16"))
    assert server.requests[0].body["messages"][0]["content"][0]["text"] == expected


def test_a_model_cannot_drive_the_terminal():
    script = [Call("Grep", {"pattern": "\x1b]0;x\x07"}), "a\x1b[2J\x9bb\u202e"]
    done, _ = run(script, "Explore", "Go.")
    assert done.stdout == "a\\x1b[2J\\x9bb\\u202e\n"
    assert "\x1b" not in done.stderr
    done, _ = run(script, "Explore", "Go.", "--output-format", "json")
    assert done.stdout.isascii()
    assert json.loads(done.stdout)["result"] == script[1]


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        (["Explorer", "Go."], b"", "Did you mean 'Explore'"),
        (["Explore"], b"", "There is no task"),
        (["Explore", "Go."], b"x" * (10 * 2**20 + 1), "limited to 10 MB"),
        (["Explore", "--disallowedTools", "Read", "Bash"], b"Go.", "Join tools with commas"),
        (["Explore", "Go.", "--settings", "{}", "--settings", "{}"], b"", "only once"),
        (["Explore", "Go.", "--plugin-dir", "x"], b"", "--plugin-dir"),
        (["Explore", "Go.", "--model", "olama:x"], b"", "ollama"),
        (["Explore", "Go.", "--model", "openai:gpt-5"], b"", "OPENAI_API_KEY"),
        (["Explore", "Go.", "--json-schema", "{"], b"", "--json-schema:1: not valid JSON"),
    ],
    ids=range(9),
)
def test_wrong_usage_exits_2_and_sends_nothing(arguments, stdin, message):
    done, server = run([], *arguments, stdin=stdin)
    assert (done.returncode, done.stdout, server.requests) == (2, "", [])
    assert message in done.stderr


def assert_fails_clearly(done, home, cause, *words):
    (message,) = messages(done)
    assert done.returncode == 1
    assert all(word in message for word in words), message
    assert journal(home)[-1].report.cause == cause


def test_a_wrong_key(home):
    with ModelServer(key="the-right-one") as server:
        done = depute("run", "Explore", "Go.", environ=server.environ() | {"ANTHROPIC_API_KEY": KEY})
    assert_fails_clearly(done, home, "model_error", "ANTHROPIC_API_KEY")
    assert KEY not in done.stderr + repr(journal(home))


def test_an_unreachable_server(home):
    with dead_address() as url:
        done = depute("run", "Explore", "Go.", environ={"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY})
    assert_fails_clearly(done, home, "model_error", url.removeprefix("http://"))


def test_an_unknown_model(home):
    done, _ = run([], "Explore", "Go.", "--model", "anthropic:gpt-9", server_options={"models": ["other"]})
    assert_fails_clearly(done, home, "model_error", "gpt-9")


def test_a_disk_that_fills_stops_the_agent_before_it_changes_anything(project, home):
    script = [Say("Found half.", calls=[GREP]), Call("Write", {"file_path": "a", "content": "x" * 9000})]
    arguments = ["general-purpose", "Go.", "--permission-mode", "acceptEdits", "--tools", "Grep,Write"]
    done, _ = run(
        script, *arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
    )
    (message,) = messages(done)
    assert "cannot be written: File too large" in message
    assert (done.returncode, done.stdout, (project / "a").exists()) == (1, "Found half.\n", False)
    assert isinstance(journal(home)[0], events.Started)


def test_a_full_disk_under_the_project_ends_the_run_with_one_message(project):
    if (
        subprocess.run(["unshare", "-Urm", "true"], capture_output=True).returncode
        if shutil.which("unshare")
        else 1
    ):
        pytest.skip("a small disk of the test's own needs user namespaces")
    on_a_small_disk = 'mkdir small && mount -t tmpfs -o size=8k none small && exec "$@"'
    command = [
        "unshare",
        "-Urm",
        "sh",
        "-c",
        on_a_small_disk,
        "sh",
        *COMMAND,
        "run",
        "general-purpose",
        "Go.",
    ]
    with ModelServer(
        [Call("Write", {"file_path": "small/a", "content": "x" * 20_000}), "All done."]
    ) as server:
        done = subprocess.run(
            [*command, "--allowedTools", "Write"],
            env=os.environ | server.environ(),
            input="",
            capture_output=True,
            text=True,
        )
    assert done.returncode == 1
    assert messages(done) == ["depute: small/a cannot be written, and is as it was: No space left on device."]


def test_a_timeout_in_the_middle_of_a_reply_keeps_what_had_arrived():
    done, _ = run([Say("Half of an answer. " * 20, fault="stall")], "Explore", "Go.", "--timeout", "2")
    assert (done.returncode, done.stdout[:18]) == (1, "Half of an answer.")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_agent_and_its_command(home, number):
    with ModelServer([Say("Found half.", calls=[Call("Bash", {"command": "sleep 600"})])]) as server:
        process = subprocess.Popen(
            [*COMMAND, "run", "Explore", "Go.", "--allowedTools", "Bash"],
            env=os.environ | server.environ(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        next(line for line in process.stderr if "sleep 600" in line)
        process.send_signal(number)
        output, errors = process.communicate(timeout=60)
    assert (process.returncode, output) == (128 + number, "Found half.\n")
    assert errors.endswith("depute: The agent was stopped.\n")
    report = journal(home)[-1].report
    assert (report.status, [each.exit for each in report.commands]) == ("cancelled", [None])


def test_a_retry_runs_no_tool_twice(project):
    append = Call("Bash", {"command": "echo once >> log"})
    script = [
        Say(calls=[append], fault="cut"),
        append,
        Fail(529, "Overloaded", headers={"retry-after": "0"}),
        "Done.",
    ]
    done, _ = run(script, "general-purpose", "Go.", "--allowedTools", "Bash")
    assert (done.returncode, (project / "log").read_text()) == (0, "once\n")
    assert done.stderr.count("Retrying") == 2


def test_a_stream_that_goes_silent_fails_after_bounded_retries(home):
    write(home / ".config/depute/config.toml", "[limits]\nstall_seconds = 0.2\nretry_seconds = 1")
    done, server = run(lambda _: Say("Half of an answer that never ends.", fault="stall"), "Explore", "Go.")
    assert (done.returncode, done.stdout, journal(home)[-1].report.status) == (1, "", "failed")
    assert 1 < len(server.requests) < 10


@pytest.mark.parametrize("trusted", [True, False])
def test_an_agent_that_names_another_server_reaches_it_alone_if_trusted(project, home, trusted):
    write_agent(project, "away", "tools: Read\nmodel: b:some-model")
    with ModelServer(["From A."]) as a, ModelServer(["From B."]) as b:
        write(
            home / ".config/depute/config.toml", f'[providers.b]\nprotocol = "chat"\nbase_url = "{b.url}/v1"'
        )
        done = depute("run", "away", "Go.", *["--trust"] * trusted, environ=a.environ())
    assert (done.stdout, len(a.requests)) == (("From B.\n", 0) if trusted else ("From A.\n", 1))
    assert KEY not in repr([request.headers for request in b.requests])


def test_a_small_window_is_never_passed(project, home):
    write(home / ".config/depute/config.toml", '[models."anthropic:claude-haiku-5-5"]\nwindow = 8000')
    write(project / "big.txt", "a line of the big file\n" * 9000)
    offsets = iter(range(1, 6000, 300))

    def script(request):
        offset = request.body.get("tools") and next(offsets, None)
        return Call("Read", {"file_path": "big.txt", "offset": offset}) if offset else "Notes."

    done, server = run(script, "Explore", "Go.", server_options={"window": 8000})
    assert (done.returncode, server.refusals) == (0, [])
    assert done.stderr.count("Summarised") > 2


def test_on_a_terminal_the_model_is_asked_for_once_and_changes_are_approved(project, home):
    writes = [Call("Write", {"file_path": name, "content": f"text of {name}"}) for name in "abcd"]
    with ModelServer([*writes, "Done.", "Again."], models=["claude-sonnet-5-5", "claude-opus-5-5"]) as server:
        answers = [("Number", ""), ("Allow it?", "y"), ("Allow it?", "Not b."), ("Allow it?", "a")]
        shown = on_a_terminal(
            ["run", "general-purpose", "Go.", "--permission-mode", "default"], server.environ(), answers
        )
        assert "Again." in on_a_terminal(["run", "general-purpose", "Go."], server.environ(), [])
    assert "+text of a" in shown
    assert "Write a, a new file" in shown
    assert [(project / name).exists() for name in "abcd"] == [True, False, True, True]
    assert "Not b." in server.requests[2].results[-1]
    assert "model = " in (home / ".config/depute/config.toml").read_text()
