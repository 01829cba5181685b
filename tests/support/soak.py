"""Many small trees of agents in one process, on a server that fails a fifth of their requests. Linux only."""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tests.support.agents import write, write_agent
from tests.support.servers import Call, Fail, ModelServer, Say
from tests.support.trees import hand_on_wire

CHILDREN = 9
FAILING_SHARE = 0.2
FAULTS = {
    "429": Fail(429, headers={"retry-after": "0"}),
    "529": Fail(529, "Overloaded"),
    "cut": Say("Half of an answer. " * 9, fault="cut"),
    "stalled": Say("Half of an answer. " * 9, fault="stall"),
    "malformed": Say(calls=[Call("Read", '{"file_path": "app.py')]),
}
_SANDBOX = re.compile(r"(?m)^(/.*/depute-\w+)/home$")
_LIMITS = "[limits]\nstall_seconds = 0.5\nmax_agents = 1000000\nmax_budget_usd = 1000000\n"


class Abuser:
    """A lead starts nine workers. One in 50 is always cut off, and one in 50 leaves a command running."""

    def __init__(self):
        self.asked = Counter()
        self.faults = Counter()
        self.answered = set()
        """The tasks whose reports went out whole."""
        self.sandboxes = set()
        """Their throwaway folders, which lie outside TMPDIR among those of other processes."""

    def __call__(self, request):
        task = request.prompts[0].splitlines()[0]
        self.asked[task] += 1
        self.sandboxes.update(_SANDBOX.findall("\n".join(request.results)))
        chance = random.Random(f"{task} {self.asked[task]}")
        if chance.random() < FAILING_SHARE:
            self.faults[name := chance.choice([*FAULTS])] += 1
            return FAULTS[name]
        lot, has_worked = random.Random(task).randrange(50), any(map(_is_work, request.results))
        if task.startswith("worker") and lot == 0:
            return FAULTS["cut"]
        if has_worked:
            self.answered.add(task)
            return Say(f"Finished {task}.")
        if task.startswith("lead"):
            return Say(calls=[hand_on_wire(f"worker {n} of {task}", "worker") for n in range(CHILDREN)])
        if lot == 1:
            return Call("Bash", {"command": "sleep 600 & echo $HOME; cat app.py"})
        return Call("Read", {"file_path": "app.py"})


def _is_work(result):
    return "LIMIT = 42" in result or result.startswith("[worker")


@dataclass(frozen=True)
class Sample:
    agents: int
    megabytes: float
    descriptors: int


@dataclass(frozen=True)
class Outcome:
    statuses: Counter
    untrue: list
    """The tasks whose status is not what the server saw."""
    faults: Counter
    requests: int
    samples: list
    left_behind: list


def soak(leads):
    """Runs in the current folder, with the current home."""
    write(Path("app.py"), "LIMIT = 42\n")
    write_agent(Path(), "lead", "tools: Agent(worker)")
    write_agent(Path(), "worker", "tools: Read, Bash")
    write(Path.home() / ".config/depute/config.toml", _LIMITS)
    tasks = [f"lead {number}" for number in range(leads)]
    items = write(Path("items.txt"), "\n".join(tasks))
    command = [sys.executable, "-m", "depute", "run", "lead", "{}", "--each-line", items]
    before, abuser, samples = set(Path().rglob("*")), Abuser(), []
    with ModelServer(abuser) as server, tempfile.TemporaryDirectory() as scratch:
        environ = os.environ | server.environ() | {"TMPDIR": scratch}
        quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        with subprocess.Popen(command, env=environ, **quiet) as process:
            while process.poll() is None:
                with suppress(OSError, TypeError):
                    samples.append(_sample(process.pid, len(abuser.asked)))
                server.requests.clear()
                time.sleep(0.1)
        files = [*Path(scratch).iterdir(), *set(Path().rglob("*")) - before]
    statuses = dict(map(_task_and_status, Path.home().glob(".local/state/depute/runs/*/*.jsonl")))
    truth = {task: "completed" if task in abuser.answered else "failed" for task in (*tasks, *abuser.asked)}
    untrue = [task for task in truth.keys() | statuses.keys() if truth.get(task) != statuses.get(task)]
    assert abuser.sandboxes, "No command ran in a sandbox, so none could be left behind."
    left = [*map(str, files), *filter(os.path.lexists, abuser.sandboxes), *_processes_in(Path.cwd())]
    return Outcome(Counter(statuses.values()), untrue, abuser.faults, abuser.asked.total(), samples, left)


def _sample(pid, agents):
    kilobytes = re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
    return Sample(agents, int(kilobytes) / 1024, len(os.listdir(f"/proc/{pid}/fd")))


def _task_and_status(journal):
    events = [json.loads(line) for line in journal.read_text().splitlines()]
    task = next(event["text"] for event in events if event["type"] == "received")
    return task.splitlines()[0], events[-1].get("report", {}).get("status")


def _processes_in(folder):
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if int(entry.name) != os.getpid() and (entry / "cwd").readlink() == folder:
                yield (entry / "cmdline").read_text()
