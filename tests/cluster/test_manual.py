"""The examples on the manual's page for clusters."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.servers import Call
from tests.test_docs import ROOT, blocks

PAGE = ROOT / "docs/cluster.md"


@pytest.mark.slow
def test_the_examples_work(cluster, project):
    def script(request):
        is_due = "docstring" in request.prompts[0] and not request.results
        return Call("Bash", {"command": "echo '# Noted' >> app.py"}) if is_due else "Done."

    def here(text):
        return text.replace("localhost:7233", cluster.temporal.address).replace("~/store", str(cluster.store))

    cluster.serve(script)
    cluster.worker()
    commands, (program,) = blocks(PAGE, "console")[1].replace("$ ", ""), blocks(PAGE, "py")
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    shell = ["bash", "-eo", "pipefail", "-c", here(commands)]
    subprocess.run(shell, env=os.environ | path, stdin=subprocess.DEVNULL, check=True, timeout=100)
    printed = subprocess.check_output([sys.executable, "-c", here(program)], text=True, timeout=100)

    assert (project / "app.py").read_text().endswith("# Noted\n")
    assert printed == "completed Done.\n" * 2
