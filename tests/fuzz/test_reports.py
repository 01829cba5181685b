"""Reports, and what their agents saw, damaged."""

import json
from pathlib import Path

import msgspec
import pytest

from depute.core.markdown import inert
from depute.delegation.firewall import quote
from depute.reports.citations import Sight, check_citations
from depute.reports.sights import written_by
from tests.support.agents import write
from tests.support.fuzzing import fuzzed, grows_linearly, mutated, pumped, shown

PROSE = """## Findings
The bug is in `src/app.py:1-5`, which reads:
```python
def double(number):
    return number * 2  # here
```
app.py:1 sets `LIMIT = 42`. Create new file docs/a.md:1, as https://a.test/b.py#L3 says.
```diff
-LIMIT = 42
+LIMIT = ...
```
"""
REPORTS = (PROSE, json.dumps({"findings": [{"at": "app.py:4", "why": PROSE}]}))
SIGHTS = (
    Sight("Read", "src/app.py", "1\tLIMIT: int = 42\n4\tdef double(number: int):\n5\t    return number * 2"),
    Sight("Grep", "LIMIT", "src/app.py:1:LIMIT = 42\nsrc/app.py-2-\n--\napp.py\n4:def double"),
    Sight(
        "Bash", "git diff > a.txt", "--- a/app.py\n+++ b/app.py\n@@ -1,2 +1,2 @@\n-LIMIT = 42\n+LIMIT = 43"
    ),
    Sight("Bash", "head -n 5 *.py | tail -2", 'File "app.py", line 3\nline 4 of app.py'),
    Sight("lookup", "", json.dumps({"code": "LIMIT = 42\n", "at": "app.py:1"})),
)
WORDS = (
    *("\n```\n", "\n```diff\n", "~~~", "\n# ", "a.py:1 ", "`a = 1` ", "a/", "../", ".../", "...", "\u2026"),
    *(
        "\\ud800",
        "\\u0000",
        "the ",
        "create ",
        "line 1",
        "\n1\t",
        "\n@@ -1 +1 @@",
        "def f(",
        "://",
        "x" * 299,
    ),
)


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    write(tmp_path / "src/app.py", "LIMIT = 42\n")
    monkeypatch.chdir(tmp_path)


def check(report, sights):
    found = check_citations(report, sights, written_by(" ".join(each.subject for each in sights)), Path.cwd())
    return msgspec.json.decode(msgspec.json.encode(found))


def damaged_sight(chance):
    sight = chance.choice(SIGHTS)
    return Sight(sight.tool, mutated(chance, sight.subject, WORDS), mutated(chance, sight.text, WORDS))


def damaged_report(chance):
    return shown(mutated(chance, chance.choice(REPORTS), WORDS))


@fuzzed()
def test_any_report_can_be_checked_and_no_place_is_verified_that_was_never_shown(chance):
    report, sight = damaged_report(chance), shown(damaged_sight(chance))
    found = check(report, [sight, *SIGHTS[:1]])
    assert {each["verdict"] for each in found} <= {"verified", "unverified"}
    assert {"ref": "ghost.py:7", "verdict": "unverified"}.items() <= check(f"ghost.py:7\n{report}", [sight])[
        0
    ].items()


@fuzzed()
def test_an_agent_that_saw_nothing_has_nothing_verified(chance):
    report = damaged_report(chance)
    assert [each for each in check(report, []) if each["verdict"] == "verified"] == []


@pytest.mark.timed
@fuzzed(0.5)
def test_the_work_on_a_report_grows_linearly(chance):
    run = pumped(chance, chance.choice(REPORTS), WORDS)
    assert grows_linearly(lambda report: (check(report, SIGHTS), quote(report), inert(report)), *run)


@pytest.mark.timed
@fuzzed(0.5)
def test_the_work_on_what_was_seen_grows_linearly(chance):
    run = pumped(chance, "\n".join(each.text for each in SIGHTS), WORDS)
    assert grows_linearly(lambda text: check(PROSE, [Sight("Bash", f"cat app.py {text}", text)]), *run)


@pytest.mark.parametrize(
    ("command", "verdict"),
    [("cat src/*.py", "unverified"), ("cat gone/*.py", "verified"), ("cd a && cat *.py", "verified")],
)
def test_a_pattern_in_a_command_shows_no_file_that_is_known_not_to_exist(command, verdict):
    found = check("See app.py:1 and ghost.py:1.", [Sight("Bash", command, "LIMIT = 42")])
    assert [each["verdict"] for each in found] == ["verified", verdict]


def test_a_quote_without_code_gets_no_verdict():
    found = check("app.py:1 sets `# LIMIT = 42`. app.py:1 reads:\n```\n... and more\n```", [])
    assert [each["ref"] for each in found] == ["app.py:1"]


def test_half_a_character_in_a_json_report_is_replaced():
    assert check(json.dumps(["app.py:1 sets `A = \ud800`"]), [])[1]["ref"] == "A = ?"


@pytest.mark.parametrize(("folders", "verdict"), [(500, "verified"), (5000, "unverified")])
def test_a_line_too_long_for_a_path_is_not_taken_for_one(folders, verdict):
    diff = Sight("Bash", "git diff", f"+++ {'a/' * folders}app.py\n@@ -1 +1 @@")
    assert check("app.py:1", [diff])[0]["verdict"] == verdict
