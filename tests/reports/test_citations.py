import json

import pytest

from depute.core.receipt import Citation
from depute.reports.citations import Sight, check_citations

DIFF = "--- a/old.py\n+++ b/a.py\n@@ -40,2 +10,3 @@\n x"


@pytest.fixture
def verdicts(tmp_path):
    (tmp_path / "src").mkdir()
    for name in ("written.py", "src/Main.java", "src/deploy"):
        (tmp_path / name).write_text("line\n" * 99)
    return lambda report, *sights: [
        each.verdict for each in check_citations(report, sights, ["written.py", "gone.py"], tmp_path)
    ]


def read(path, first, last):
    return Sight("Read", path, "\n".join(f"{number}\tx" for number in range(first, last + 1)))


@pytest.mark.parametrize(
    "report",
    [
        "At 12:30, see https://example.com:8080/a.py:3, db.prod:5432, 10.0.0.1:80 or qwen3:8b.",
        "It runs on library/redis:7, ghcr.io/team/app:12, python:3.11 and Node.js:18, from v1.2.3:4.",
        "It is served as module.py:8080, from db.sh:5432.",
        "Create `src/cache.py`, with the class at src/cache.py:10.",
        "`src/cache.py:1-40` (new file)",
    ],
)
def test_what_only_looks_like_a_citation_is_left_alone(verdicts, report):
    assert verdicts(report) == []


@pytest.mark.parametrize(
    ("form", "line", "sight"),
    [
        ("`src/a.py:{}-9`.", 3, Sight("Grep", "x", "src/a.py:3:x")),
        ("(./my-1-a.py:{})", 4, Sight("Grep", "x", "my-1-a.py-4-x")),
        ("a.py:{}:14", 3, read("/project/src/a.py", 3, 3)),
        ("[here](a.py#L{}-L5)", 3, read("a.py", 1, 5)),
        ("src/.../a.py:{}", 3, read("src/deep/er/a.py", 1, 5)),
        ("a.py:1-{}", 60, read("a.py", 1, 50)),
        ("my file.py:{}", 3, read("my file.py", 3, 3)),
        ("src/deploy:{}", 3, read("src/deploy", 3, 3)),
        ("Makefile:{}", 2, Sight("Bash", "cat Makefile", "a\nb")),
        ("pkg/a.py:{}", 2, Sight("Bash", "cat pkg/*.py", "a\nb")),
        ("a.py:{}", 2, Sight("Bash", "git show HEAD:a.py", "a\nb")),
        ("a.py:{}", 41, Sight("Bash", "sed -n '10,11p;40,41p' a.py", "a\nb\nc\nd")),
        ("a.py:{}", 51, Sight("Bash", "tail -n +50 a.py", "a\nb")),
        ("a.py:{}", 49, Sight("Bash", "head -50 a.py | tail -2", "a\nb")),
        ("Main.java:{}", 98, Sight("Bash", "tail -2 src/Main.java", "line\nline")),
        ("a.py:{}", 7, Sight("Bash", "nl -ba a.py", "     7\tx")),
        ("a.py:{}", 7, Sight("Bash", "grep -n x a.py", "7:x")),
        ("a.py:{}", 7, Sight("Bash", "rg --heading -n x", "a.py\n7:x")),
        ("a.py:{}", 7, Sight("Bash", "git blame a.py", "^1a2b3c4 (Al 2024-01-01 10:00:00 +0000 7) x")),
        ("a.py:{}", 11, Sight("Bash", "git diff", DIFF)),
        ("old.py:{}", 41, Sight("Bash", "git diff", DIFF)),
        ("a.py:{}", 7, Sight("Bash", "pytest", '  File "/project/a.py", line 7, in f')),
        ("src/Main.java:{}", 7, Sight("Bash", "mvn test", "\tat app.Main.run(Main.java:7)")),
        ("a.js:{}", 7, Sight("Bash", "node .", "    at run (/project/a.js:7:3)")),
        ("a.ts:{}", 7, Sight("Bash", "tsc", "a.ts(7,3): error TS2322")),
        ("a.php:{}", 7, Sight("Bash", "make", "Fatal error in /project/a.php on line 7")),
        ("a.cs:{}", 7, Sight("Bash", "dotnet test", "at A.Run() in /project/a.cs:line 7")),
        ("a.py:{}", 7, Sight("", "", "Why does a.py:7 fail?")),
        ("a.py:{}", 7, Sight("", "", "Why does line 7 of a.py fail?")),
        ("written.py:{}", 99, Sight("", "", "")),
    ],
)
def test_a_line_is_verified_only_if_it_was_shown(verdicts, form, line, sight):
    assert verdicts(form.format(line), sight) == ["verified"]
    assert verdicts(form.format(line + 100), sight) == ["unverified"]


@pytest.mark.parametrize("path", ["app/[id]/page.tsx", "(auth)/in.tsx", "[[...all]].tsx", "users.$id.tsx"])
def test_a_route_is_cited_under_its_whole_name(tmp_path, path):
    for sight in (read(path, 1, 1), Sight("Grep", "x", f"{path}:1:x")):
        citations = check_citations(f"See [here]({path}:1).", [sight], [], tmp_path)
        assert citations == (Citation(f"{path}:1", "verified"),)


def test_an_invented_citation_is_not_verified_by_a_near_miss(verdicts):
    assert verdicts("made/up/app.py:2 pp.py:2 app.py:3 gone.py:1", read("app.py", 2, 2)) == ["unverified"] * 4


def test_the_strings_of_a_json_report_are_read_without_their_escapes(verdicts):
    assert verdicts(json.dumps({"at": ["See\na.py:3"]}), read("a.py", 3, 3)) == ["verified"]


def test_a_report_with_nothing_to_check_leaves_the_sights_untouched(tmp_path):
    sights = iter([read("a.py", 1, 1)])
    assert check_citations("All is well.", sights, [], tmp_path) == ()
    assert list(sights)
