"""What is said, before anything is stored or paid for, when a cluster cannot be used."""

import socket
import subprocess
import sys

import pytest

from tests.support.agents import write
from tests.support.cli import depute
from tests.support.servers import dead_address

COMMANDS = pytest.mark.parametrize("command", [["run", "reader", "Go"], ["worker"]], ids=["run", "worker"])


@pytest.fixture
def store(tmp_path, agents):
    (folder := tmp_path / "store").mkdir()
    return folder


@pytest.fixture
def nobody():
    with dead_address() as url:
        yield url.removeprefix("http://")


def refusal(*arguments, **more):
    done = depute(*map(str, arguments), **more)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    return done.stderr


@COMMANDS
def test_a_server_that_refuses_connections(command, store, nobody):
    said = refusal(*command, "--cluster", nobody, "--store", store)

    assert f"The Temporal server at {nobody} cannot be reached: Connection refused." in said
    assert not (store / "runs").exists()


@pytest.mark.slow
def test_a_server_that_never_answers(store):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        assert "cannot be reached: no answer" in refusal("worker", "--cluster", address, "--store", store)


@COMMANDS
def test_a_store_that_is_not_mounted(command, store, nobody):
    assert f"{store}/none" in refusal(*command, "--cluster", nobody, "--store", store / "none")
    assert not (store / "none").exists()


def test_folders_that_cannot_be_a_store(store, project, nobody):
    run = ["run", "reader", "Go", "--cluster", nobody]
    write(store / "holiday.jpg", "")
    (project / "inside").mkdir()

    assert "needs --store" in refusal(*run)
    assert "has other files" in refusal(*run, environ={"DEPUTE_STORE": str(store)})
    assert "lies in the project" in refusal(*run, "--store", "inside")


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (["--add-dir", "/tmp"], "Give it to `depute worker`"),
        (["--reduce", "nobody", "--each", "*.py"], "nobody"),
        (["--queue", "../other"], "cannot name a queue"),
    ],
)
def test_flags_that_a_cluster_cannot_take(store, nobody, more, words):
    assert words in refusal("run", "reader", "Go", "--cluster", nobody, "--store", store, *more)


def test_a_guard_of_the_users_is_not_dropped_in_silence(store, nobody, home):
    guard = [{"hooks": [{"type": "command", "command": "exit 2"}]}]
    write(home / ".claude/settings.json", {"hooks": {"PreToolUse": guard}})

    assert "Workers would not run" in refusal("run", "reader", "Go", "--cluster", nobody, "--store", store)


def test_the_extra_is_named_when_it_is_missing_and_is_not_loaded_without_need(store):
    program = (
        "import sys, runpy; sys.modules['temporalio'] = None; runpy.run_module('depute', {}, '__main__')"
    )

    def without(*arguments):
        return subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)

    assert '".[cluster]"' in without("worker", "--cluster", "localhost", "--store", store).stderr
    assert '".[cluster]"' in without("run", "reader", "Go", "--cluster", "localhost").stderr
    assert without("tasks", "list").returncode == without("--help").returncode == 0


@pytest.mark.slow
@COMMANDS
def test_a_namespace_that_the_server_lacks(command, cluster):
    said = refusal(*command, *cluster.flags, environ={"TEMPORAL_NAMESPACE": "nowhere"})

    assert "Namespace nowhere is not found" in said
