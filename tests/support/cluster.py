"""A real Temporal server and real workers, each in a process of its own and with a home of its own."""

import asyncio
import inspect
import json
import os
import socket
import subprocess
from contextlib import ExitStack, suppress

from depute import apply
from tests.support.agents import write
from tests.support.cli import COMMAND, depute, wait_for
from tests.support.servers import Call, ModelServer

# So that a lost worker is noticed soon.
HEARTBEAT = "[limits]\nheartbeat_seconds = 4\n"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def calling(*calls, then="Done."):
    """A script that makes each call in turn. `{}` in an argument is the task."""

    def script(request):
        if len(request.results) >= len(calls):
            return then
        name, arguments = calls[len(request.results)]
        return Call(name, {key: each.replace("{}", request.prompts[0]) for key, each in arguments.items()})

    return script


class Gate:
    """A script that keeps some requests waiting until it is opened."""

    def __init__(self, script, holds):
        self.held = []
        self._script, self._holds, self._is_open = script, holds, False

    def open(self):
        self._is_open = True

    async def __call__(self, request):
        if not self._is_open and self._holds(request):
            self.held.append(request)
            while not self._is_open:
                await asyncio.sleep(0.02)
        reply = self._script(request)
        return await reply if inspect.isawaitable(reply) else reply


class Temporal:
    def __init__(self, folder, *, keeps_state=False):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._environ = {"PATH": os.environ["PATH"], "HOME": str(folder)}
        self._database = ["--db-filename", str(folder / "temporal.db")] * keeps_state

    def start(self):
        command = f"temporal server start-dev --headless --ip 127.0.0.1 --port {self.port}".split()
        quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        self.process = subprocess.Popen([*command, *self._database], env=self._environ, **quiet)
        wait_for(lambda: self.ask("workflow", "count").returncode == 0)
        return self

    __enter__ = start

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def ask(self, *arguments):
        command = ["temporal", *arguments, "--address", self.address]
        return subprocess.run(command, env=self._environ, capture_output=True, text=True, timeout=60)


class Running:
    """A command that the test goes on beside."""

    def __init__(self, folder, arguments, environ, **more):
        folder.mkdir(parents=True, exist_ok=True)
        self._out, self._err = folder / "stdout", folder / "stderr"
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(
                [*COMMAND, *arguments], env=environ, stdin=subprocess.DEVNULL, stdout=out, stderr=err, **more
            )

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def signal(self, number):
        self.process.send_signal(number)

    def wait(self, seconds=60):
        self.returncode = self.process.wait(seconds)
        assert "Traceback" not in self.stderr, self.stderr
        return self

    def kill(self):
        with suppress(ProcessLookupError):
            self.process.kill()
        self.process.wait()


class Cluster(ExitStack):
    """Only its workers have a key. Each has its own, so a script can tell who asks."""

    def __init__(self, temporal, folder):
        super().__init__()
        self.temporal = temporal
        self.store = folder / "store"
        self.store.mkdir()
        self.options = {"cluster": temporal.address, "store": self.store}
        self.flags = ["--cluster", temporal.address, "--store", str(self.store)]
        self.workers = {}
        self._folder = folder
        self._commands = 0

    @property
    def id(self):
        return json.loads((self.store / "depute-store.json").read_text())["id"]

    def serve(self, script):
        self.model = self.enter_context(ModelServer(script))
        return self.model

    def worker(self, *flags, settings="", files=None, environ=None):
        name, key = f"worker-{len(self.workers)}", f"worker-key-number-{len(self.workers)}"
        home = self._folder / name
        write(home / ".config/depute/config.toml", HEARTBEAT + settings)
        for path, content in (files or {}).items():
            write(home / path, content)
        own = self.model.environ() | {"HOME": str(home), "ANTHROPIC_API_KEY": key} | (environ or {})
        worker = Running(
            self._folder / f"{name}-log", ["worker", *self.flags, *flags], os.environ | own, cwd=home
        )
        self.callback(worker.kill)
        worker.home, self.workers[key] = home, worker
        wait_for(lambda: "Working for" in worker.stderr or worker.process.poll() is not None)
        assert worker.process.poll() is None, worker.stderr
        return worker

    def sender_of(self, request):
        return self.workers[request.headers["x-api-key"]]

    def run(self, *arguments, **more):
        return depute("run", *arguments, *self.flags, **more)

    def begin(self, *arguments):
        self._commands += 1
        command = Running(self._folder / f"command-{self._commands}", arguments, os.environ)
        self.callback(command.kill)
        return command

    def start(self, *arguments):
        return self.begin("run", *arguments, *self.flags)


def lines(count):
    return "".join(f"{number}\n" for number in range(count))


def receipts(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def status_of(run_id):
    return json.loads(depute("tasks", "show", run_id, "--json").stdout)["status"]


def appending(request):
    """Each call adds a line, so one that was lost or made twice shows in the file."""
    item, done = request.prompts[0], len(request.results)
    return Call("Bash", {"command": f"echo {done} >> file-{item}"}) if done < 3 else f"Wrote {item}"


def check_each_was_done_once(done, count, project):
    assert done.returncode == 0, done.stderr
    results = sorted(receipts(done), key=lambda each: each["index"])
    assert [each["report"] for each in results] == [f"Wrote {item}" for item in range(count)]
    assert [each["changed_files"] for each in results] == [[f"file-{item}"] for item in range(count)]
    for each in results:
        apply(each["id"])
    assert [(project / f"file-{item}").read_text() for item in range(count)] == ["0\n1\n2\n"] * count
