"""A run of 20 children is killed, and resumed."""

import json
import os
import random
import subprocess
import threading
import time
from collections import Counter

import pytest

import depute as library
from tests.support.agents import write_agent
from tests.support.cli import COMMAND, depute
from tests.support.servers import Call, ModelServer, Say
from tests.support.trees import hand_on_wire as hand
from tests.support.trees import on_wire

CHILDREN = 20
REQUESTS = 2 + CHILDREN * 3


def name_of(request):
    return request.prompts[0].split()[1]


PARTS = {
    "main": [
        Say(
            calls=[hand(f"sub {n}", "worker", run_in_background=n % 2 == 1) for n in range(CHILDREN)],
            thinking="Hm.",
        ),
        "Done.",
    ],
    "sub": [
        lambda request: Say(
            calls=[Call("Bash", {"command": f"echo {name_of(request)} >> ran"})], thinking="So."
        ),
        Call("Read", {"file_path": "app.py"}),
        lambda request: f"Report <{name_of(request)}>.",
    ],
}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(50))
def test_no_finished_call_is_repeated_and_no_report_is_lost(project, home, seed):
    """Seeds spread the kills over the run's requests, each after a pause of its own."""
    write_agent(project, "worker", "tools: Read, Bash, Write")
    due, script = threading.Event(), on_wire(PARTS)

    def count_and_reply(request):
        if len(server.requests) > seed * REQUESTS // 50:
            due.set()
        return script(request)

    with ModelServer(count_and_reply) as server:
        flags = ["--permission-mode", "bypassPermissions", "--session-id", "run", "--concurrency", "6"]
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        with subprocess.Popen(
            [*COMMAND, "-p", "main", *flags], env=os.environ | server.environ(), **quiet
        ) as first:
            assert due.wait(60)
            time.sleep(random.Random(seed).choice([0, 0.002, 0.01, 0.03]))
            first.kill()
        done = depute("resume", "run", "--output-format", "json", environ=server.environ())

    receipts = json.loads(done.stdout)["agents"]
    assert ([each["status"] for each in receipts], server.refusals) == (["completed"] * (CHILDREN + 1), [])
    told = json.dumps([request for request in server.requests if request.prompts[0] == "main"][-1].items)
    assert [told.count(f"Report <{number}>.") for number in range(CHILDREN)] == [1] * CHILDREN

    ran = Counter((project / "ran").read_text().split())
    assert max(ran.values()) == 1
    for child in receipts[1:]:
        ((command, status),) = [each.values() for each in child["commands"]]
        assert status is None or ran[command.split()[1]] == 1
    for receipt in receipts:
        finished = set()
        for event in library.read_journal(receipt["journal"]):
            assert not (isinstance(event, library.events.ToolStarted) and event.call_id in finished)
            if isinstance(event, library.events.ToolFinished):
                finished.add(event.result.call_id)
        assert len(finished) == (2 if receipt["parent"] else CHILDREN)
