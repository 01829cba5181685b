import json
import subprocess
import sys
from typing import get_args

import pytest

from depute.cli import options
from depute.core.agent import MODES
from depute.core.model import Effort
from tests.support.agents import run_script, write, write_agent
from tests.support.cli import depute

pytestmark = pytest.mark.usefixtures("project")


def test_list_says_what_became_of_each_file(project):
    mine = write_agent(project, "Plan", "tools: read, MultiEdit, Edit")
    broken = write_agent(project, "broken", "maxTurns: many")
    rows = {row["path"]: row for row in json.loads(depute("agents", "list", "--all", "--json").stdout)}
    assert (rows[str(mine)]["tools"], rows[str(mine)]["resolved_tools"]) == (
        ["read", "MultiEdit", "Edit"],
        ["Read", "Edit"],
    )
    assert [row["shadowed_by"] for row in rows.values() if row["state"] == "shadowed"] == [str(mine)]
    assert rows[str(broken)]["problems"] == [
        {
            "rule": "bad-value",
            "severity": "error",
            "line": 4,
            "message": "`maxTurns` must be a whole number above 0.",
        }
    ]
    brief = depute("agents", "list")
    assert "\nbroken " not in f"\n{brief.stdout}"
    assert "1 rejected and 1 shadowed" in brief.stderr
    assert f"{broken}:4: `maxTurns`" in depute("agents", "list", "--all").stdout


def test_show_prints_exactly_what_the_agent_gets(project):
    write(project / "CLAUDE.md", "Use tabs.")
    shown = json.loads(depute("agents", "show", "code-reviewer", "--json").stdout)
    request = run_script(["Done."], "code-reviewer")[1].requests[0]
    assert shown["prompt"] == request.system
    assert [spec["schema"] for spec in shown["tool_specs"]] == [tool.schema for tool in request.tools]
    assert (shown["model"], shown["read_only"]) == ("local", True)
    assert request.system in depute("agents", "show", "code-reviewer").stdout


def test_doctor_names_the_sandbox_and_keys_but_no_secret(home):
    write(home / ".config/depute/config.toml", '[sandbox]\nbackend = "none"')
    done = depute("doctor", "--json", environ={"ANTHROPIC_API_KEY": "sk-marker"})
    facts = json.loads(done.stdout)
    assert (facts["sandbox"], facts["keys"]) == ("none", ["ANTHROPIC_API_KEY"])
    assert (
        "sk-marker" not in done.stdout + depute("doctor", environ={"ANTHROPIC_API_KEY": "sk-marker"}).stdout
    )


def test_trust_can_be_given_and_taken_back():
    for arguments, trusted in ([], True), (["--revoke"], False):
        assert depute("trust", *arguments).returncode == 0
        assert json.loads(depute("doctor", "--json").stdout)["trusted"] is trusted


def test_help_imports_none_of_the_runtime():
    program = "import sys, depute.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"asyncio", "aiohttp", "msgspec", "yaml", "rich"}.intersection(loaded)


def test_the_flags_offer_every_mode_and_effort():
    assert {*options._MODES} == {*MODES, "manual"}
    assert get_args(Effort) == options._EFFORTS


def test_a_command_loads_no_other_command():
    program = "import sys, depute.cli; depute.cli.cli.commands['trust']; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert loaded & {"depute.cli.trust", "depute.cli.run", "depute.cli.tasks"} == {"depute.cli.trust"}
