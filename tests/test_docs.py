"""The examples in the README and the manual work."""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import msgspec
import pytest

from depute.cli import cli
from depute.cli.prompt import prompt
from depute.core.settings import Limits, Settings
from tests.support.agents import write
from tests.support.builds import DIAMOND, team_on_wire
from tests.support.servers import Call, ModelServer

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These would reach a model other than the test's own server.
CHOOSES_A_MODEL = re.compile(r"--model|_API_KEY|_BASE_URL")
ANSWERS = {
    '"findings"': {"reasoning": "", "findings": []},
    '"links"': {"parts": [], "links": [], "summary": "A limit."},
    '"passed"': {"reasons": "", "passed": True},
}
ANCHOR = str.maketrans(" ", "-", "'`,")


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def examples(language):
    return [pytest.param(page, text, id=page.stem) for page in PAGES for text in blocks(page, language)]


@pytest.fixture
def run(project):
    def script(request):
        if answer := next((each for field, each in ANSWERS.items() if field in request.system), None):
            return json.dumps(answer)
        if re.search("Plan this task|Build the stream", request.prompts[0]):
            return team_on_wire(plan=[DIAMOND])(request)
        is_writer = request.prompts[0] in ("Fix the test", "Add a cache") and "Write" in request.tools
        return (
            Call("Bash", {"command": "touch new.py"})
            if is_writer and not request.results
            else '{"value": "42"}'
        )

    with ModelServer(script) as server:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environ = os.environ | server.environ() | {"PATH": path}
        yield lambda *command: subprocess.run(command, env=environ, input="", capture_output=True, text=True)


@pytest.mark.parametrize(("page", "text"), examples("python"))
def test_python(run, page, text):
    done = run(sys.executable, "-c", text)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.slow
@pytest.mark.parametrize(("page", "text"), [each for each in examples("sh") if "depute " in each.values[1]])
def test_commands(run, project, page, text):
    for agent_file in blocks(page, "markdown"):
        write(project / ".claude/agents/example.md", agent_file)
    write(project / "app.py", "LIMIT = 43\n")
    if "--staged" in text:
        run("git", "add", "app.py")
    for line in (line for line in text.splitlines() if "depute " in line):
        if CHOOSES_A_MODEL.search(line):
            name, *arguments = shlex.split(line.partition("depute ")[2], comments=True)
            command = prompt if name == "-p" else cli.commands[name]
            while isinstance(command, click.Group):
                command = command.commands[arguments.pop(0)]
            assert command.make_context(name, arguments).params
        else:
            done = run("bash", "-c", line)
            assert done.returncode == 0, (line, done.stderr)
            assert not re.search("note: (?!The piped input was empty)", done.stderr)


@pytest.mark.parametrize(("page", "text"), examples("toml"))
def test_settings(page, text):
    settings = msgspec.convert(tomllib.loads(text), Settings)
    assert msgspec.structs.replace(settings.limits, max_tokens=None, timeout=None) == Limits()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for target, anchor in re.findall(r"\]\(([\w./-]+\.md)?(?:#([\w-]+))?\)", page.read_text()):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (target or page.name)).read_text())
        assert not anchor or anchor in [each.lower().translate(ANCHOR) for each in headings]
