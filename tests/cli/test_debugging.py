import json
import logging
import re
import stat
import subprocess
import sys
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

import depute as api
from depute.core.messages import ToolSpec
from depute.core.tools import Proposal
from depute.mcp.tools import ServerTool
from depute.permissions.logbook import Logbook
from depute.runtime import redaction
from depute.testing import call
from tests.support.agents import agent, run_script, write, write_agent
from tests.support.cli import COMMAND, depute, on_a_terminal
from tests.support.hooks import hooks, set_hooks, specific
from tests.support.servers import KEY, Call, ModelServer, Say, set_environ

pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture
def log(caplog):
    caplog.set_level(logging.DEBUG, "depute")
    return caplog


def test_which_file_won_and_how_its_name_was_found(log, project, home):
    ours, theirs = write_agent(project, "code-checker"), write_agent(home, "code-checker")
    broken = write_agent(project, "broken", "tools: {a: [")
    run_script(["Done."], "Code_Checker")
    assert log.messages.count(f"agent: code-checker is {ours} (project), and shadows {theirs} (user)") == 1
    assert "and means code-checker: they differ only in case or separators" in log.text
    assert f"agent: rejected {broken}:" in log.text


@pytest.mark.parametrize(
    ("environ", "field", "config", "reasons"),
    [
        ({}, "", "", ["ANTHROPIC_API_KEY is the first key", "it has the main model"]),
        ({"ANTHROPIC_MODEL": "opus"}, "", "", ["'opus' from ANTHROPIC_MODEL", "the latest of its family"]),
        (
            {"DEPUTE_MODEL": "opus"},
            "",
            'model = "haiku"',
            ["'opus' from DEPUTE_MODEL, over 'haiku' from `model` in depute's settings"],
        ),
        (
            {"ANTHROPIC_DEFAULT_HAIKU_MODEL": "tiny"},
            "model: haiku",
            "",
            ["gets anthropic:tiny: its file says `model: haiku`", "by ANTHROPIC_DEFAULT_HAIKU_MODEL"],
        ),
        ({}, "model: opus", '[providers.anthropic.aliases]\nopus = "big"', ["[providers.anthropic.aliases]"]),
        ({"CLAUDE_CODE_SUBAGENT_MODEL": "haiku"}, "", "", ["CLAUDE_CODE_SUBAGENT_MODEL decides"]),
        ({"CLAUDE_CODE_SUBAGENT_MODEL": "haiku"}, "model: opus", "", ["its file says `model: opus`"]),
    ],
)
def test_what_chose_the_model(log, project, home, monkeypatch, environ, field, config, reasons):
    write_agent(project, "mine", f"tools: Read\n{field}")
    write(home / ".config/depute/config.toml", config)
    with ModelServer(["Done."]) as server:
        set_environ(monkeypatch, (server.environ() | environ))
        report = api.run("mine", "Go.")
    assert [each for each in (*reasons, f"mine gets {report.model}:") if each not in log.text] == []


def test_each_verdict_with_its_rule_hook_and_answer(log, home):
    guard = hooks(
        "PreToolUse", specific(permissionDecision="ask", permissionDecisionReason="Sure?"), matcher="Glob"
    )
    settings = set_hooks(home, guard, permissions={"deny": ["Read(app.py)"]})
    script = [
        call("Read", file_path="app.py"),
        call("Glob", pattern="*"),
        call("Glob", pattern="a*"),
        "Done.",
    ]
    answers = iter([True, "Enough."])
    run_script(script, agent(), approve=lambda _: next(answers))
    steps = [line.partition("] ")[2] for line in log.messages if line.startswith("rule: [tester ")]
    assert steps[0].startswith(f"Read(app.py): deny, because the deny rule Read(app.py) in {settings}:")
    assert re.fullmatch(r"Glob\(\*\): a PreToolUse hook answers ask: .*Sure\?.*", steps[1])
    assert steps[2].startswith("Glob(*): ask, because the hook does")
    assert steps[3:5] == ["Glob(*): the user answers yes", "Glob(*): allow, as answered"]
    assert steps[-1] == "Glob(a*): deny, because the user said no: Enough."


@pytest.mark.parametrize(
    "text",
    [
        "git clone https://me:SECRETSECRET@host/x",
        "https://SECRETSECRET@host",
        "https://me:a@SECRETSECRET@host",
        "GET /v1?alt=sse&key=SECRETSECRET&b=1",
        "curl -H 'Authorization: Bearer SECRETSECRET'",
        "{'Authorization': 'Basic SECRETSECRET'}",
        '{\\"api_key\\": \\"SECRETSECRET\\"}',
        "DB_PASSWORD=SECRETSECRET make",
        "line\\nghp_SECRETSECRETSECRETSECRET",
        "-----BEGIN RSA PRIVATE KEY-----\nSECRET\nSECRET\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_secrets_that_are_known_by_their_shape(text):
    assert "SECRET" not in redaction.redact(text)


def test_a_servers_call_is_logged_whole_so_that_no_key_is_cut_in_two(log):
    tool = ServerTool(None, ToolSpec("mcp__a__b", "", {}), only_reads=False)
    proposal = Proposal.of("1", tool, {"text": f"sk-{'Zq7' * 50}"})
    assert "Zq7" in redaction.redact(proposal.action.subject)
    Logbook("tester", "1", proposal).answered(True)
    assert "mcp__a__b({'text': '[hidden]'})" in redaction.redact(log.text)


def test_ordinary_text_is_left_alone():
    text = (
        "ANTHROPIC_API_KEY is set; max_tokens: 16000; https://host/a@b?page=2; task-list-of-many-long-words"
    )
    assert redaction.redact(text) == text


@given(st.text(st.characters(min_codepoint=33, max_codepoint=300, categories="LNPS"), min_size=12), st.text())
def test_a_key_is_hidden_however_it_is_printed(key, around):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(redaction, "_known", set())
        redaction.remember({"ODD": key}, ["ODD"])
        for form in (key, json.dumps(key)[1:-1], repr(key)[1:-1], quote(key, safe="")):
            assert form not in redaction.redact(f"{around} {form} {around}")


def test_the_token_within_a_collectors_headers():
    redaction.remember({"A_HEADERS": "a=b,x-team=Basic%20dGVhbTp0b2tlbg=="}, ["A_HEADERS"])
    assert redaction.redact("sent dGVhbTp0b2tlbg==") == "sent [hidden]"


@pytest.mark.slow
def test_the_log_holds_no_key_and_no_escape(home):
    write(home / ".claude/settings.json", {"env": {"MY_TOKEN": "from-settings-123"}})
    command = f"echo {KEY} from-settings-123 https://me:hunter22@host.invalid '\x1b[2J'\necho debug: forged"
    with ModelServer([Call("Bash", {"command": command}), "Done."]) as server:
        environ = server.environ() | {"CLAUDE_LOG_LEVEL": "DEBUG"}
        done = depute("run", "Explore", "Go.", "--disallowedTools", "Bash(echo:*)", environ=environ)
    assert done.stdout == "Done.\n"
    assert (
        "Bash(echo [hidden] [hidden] https://[hidden]@host.invalid '\\x1b[2J'\n    echo debug: forged): "
        "deny, because the deny rule Bash(echo:*) in --disallowedTools"
    ) in done.stderr


@pytest.mark.slow
def test_a_traceback_holds_no_key():
    code = """
import os, depute.cli, depute.runtime.setup
from depute.core.withholding import withhold

def crash(*_):
    raise RuntimeError(f"{os.environ['OPENAI_API_KEY']} {withhold(['HELD'])['HELD']} \\x1b[2J")

depute.runtime.setup.load_setup = crash
depute.cli.main()
"""
    environ = {"OPENAI_API_KEY": "an-odd-looking-key", "HELD": "a-withheld-value"}
    command = [sys.executable, "-c", code, "agents", "list", "--debug"]
    done = subprocess.run(command, env=environ, capture_output=True, text=True, timeout=100)
    assert (done.returncode, "Traceback" in done.stderr) == (1, True)
    assert "RuntimeError: [hidden] [hidden] \\x1b[2J" in done.stderr
    assert not any(secret in done.stderr for secret in (*environ.values(), "\x1b"))


@pytest.mark.slow
def test_a_private_file_in_place_of_stderr(tmp_path):
    path = tmp_path / "logs/debug.log"
    done = depute("agents", "show", "explore", "--debug-file", path)
    assert ("debug:" in done.stderr, stat.S_IMODE(path.stat().st_mode)) == (False, 0o600)
    assert "debug: agent: Explore is the built-in Explore" in path.read_text()
    command = [*COMMAND, "agents", "list", "--debug-file", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert (done.returncode, "The debug log cannot be written" in done.stderr) == (2, True)


@pytest.mark.slow
def test_the_moving_line_is_wiped_before_each_record():
    with ModelServer([Say(calls=[Call("Grep", {"pattern": "[/bold]"})]), "Done."]) as server:
        environ = server.environ() | {"TERM": "xterm", "COLUMNS": "200"}
        shown = on_a_terminal(["run", "Explore", "Go.", "--debug", "--model", "haiku"], environ, [])
    assert "Grep([/bold]): allow" in shown
    rows = [re.sub(r"\x1b\[[\d;?]*[a-z]", "", row.rpartition("\x1b[2K")[2]) for row in shown.split("\n")]
    assert [row for row in rows if "debug: " in row and not row.startswith("debug: ")] == []
