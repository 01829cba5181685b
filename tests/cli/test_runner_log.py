"""On a runner of GitHub Actions, what a model or a file says is never a workflow command."""

import json
import subprocess

import pytest

import depute as api
from depute.testing import ScriptedModel
from tests.github.support import claim, commands_in, reviewers
from tests.support.agents import agent, write, write_agent
from tests.support.cli import depute
from tests.support.servers import Fail, ModelServer
from tests.support.writers import create

pytestmark = pytest.mark.slow

RUNNER = {"GITHUB_ACTIONS": "true"}
TEXT = "Done.\n  ::add-mask::x\nSee ##[error]this"


def answered(script, *arguments, environ=RUNNER):
    with ModelServer(script) as server:
        return depute(*arguments, environ=server.environ() | environ)


def assert_shown_and_inert(done):
    assert "add-mask" in done.stdout + done.stderr
    assert commands_in(done.stdout + done.stderr) == []


@pytest.mark.parametrize("arguments", [("run", "Explore", "Look."), ("-p", "Look.")])
def test_an_answer(project, arguments):
    assert_shown_and_inert(answered(lambda _: TEXT, *arguments))


def test_an_answer_is_left_alone_elsewhere(project):
    assert answered(lambda _: TEXT, "-p", "Look.", environ={}).stdout == f"{TEXT}\n"


@pytest.mark.parametrize("form", ["json", "stream-json"])
def test_json_keeps_its_value(project, form):
    done = answered(lambda _: TEXT, "-p", "Look.", "--output-format", form)
    assert_shown_and_inert(done)
    assert [json.loads(line) for line in done.stdout.splitlines()][-1]["result"] == TEXT


def test_a_resumed_review(project):
    write(project / "app.py", "LIMIT = 43\n")
    assert answered(lambda _: Fail(400), "review", "--reviewers", "code-reviewer").returncode == 1
    assert_shown_and_inert(answered(reviewers(claim(TEXT, code="LIMIT = 43", line=1)), "resume"))


def test_an_error(project):
    assert_shown_and_inert(depute("explore", "--settings", "##[add-mask]x.json", environ=RUNNER))


def test_lint_still_annotates(project):
    write_agent(project, "odd", "tools: Raed")
    assert depute("lint", "--format", "github", environ=RUNNER).stdout.startswith(("::error ", "::warning "))


async def test_a_patch_is_fenced_off_and_still_applies(project):
    async with api.Runtime(model=ScriptedModel([create("notes.txt", TEXT), "Done."])) as runtime:
        report = await runtime.run(agent(), "Write.")
    patch = depute("tasks", "show", report.id, "--diff", environ=RUNNER).stdout
    first, *_, last = patch.splitlines()
    assert (first, patch.count(last.strip(":"))) == (f"::stop-commands{last.removesuffix('::')}", 2)
    (project / "notes.txt").unlink()
    subprocess.run(["git", "apply"], input=patch, text=True, check=True)
    assert (project / "notes.txt").read_text() == TEXT
