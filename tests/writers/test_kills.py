"""A kill at each step of making, saving, applying, undoing and cleaning."""

import asyncio
import itertools
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import depute
from depute.testing import ScriptedModel
from tests.support.agents import write
from tests.support.cli import COMMAND
from tests.support.cli import depute as command
from tests.support.servers import Call, ModelServer
from tests.support.writers import commit, files_in, git, state_of, workspaces
from tests.writers import victim

pytestmark = pytest.mark.slow


def was_killed(job, step):
    status = subprocess.run([sys.executable, victim.__file__, job, str(step)], check=False).returncode
    assert status in (0, -9)
    return bool(status)


def resume():
    async def finish():
        async with depute.Runtime(model=ScriptedModel(victim.script), resume="run") as runtime:
            return [await task for task in runtime.resume()]

    return asyncio.run(finish())


@pytest.fixture
def states(project, tmp_path):
    """The user's files before the agent's work, and after it."""
    commit({"file": "old\n"})
    write(project / "app.py", (project / "app.py").read_text() + "# the user's\n")
    write(project / "private.txt", "private\n")
    expected = shutil.copytree(project, tmp_path / "expected")
    subprocess.run(victim.WORK, shell=True, cwd=expected, check=True)
    return files_in(project), files_in(expected)


def kills(job, project, home, stride=1):
    """Yields after each, and then puts the project and the state back."""
    saved = {each: shutil.copytree(each, f"{each}-saved", symlinks=True) for each in (project, home)}
    for step in itertools.count(1, stride):
        if not was_killed(job, step):
            assert step > 3
            return
        yield step
        for folder, copy in saved.items():
            shutil.rmtree(folder)
            shutil.copytree(copy, folder, symlinks=True)
        os.chdir(project)


@pytest.mark.parametrize(("job", "stride"), [("making", 11), ("saving", 3)])
def test_the_writer_resumes_and_its_work_arrives(project, home, states, job, stride):
    for step in kills(job, project, home, stride):
        assert files_in(project) == states[0], step
        if not list(home.glob(".local/state/depute/runs/run/*.jsonl")):  # Its task had not been stored.
            continue
        [report] = resume()
        assert (report.status, git("show", f"{report.branch}:file/in")) == ("completed", "x"), step
        depute.apply("run")
        assert files_in(project) == states[1], step
        assert command("tasks", "prune", "run").returncode == 0, step
        assert (workspaces(home), git("for-each-ref", "refs/depute")) == ([], ""), step


def test_work_that_was_being_saved_outlasts_pruning_without_a_resume(project, home, states):
    for step in kills("saving", project, home, 9):
        assert command("tasks", "prune", "run").returncode == 0, step
        assert git("show", f"{git('branch', '--list', 'depute/*')}:new.txt") == "x", step


@pytest.mark.parametrize("job", ["applying", "undoing"])
@pytest.mark.parametrize("way", ["on", "back"])
def test_the_job_can_be_finished_or_taken_back(project, home, states, job, way):
    assert not was_killed("saving", 0)
    if job == "undoing":
        depute.apply("run")
    rest = state_of(project)[1:]
    for step in kills(job, project, home):
        ends_applied = (job == "applying") == (way == "on")
        (depute.apply if ends_applied else depute.undo)("run")
        assert state_of(project) == (states[ends_applied], *rest), step


def test_pruning(project, home, states):
    assert was_killed("saving", 3)
    for step in kills("pruning", project, home, 7):
        if list(home.glob(".local/state/depute/runs/*")):
            assert command("tasks", "prune", "run").returncode == 0, step
        [branch] = git("branch", "--list", "depute/*").split()
        assert (git("show", f"{branch}:new.txt"), files_in(project)) == ("x", states[0]), step


def test_a_command_that_was_killed_can_be_undone_without_the_users_later_edits(project, home):
    write(project / "app.py", "stashed\n")
    git("stash", "-q")
    write(project / "app.py", "the user's\n")
    with ModelServer(
        [Call("Bash", {"command": "git checkout app.py; git stash drop; touch ready; sleep 60"})]
    ) as server:
        flags = ["run", "general-purpose", "Go.", "--session-id", "run"]
        with subprocess.Popen(
            [*COMMAND, *flags], env=os.environ | server.environ(), stdin=subprocess.DEVNULL
        ) as first:
            while not Path("ready").exists():
                assert first.poll() is None
                time.sleep(0.02)
            first.kill()
    time.sleep(2.2)
    write(project / "later.txt", "later\n")
    undone = depute.undo("run")
    assert (undone.files, undone.in_doubt) == ({"app.py": "changed", "ready": "deleted"}, ("later.txt",))
    assert (project / "app.py").read_text() == "the user's\n"
    assert git("show", "stash:app.py") == "stashed"
