"""`--bg`, `resume` and `tasks`, across processes."""

import asyncio
import json
import os
import shutil
import signal
import threading
from pathlib import Path

import pytest

import depute as library
from tests.support.cli import depute, wait_for
from tests.support.servers import Call, Fail, ModelServer, Say
from tests.support.trees import hand_on_wire as hand
from tests.support.trees import on_wire

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("project")]

READ = Call("Read", {"file_path": "app.py"})


class Live:
    """A detached run whose two children wait for `release`."""

    def __init__(self, server, release):
        self.server, self.release = server, release
        started = self.json("-p", "main", "--bg", "--output-format", "json")
        self.id, self.pid = started["session_id"], started["pid"]
        wait_for(lambda: len(server.requests) == 3)
        ids = {each["task"]: each["id"] for each in self.json("tasks", "show", self.id, "--json")["agents"]}
        self.main, self.one, self.two = ids["main"], ids["sub one"], ids["sub two"]

    def __call__(self, *arguments):
        return depute(*arguments, environ=self.server.environ())

    def json(self, *arguments):
        return json.loads(self(*arguments).stdout)

    def statuses(self):
        (run,) = self.json("tasks", "list", "--json")
        return [run["status"], *(each["status"] for each in run["agents"])]

    def finish(self):
        self.release.set()
        return self("tasks", "logs", self.id, "--follow").stdout


@pytest.fixture
def live():
    release = threading.Event()

    async def held(_):
        while not release.is_set():
            await asyncio.sleep(0.01)
        return READ

    def echo(request):
        return f"Heard {request.prompts[-1]}"

    parts = {"main": [Say(calls=[hand("sub one"), hand("sub two")]), "Done."], "sub": [held, echo]}
    with ModelServer(on_wire(parts)) as server:
        run = Live(server, release)
        yield run
        run("tasks", "stop", run.id)
    assert server.refusals == []


def test_a_detached_run_is_steered_and_stopped_from_another_process(live):
    assert live.statuses() == ["running"] * 4
    assert "under way in another process" in live("resume", live.id).stderr
    assert (
        "cannot take new flags" in live("tasks", "send", live.one, "Hi.", "--permission-mode", "plan").stderr
    )
    assert "Stop it first" in live("tasks", "prune", live.id).stderr
    assert live("tasks", "send", live.one[:6], "Be \x1b[31mbrief.").returncode == 0
    assert "Stopped" in live("tasks", "stop", live.two).stderr
    log = live.finish()
    assert "    Heard Be \\x1b[31mbrief.\n" in log
    assert log.endswith("ends completed\n")
    assert sorted(live.statuses()) == ["cancelled", "completed", "completed", "completed"]
    assert "not running" in live("tasks", "stop", live.id).stderr


def test_an_ended_agent_goes_on_in_a_new_process(live):
    live.finish()
    assert live("tasks", "send", live.two, "One more thing.").stdout == "Heard One more thing.\n"
    assert live.server.requests[-1].prompts == ["sub two", "One more thing."]
    shown = live("tasks", "show", live.two).stdout
    assert (shown.endswith("\nHeard One more thing.\n"), live.main in shown) == (True, True)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_run_that_was_ended_is_kept_and_resumed(live, number):
    live("tasks", "send", live.one, "Do not lose this.")
    os.kill(live.pid, number)
    wait_for(lambda: live.statuses()[0] != "running")
    assert set(live.statuses()) == {"interrupted" if number == signal.SIGKILL else "cancelled"}
    assert "Kept" in live("tasks", "prune", "--older-than", "0").stderr
    live.release.set()
    result = live.json("resume", "--output-format", "json")
    reports = sorted(each["report"] for each in result["agents"])
    assert reports == ["Done.", "Heard sub one\n\nDo not lose this.", "Heard sub two"]
    requests = len(live.server.requests)
    assert (live("resume", live.id).stdout, len(live.server.requests)) == ("Done.\n", requests)


def test_prune_takes_only_what_is_old_enough(live):
    live.finish()
    assert live("tasks", "prune").stdout == ""
    for flags in (["--dry-run"], []):
        assert live("tasks", "prune", "--older-than", "0", *flags).stdout == f"{live.id}\n"
    assert live.json("tasks", "list", "--json", "--all") == []


def test_a_journal_of_format_version_1_opens_whole(home):
    folder = home / ".local/state/depute/runs/20270101-234521-0f94e3"
    shutil.copytree(Path(__file__).parent.parent / "journal/v1", folder)
    (path,) = folder.iterdir()
    stored = [json.loads(line) for line in path.read_text().splitlines()[1:]]
    printed = [json.loads(line) for line in depute("tasks", "logs", "fd9d", "--json").stdout.splitlines()]
    assert printed[:-1] == stored[:-1]
    assert printed[-1]["report"].items() >= stored[-1]["report"].items()
    assert list(library.read_journal(path))[-1].report.text == "It is 42, at app.py:1."
    assert "completed    finder  What is LIMIT?" in depute("tasks", "list", "--all").stdout
    assert "did not store its restrictions" in depute("tasks", "send", "fd9d", "More.").stderr


def test_long_journals_are_printed_whole_and_in_order_of_time():
    parts = {
        "main": [Say(calls=[hand("sub"), hand("sub")]), "Done."],
        "sub": [*[READ, Call("Glob", {"pattern": "*"})] * 8, "Read."],
    }
    with ModelServer(on_wire(parts)) as server:
        result = json.loads(depute("-p", "main", "--output-format", "json", environ=server.environ()).stdout)
    lines = depute("tasks", "logs", result["session_id"], "--json").stdout.splitlines()
    printed = [json.loads(line) for line in lines]
    for each in result["agents"]:
        stored = [json.loads(line) for line in Path(each["journal"]).read_text().splitlines()[1:]]
        assert [event for event in printed if event["agent_id"] == each["id"]] == stored
    assert len(stored) > 32
    assert [event["agent_id"] for event in (printed[0], printed[-1])] == [result["agents"][0]["id"]] * 2


def test_one_damaged_journal_hides_nothing_else(live):
    with open(live.json("tasks", "show", live.one, "--json")["journal"], "a") as journal:
        journal.write("nonsense\n")
    for command in ("show", "logs"):
        done = live("tasks", command, live.id)
        assert (done.returncode, live.two[:6] in done.stdout, "not a journal entry" in done.stderr) == (
            0,
            True,
            True,
        )
    assert "Stopped" in live("tasks", "stop", live.id).stderr
    assert "not a journal entry" in live("resume", live.id).stderr


def test_a_request_that_was_refused_is_not_charged_after_a_kill():
    with ModelServer([Fail(429, headers={"retry-after": "200"}), "Done."]) as server:
        started = depute("-p", "main", "--bg", "--output-format", "json", environ=server.environ())
        run = json.loads(started.stdout)
        wait_for(lambda: "429" in depute("tasks", "logs", run["id"]).stdout)
        os.kill(run["pid"], signal.SIGKILL)
        done = depute("resume", run["id"], "--output-format", "json", environ=server.environ())
    assert json.loads(done.stdout)["total_cost_usd"] < 0.01
