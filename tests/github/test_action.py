"""action.yml's own steps, run as the runner would run them."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from depute.github.inputs import Inputs
from tests.github.support import BASE, BUG, BUG_LINE, HEAD, claim, commands_in, reviewers, store_token
from tests.support.agents import write
from tests.support.cli import depute
from tests.support.github import READ_ONLY_TOKEN, REPOSITORY, TOKEN, basic, git, primary_limit
from tests.support.servers import KEY, Call, Fail, ModelServer, Say

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}
EXAMPLES = sorted((ROOT / "examples/workflows").glob("*.yml"))
COMMENT = "mcp__github_inline_comment__create_inline_comment"
EVENTS = {
    "pull_request": {"pull_request": {"number": 7}},
    "issue_comment": {
        "issue": {"number": 7, "pull_request": {}},
        "comment": {"author_association": "MEMBER"},
    },
    "schedule": {},
}

slow = pytest.mark.slow


@dataclass
class Job:
    status: int
    log: str
    outputs: dict
    summary: str
    requests: list


class Runner:
    def __init__(self, hub):
        self.hub, self.workspace, self.temporary = hub, hub.folder / "checkout", hub.folder / "temporary"
        (self.temporary / "depute").mkdir(parents=True)

    def step(self, name, given, environ):
        inputs = {name: each.get("default", "") for name, each in ACTION["inputs"].items()}
        inputs |= {"github_token": TOKEN} | given
        values = {f"inputs.{name}": value for name, value in inputs.items()}
        values |= {"toJSON(inputs)": json.dumps(inputs), "steps.python.outputs.python-path": sys.executable}
        own = {
            variable: re.sub(r"\$\{\{ (.*?) \}\}", lambda found: values[found[1]], written)
            for variable, written in STEPS[name].get("env", {}).items()
        }
        usual = {
            "RUNNER_TEMP": str(self.temporary),
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_ACTIONS": "true",
        }
        self.process = subprocess.Popen(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS[name]["run"]],
            env=os.environ | usual | environ | own,
            cwd=self.workspace,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        log, _ = self.process.communicate(timeout=300)
        return subprocess.CompletedProcess(name, self.process.returncode, log)

    def run(self, script, event="pull_request", payload=None, **inputs):
        if not (programs := self.temporary / "depute/bin").exists():
            programs.symlink_to(Path(sys.executable).parent)
        output, summary = (write(self.temporary / name, "") for name in ("output", "summary"))
        with ModelServer(script, key=KEY) as server:
            environ = server.environ() | {
                "ANTHROPIC_API_KEY": "",
                "GITHUB_TOKEN": "",
                "GITHUB_REPOSITORY": REPOSITORY,
                "GITHUB_EVENT_NAME": event,
                "GITHUB_EVENT_PATH": str(write(self.temporary / "event.json", payload or EVENTS[event])),
                "GITHUB_OUTPUT": str(output),
                "GITHUB_STEP_SUMMARY": str(summary),
            }
            done = self.step("depute", {"anthropic_api_key": KEY} | inputs, environ)
        outputs = {
            name: value for name, _, value in re.findall(r"(?s)(\w+)<<(\w+)\n(.*?)\n\2\n", output.read_text())
        }
        if done.returncode >= 0:
            assert outputs["conclusion"] == ("failure" if done.returncode else "success"), done.stdout
        return Job(done.returncode, done.stdout, outputs, summary.read_text(), server.requests)


@pytest.fixture
def runner(hub):
    hub.open_pull(BASE | {"ci.json": {"env": {}}}, HEAD | {"ci.json": "Not settings."})
    hub.checkout()
    return Runner(hub)


def inputs_in(example):
    [job] = yaml.safe_load((ROOT / "examples/workflows" / example).read_text())["jobs"].values()
    return job["steps"][-1]["with"] | {"anthropic_api_key": KEY}


def test_the_inputs_are_those_that_the_command_takes_and_none_enters_a_script():
    assert set(ACTION["inputs"]) == set(Inputs.__struct_fields__)
    assert not any("${{" in step.get("run", "") for step in STEPS.values())


@slow
def test_the_example_reviews_and_sets_every_output(runner, hub):
    job = runner.run(reviewers(claim()), settings="ci.json", **inputs_in("review.yml"))
    assert (job.status, [each["line"] for each in hub.comments]) == (3, [BUG_LINE]), job.log
    assert set(job.outputs) == set(ACTION["outputs"])
    assert json.loads(job.outputs["structured_output"])["recommendation"] == "request_changes"
    messages = json.loads(Path(job.outputs["execution_file"]).read_text())
    assert (messages[-1]["type"], messages[-1]["session_id"]) == ("result", job.outputs["session_id"])


@slow
def test_a_forks_review_goes_to_the_summary(runner, hub):
    hub.head_repository = "stranger/shop"
    job = runner.run(reviewers(claim()), github_token=READ_ONLY_TOKEN)
    assert (job.status, hub.reviews) == (0, []), job.log
    assert "divides by zero" in job.summary
    assert commands_in(job.log)[0].startswith(f"::error file=app.py,title=High,line={BUG_LINE}")


def three_subagents(request):
    lines = {"code-reviewer": BUG_LINE, "security-auditor": BUG_LINE - 1, "performance-reviewer": 1}
    if "Agent" in request.tools:
        calls = [
            Call("Agent", {"subagent_type": name, "description": name, "prompt": name}) for name in lines
        ]
        return "All three agree, @octocat." if request.results else Say(calls=calls)
    name = next(each for each in lines if each in request.prompts[0])
    turns = [
        Call("read_pull_request", {"part": "diff"}),
        Call(COMMENT, {"path": "app.py", "line": 900, "body": "Nowhere."}),
        Call(COMMENT, {"path": "app.py", "line": lines[name], "body": f"From {name}.", "confirmed": True}),
        "Commented.",
    ]
    if len(request.results) == 2:
        assert f"{BUG_LINE} +{BUG}" in request.results[0]
        assert "has no line 900" in request.results[1]
    return turns[len(request.results)]


@slow
def test_three_subagents_post_inline_comments_as_one_review(runner, hub):
    shutil.rmtree(runner.workspace)
    runner.workspace.mkdir()
    inputs = inputs_in("prompt.yml")
    inputs["claude_args"] += f' --allowedTools "{COMMENT},Bash(gh pr diff:*)"'
    for _ in range(2):
        job = runner.run(three_subagents, "issue_comment", **inputs)
        assert (job.status, len(hub.reviews), hub.refusals) == (0, 1, []), job.log
        assert "All three agree" in job.summary
    assert sorted(each["line"] for each in hub.comments) == [BUG_LINE - 1, BUG_LINE]
    assert all(each in hub.reviews[0]["body"] for each in ("From performance-reviewer.", "`@octocat.`"))


@slow
def test_a_prompt_whose_subagent_fails_says_so_and_is_resumed_with_its_comments(runner, hub):
    def script(request):
        return Fail(400) if request.prompts[0] == "security-auditor" else three_subagents(request)

    hub.faults.append(("POST .*/reviews", primary_limit(3000)))
    job = runner.run(script, prompt="Review it.")
    assert (job.status, hub.reviews) == (1, []), job.log
    with ModelServer() as server:
        done = depute("resume", environ=server.environ(), cwd=runner.workspace)
    assert (done.returncode, len(hub.comments)) == (1, 1), done.stderr
    assert all(each in hub.reviews[0]["body"] for each in ("incomplete", "security-auditor"))


@slow
def test_the_copy_stays_until_a_prompt_that_failed_is_resumed_to_its_end(runner, hub, home):
    job = runner.run([Fail(400)], prompt="Review it.")
    assert (job.status, len(hub.reviews), "depute resume" in job.log) == (1, 1, True), job.log
    with ModelServer(["All is well."]) as server:
        done = depute("resume", environ=server.environ(), cwd=runner.workspace)
    assert done.returncode == 0, done.stderr
    assert "All is well." in hub.reviews[-1]["body"]
    assert list((home / ".cache/depute/pulls").iterdir()) == []


@slow
def test_a_prompt_that_is_killed_goes_on_with_its_tools_and_its_comments(runner, hub):
    def script(request):
        turns = [Call(COMMENT, {"path": "app.py", "line": BUG_LINE - n, "body": f"No. {n}"}) for n in (0, 1)]
        if len(request.results) == 1 and not killed:
            killed.append(os.kill(runner.process.pid, signal.SIGKILL))
        return [*turns, "Done."][len(request.results)]

    killed = []
    assert runner.run(script, prompt="Review it.").status == -signal.SIGKILL
    with ModelServer(script) as server:
        done = depute("resume", environ=server.environ(), cwd=runner.workspace)
    assert (done.returncode, len(hub.reviews), len(hub.comments)) == (0, 1, 2), done.stderr


@slow
def test_the_nightly_sweep_reports_in_the_summary_and_cannot_read_the_stored_token(runner, hub):
    stored = store_token(runner.workspace, runner.temporary)
    calls = [Call("Read", {"file_path": str(each)}) for each in stored]
    calls += [Call("Bash", {"command": each}) for each in ("git config -l", "grep -r basic .", "git log -1")]
    job = runner.run(
        [Say(calls=calls), "Found one.\n::error::forged"], "schedule", **inputs_in("nightly.yml")
    )
    assert (job.status, hub.requests, commands_in(job.log)) == (0, [], []), job.log
    assert "Found one." in job.summary
    assert hub.head in job.requests[-1].results[-1]
    assert basic(TOKEN) not in json.dumps(job.requests[-1].body)
    assert all(basic(TOKEN) in each.read_text() for each in stored)


@slow
def test_a_plugin_is_installed_and_a_schema_gives_structured_output(runner, hub, tmp_path):
    listing = {"name": "ours", "owner": {"name": "Acme"}, "plugins": [{"name": "kit", "source": "./kit"}]}
    write(tmp_path / "market/.claude-plugin/marketplace.json", listing)
    write(tmp_path / "market/kit/agents/judge.md", "---\nname: judge\ndescription: Judges.\n---\nJudge it.")
    prompt = "Is it safe? $(touch a) `touch b` \"'"
    inputs = {"plugins": "kit@ours\n", "plugin_marketplaces": str(tmp_path / "market"), "prompt": prompt}
    for _ in range(2):  # A machine of one's own has the plugin by then.
        job = runner.run(['{"safe": true}'], claude_args="""--json-schema '{"type": "object"}'""", **inputs)
        assert (job.status, json.loads(job.outputs["structured_output"])) == (0, {"safe": True}), job.log
    assert (job.requests[0].prompts[0], hub.reviews) == (prompt, [])
    assert "kit:judge" in job.requests[0].system


@slow
@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"prompt": "Go.", "claude_args": "--output-format json"}, "--output-format does not apply"),
        ({"claude_args": "--chrome"}, "claude_args: No such option"),
        ({"event": "schedule"}, "no pull request"),
        ({"payload": EVENTS["issue_comment"] | {"comment": {"author_association": "NONE"}}}, "collaborator"),
    ],
)
def test_wrong_usage_is_named_before_anything_is_asked(runner, hub, given, complaint):
    job = runner.run([], **given)
    assert (job.status, job.requests, hub.requests) == (2, [], [])
    assert complaint in commands_in(job.log)[0]


@slow
def test_a_marketplace_that_the_pull_request_can_change_is_refused(runner):
    listing = {"name": "ours", "owner": {"name": "Acme"}, "plugins": []}
    write(runner.workspace / "market/.claude-plugin/marketplace.json", listing)
    job = runner.run([], plugin_marketplaces=str(runner.workspace / "market"))
    assert (job.status, "is in the checkout" in job.log) == (2, True)


@slow
def test_the_sandbox_step_installs_bubblewrap_and_warns_if_it_cannot_allow_namespaces(runner, tmp_path):
    write(tmp_path / "bin/sudo", '#!/bin/sh\necho "$@"\ntest $1 != sysctl\n').chmod(0o755)
    done = runner.step("sandbox", {}, {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"})
    assert re.search(r"(?s)apt-get install .*bubblewrap.*sysctl .*userns=0\n::warning", done.stdout)
    assert done.returncode == 0


def lend_dependencies(temporary):
    """Downloading them would take most of a minute."""
    (lent := temporary / "lent").mkdir()
    for each in Path(sysconfig.get_path("purelib")).iterdir():
        if "depute" not in each.name:
            (lent / each.name).symlink_to(each)
    write(Path(sysconfig.get_path("purelib", "venv", {"base": temporary / "depute"}), "lent.pth"), str(lent))


@slow
def test_the_install_step_runs_none_of_the_checkout_and_gives_a_depute_that_reviews(runner, hub):
    lend_dependencies(runner.temporary)
    for name in ("venv.py", "pip.py"):
        write(runner.workspace / name, "raise SystemExit('The checkout ran.')")
    done = runner.step("install", {}, {})
    assert done.returncode == 0, done.stdout
    assert (runner.run(reviewers(claim())).status, len(hub.comments)) == (0, 1)


@slow
def test_actionlint_accepts_the_examples_with_this_action(tmp_path):
    git(tmp_path, "init", "-q")
    shutil.copy(ROOT / "action.yml", tmp_path)
    for example in EXAMPLES:
        local, count = re.subn(r"uses: OWNER/depute@\w+", "uses: ./", example.read_text())
        assert count == 1
        write(tmp_path / ".github/workflows" / example.name, local)

    def lint():
        return subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)

    assert (done := lint()).returncode == 0, done.stdout
    write(tmp_path / ".github/workflows/wrong.yml", local.replace("claude_args:", "claude_flags:"))
    assert '"claude_flags" is not defined in action' in lint().stdout
