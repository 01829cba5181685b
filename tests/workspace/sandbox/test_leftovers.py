"""Only a throwaway folder whose depute has gone is cleared away."""

import os
import subprocess
import sys

import pytest

from depute.core.settings import SandboxSettings
from depute.workspace.sandbox import detect, trial
from depute.workspace.sandbox.folders import AgentFolders
from depute.workspace.sandbox.leftovers import hold, remove_abandoned

KILLED_AFTER_A_COMMAND = """
import depute, os, sys
from depute.testing import ScriptedModel, call
from depute.workspace.sandbox import trial
trial._SCRATCH_PARENTS = (sys.argv[1],)
def script(request):
    return call("Bash", command="true") if len(request.messages) == 1 else os.kill(os.getpid(), 9)
depute.run("Explore", "Go.", model=ScriptedModel(script))
"""


@pytest.mark.usefixtures("project")
async def test_the_next_start_clears_what_a_killed_run_left(tmp_path, monkeypatch):
    (parent := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(trial, "_SCRATCH_PARENTS", (str(parent),))
    if (await detect(SandboxSettings(), os.environ)).backend == "none":
        pytest.skip("no sandbox works here")
    environ = os.environ | {"TMPDIR": str(tmp_path)}
    assert (
        subprocess.run([sys.executable, "-c", KILLED_AFTER_A_COMMAND, parent], env=environ).returncode == -9
    )
    assert len(list(parent.iterdir())) == 1

    await detect(SandboxSettings(), os.environ)
    assert list(parent.iterdir()) == []


def test_a_folder_in_use_a_link_and_the_users_own_are_left_alone(tmp_path):
    (tmp_path / "depute-my-clone").mkdir()
    (elsewhere := tmp_path / "elsewhere").mkdir()
    hold(elsewhere).close()
    (tmp_path / "depute-link").symlink_to(elsewhere)
    in_use = AgentFolders.create(tmp_path).top
    with hold(in_use):
        before = set(tmp_path.rglob("*"))
        remove_abandoned(tmp_path)
        assert set(tmp_path.rglob("*")) == before
    remove_abandoned(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"depute-my-clone", "depute-link", "elsewhere"}
