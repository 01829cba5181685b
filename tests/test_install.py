"""depute as a user gets it: installed outside the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.servers import Call, ModelServer

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent


def output_of(*command, **more):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **more)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_an_agent(project, tmp_path, source):
    output_of(sys.executable, "-m", "venv", tmp_path / "venv")
    pip, depute = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/depute"
    if source == "wheel":
        output_of(pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    output_of(pip, "install", next(tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}"))
    assert list(tmp_path.glob("venv/lib/*/site-packages/depute/py.typed"))
    assert "Save it as UTF-8." in output_of(depute, "lint", "--explain", "encoding")

    script = [Call("Grep", {"pattern": "LIMIT"}), Call("Bash", {"command": "git log --format=%s"}), "{}"]
    with ModelServer(script) as server:
        arguments = ["run", "Explore", "Go.", "--json-schema", "{}", "--allowedTools", "Bash"]
        assert json.loads(output_of(depute, *arguments, env=os.environ | server.environ())) == {}
    assert server.requests[-1].results == ["app.py", "Add the app"]

    without_extra = subprocess.run(
        [depute, "run", "Explore", "Go."], input="", capture_output=True, text=True
    )
    assert without_extra.returncode == 2
    assert 'pip install ".[local]"' in without_extra.stderr


def test_the_demo_answers_rightly_from_a_fresh_clone_without_a_key(tmp_path):
    clone = tmp_path / "depute"
    output_of("git", "clone", ROOT, clone)
    report = output_of("make", "--silent", "demo", f"PYTHON={sys.executable}", cwd=clone)
    name = "src/depute/core/settings.py"
    lines = (clone / name).read_text().splitlines()
    number = next(number for number, line in enumerate(lines, 1) if "max_turns" in line)
    assert f"{name}:{number}" in report
    assert "200" in report
