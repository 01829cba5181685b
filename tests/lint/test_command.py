"""The command, its formats, its page and its hook."""

import ast
import json
import re
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from depute.cli.lint import lint
from depute.lint import lint_paths
from depute.lint.rules import RULES
from tests.support.agents import write
from tests.support.cli import depute
from tests.support.lint import text

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/lint.md").read_text()
EMITTERS = {"Problem", "RejectedError", "Finding", "finding", "fault", "report", "_report", "_first"}


def run(*arguments):
    result = CliRunner().invoke(lint, arguments, standalone_mode=False, catch_exceptions=False)
    return result.return_value, result.stdout


def test_every_rule_has_its_section():
    sections = dict(re.findall(r"(?m)^### (.*)\n(.*)", PAGE))
    assert sections.keys() == RULES.keys()
    for rule in RULES.values():
        assert sections[rule.id].lower().startswith(rule.severity)
        assert ("fixable" in PAGE.partition(f"### {rule.id}\n")[2].partition("\n\n")[0]) == rule.fixable


def test_every_rule_is_explained_without_the_manual():
    for rule in RULES.values():
        status, said = run("--explain", rule.id)
        heading, explanation = said.split("\n\n", 1)
        assert (status, heading) == (0, f"{rule.id}: {rule.summary}")
        assert explanation.lower().startswith(rule.severity)
        assert not re.search(r"(?m)^##|\]\(", explanation)
    assert run("--explain", "encoding")[1].endswith(
        "\n\nError. The file is not Unicode text. Save it as UTF-8.\n"
    )


def test_every_rule_that_the_code_names_is_in_the_table():
    named = set()
    for path in (
        each
        for name in ("definitions", "plugins", "lint")
        for each in (ROOT / "src/depute" / name).rglob("*.py")
    ):
        for call in (each for each in ast.walk(ast.parse(path.read_text())) if isinstance(each, ast.Call)):
            if getattr(call.func, "id", getattr(call.func, "attr", "")) in EMITTERS:
                given = (each for argument in call.args[:3] for each in ast.walk(argument))
                words = [each.value for each in given if isinstance(each, ast.Constant)]
                named.update(
                    next(([each] for each in words if re.fullmatch(r"[a-z][a-z\d-]+", str(each))), [])
                )
    assert len(named) > 60
    assert named - RULES.keys() <= {"error", "model"}  # Arguments of calls whose rule is a variable.


def test_the_example_on_the_page(root):
    write(root / ".claude/agents/example.md", re.search(r"(?s)```markdown\n(.*?)```", PAGE)[1])
    assert run() == (0, re.search(r"(?s)```text\n(.*?)```", PAGE)[1])
    assert run("--fix", "--strict")[1].endswith("Checked 1 file: 0 errors, 0 warnings, 3 fixed.\n")


@pytest.mark.parametrize(
    ("fields", "statuses"), [("x: 1", (0, 0)), ("model: gpt-9", (0, 1)), ("maxTurns: many", (1, 1))]
)
def test_which_severities_fail(root, fields, statuses):
    write(root / ".claude/agents/a.md", text(fields))
    assert (run()[0], run("--strict")[0]) == statuses
    assert run("--strict", "--ignore", "unknown-model,bad-value", "--quiet", "--json") == (0, "[]\n")


def test_formats_keep_text_as_text(root):
    write(root / ".claude/agents/a,b: 5%\n::x.md", text('model: haiku\n"\\e[2J%\\n::error::": 1'))
    path = ".claude/agents/a,b: 5%\n::x.md"
    (finding,) = json.loads(run("--json")[1])
    assert finding | {"message": ""} == {
        "rule": "unknown-key",
        "severity": "info",
        "path": path,
        "line": 5,
        "message": "",
        "docs": "docs/lint.md#unknown-key",
        "fixable": False,
    }
    assert run("--format", "github")[1].splitlines()[:-2] == [
        "::notice file=.claude/agents/a%2Cb%3A 5%25%0A%3A%3Ax.md,line=5,title=unknown-key::"
        "`\\x1b[2J%25 ::error::` is not a field, and is ignored. See `depute lint --explain unknown-key`."
    ]
    assert len(run()[1].splitlines()) == 3
    (log,) = json.loads(run("--format", "sarif")[1])["runs"]
    (result,) = log["results"]
    assert (log["tool"]["driver"]["rules"][result["ruleIndex"]]["id"], result["level"]) == (
        "unknown-key",
        "note",
    )
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": ".claude/agents/a%2Cb%3A%205%25%0A%3A%3Ax.md"},
        "region": {"startLine": 5},
    }


def test_the_bundled_agents_and_the_marketplace_pass():
    for path in (ROOT / "src/depute/catalog", ROOT / ".claude-plugin"):
        outcome = lint_paths([path], house=True)
        assert [each for each in outcome.findings if each.severity != "info"] == []
        assert outcome.files > 23


@pytest.mark.parametrize(
    ("path", "is_taken"),
    [
        *((each, True) for each in (".claude/agents/a/b.md", "kit/agents/a.MD", ".codex/agents/a.toml")),
        (".claude-plugin/marketplace.json", True),
        *((each, False) for each in ("README.md", "docs/agents/a.md", "agents/a.py", "myagents/a.md")),
    ],
)
def test_the_files_that_the_hook_takes(path, is_taken):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    assert bool(re.search(hook["files"], path) and not re.search(hook["exclude"], path)) == is_taken


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--strict", "--house", str(ROOT / "src/depute/catalog")], 0, "0 errors, 0 warnings"),
        (["a.md"], 1, "[no-frontmatter]"),
        (["gone.md"], 2, "There is no gone.md."),
        ([], 2, "There is no agent, plugin or marketplace"),
        (["a.md", "--ignore", "no-nmae"], 2, "Did you mean 'no-name'?"),
        (["--explain", "no-nmae"], 2, "Did you mean 'no-name'?"),
        (["a.md", "--explain", "no-name"], 2, "--explain checks nothing"),
        (["a.md", "--json", "--format", "sarif"], 2, "not both"),
    ],
)
def test_the_real_command(root, arguments, status, words):
    write(root / "a.md", "Only a prompt.")
    done = depute("lint", *arguments)
    assert (done.returncode, words in done.stdout + done.stderr) == (status, True)
