"""Each test runs with ripgrep and without it, and expects the same answer."""

import os
import shutil

import pytest

from depute import UsageError
from depute.testing import call
from tests.support.agents import agent, results_of, write

SEARCHER = agent(tools=["Grep", "Glob"])
FILES = {
    ".gitignore": "build/\n*.log\n",
    "src/.gitignore": "!keep.log\n",
    "src/a.py": "one\nneedle two\nthree\nNeedle four needle\n",
    "src/keep.log": "needle\n",
    "src/deep/b c:1.ts": "needle\r\n",
    ".hidden/d.md": "=needle -x\n",
    "build/e.py": "needle\n",
    "build/only.bin": b"\0needle",
    "drop.log": "needle\n",
    "image.png": b"\0needle",
}


@pytest.fixture(autouse=True, params=["ripgrep", "python"])
def tree(request, project, monkeypatch, tmp_path):
    if request.param == "python":
        monkeypatch.setenv("PATH", str(tmp_path))
    elif not shutil.which("rg"):
        pytest.skip("ripgrep is not installed")
    for age, (name, content) in enumerate(FILES.items()):
        os.utime(write(project / name, content), (1000 - age, 1000 - age))


def lines(tool, options=None, **arguments):
    return results_of(call(tool, **arguments), who=SEARCHER, **(options or {}))[0].split("\n")


CONTENT = {"pattern": "needle", "path": "src/a.py", "output_mode": "content"}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"pattern": "needle"}, [".hidden/d.md", "src/a.py", "src/deep/b c:1.ts", "src/keep.log"]),
        ({"pattern": "needle", "glob": "*.{py,ts}"}, ["src/a.py", "src/deep/b c:1.ts"]),
        ({"pattern": "needle", "glob": "**/*", "type": "py"}, ["src/a.py"]),
        ({"pattern": "needle", "glob": "!*.log", "path": "src"}, ["src/a.py", "src/deep/b c:1.ts"]),
        ({"pattern": "needle", "path": "build"}, ["build/e.py"]),
        (
            {"pattern": "^needle$", "output_mode": "content", "path": "src/deep"},
            ["src/deep/b c:1.ts:1:needle"],
        ),
        ({"pattern": "=needle"}, [".hidden/d.md"]),
        ({"pattern": "^[[:punct:]]needle", "type": "Markdown"}, [".hidden/d.md"]),
        ({"pattern": "-x"}, [".hidden/d.md"]),
        ({"pattern": "Add the app"}, ["No matches."]),
        (CONTENT, ["src/a.py:2:needle two", "src/a.py:4:Needle four needle"]),
        (CONTENT | {"output_mode": "count"}, ["src/a.py:2"]),
        (
            CONTENT | {"-i": True, "-o": True, "-n": False},
            ["src/a.py:needle", "src/a.py:Needle", "src/a.py:needle"],
        ),
        (
            CONTENT | {"pattern": "two", "-C": 1},
            ["src/a.py-1-one", "src/a.py:2:needle two", "src/a.py-3-three"],
        ),
        (
            CONTENT | {"pattern": "two.three", "multiline": True},
            ["src/a.py:2:needle two", "src/a.py:3:three"],
        ),
        (CONTENT | {"offset": 1}, ["src/a.py:4:Needle four needle"]),
        (
            CONTENT | {"head_limit": 1},
            ["src/a.py:2:needle two", "[1 more. Narrow the search, or go on at offset 1.]"],
        ),
    ],
)
def test_grep(arguments, expected):
    assert lines("Grep", **arguments) == expected


def test_a_bad_pattern_type_or_path_is_explained():
    assert "unrecognized file type: pyhton" in lines("Grep", pattern="needle", type="pyhton")[0]
    assert "parse error" in lines("Grep", pattern="(")[0]
    assert "There is no file or folder nowhere" in lines("Grep", pattern="a", path="nowhere")[0]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"pattern": "**/*.py"}, ["app.py", "src/a.py"]),
        ({"pattern": "src/*.py"}, ["src/a.py"]),
        ({"pattern": "src/*"}, ["src/.gitignore", "src/a.py", "src/keep.log"]),
        ({"pattern": "./*.py"}, ["app.py"]),
        ({"pattern": "*", "path": "src/deep"}, ["src/deep/b c:1.ts"]),
        ({"pattern": "*.bin"}, ["build/only.bin"]),
        ({"pattern": "*.rs"}, ["No files."]),
    ],
)
def test_glob_lists_the_newest_first_and_ignored_files_only_as_a_last_resort(arguments, expected):
    assert lines("Glob", **arguments) == expected


def test_a_pattern_cannot_leave_the_project(project, home):
    write(home / "secret.txt", "needle")
    (project / "link").symlink_to(home)
    for pattern in (f"{home}/*", "~/*", "../**/*.txt"):
        assert "lies outside the project" in lines("Glob", pattern=pattern)[0]
    assert "lies outside the project" in lines("Grep", pattern="needle", path="link")[0]
    assert lines("Glob", pattern="**/secret.txt") == ["No files."]


def test_denied_files_are_not_found():
    options = {"disallowed_tools": ["Read(src/**)", "Read(*.md)"]}
    assert lines("Grep", options, pattern="needle", output_mode="content") == ["No matches."]
    assert lines("Glob", options, pattern="**/*.py") == ["app.py"]


def test_many_matches_stay_within_bounds(project):
    write(project / "many.txt", f"needle {'x' * 3000}\n" * 300)
    found = lines("Grep", pattern="needle", path="many.txt", output_mode="content", head_limit=0)
    assert len("\n".join(found)) <= 30_000
    assert found[-1].startswith(f"[{300 - len(found) + 1} more.")


def test_a_glob_may_repeat_the_path(project):
    for path in ("src", "./src/", str(project / "src")):
        assert lines("Grep", pattern="needle", path=path, glob="src/**/*.py") == ["src/a.py"]
        assert lines("Glob", pattern="src/*.py", path=path) == ["src/a.py"]
    assert lines("Grep", pattern="needle", path="src", glob="!src/deep/**") == ["src/a.py", "src/keep.log"]


def test_brackets_are_a_class_or_part_of_a_name(project):
    write(project / "app/[id]/page.tsx", "needle")
    assert lines("Glob", pattern="app/[id]/page.tsx") == ["app/[id]/page.tsx"]
    assert lines("Glob", pattern="src/[ab].py") == ["src/a.py"]


@pytest.mark.parametrize(
    "pattern",
    [
        "$CLAUDE_PROJECT_DIR/app/**",
        '"$CLAUDE_PROJECT_DIR"/app/**',
        "${PWD}/app/**",
        ".env app/**",
        "app/[id]/*",
    ],
)
def test_a_denial_holds_however_it_is_written(project, pattern):
    write(project / "app/[id]/page.tsx", "secret")
    assert lines("Grep", {"disallowed_tools": [f"Read({pattern})"]}, pattern="secret") == ["No matches."]


def test_a_denial_under_an_unknown_variable_stops_the_run():
    with pytest.raises(UsageError, match=r"would protect nothing: write out \$VAULT"):
        lines("Grep", {"disallowed_tools": ["Read($VAULT/**)"]}, pattern="secret")


@pytest.mark.parametrize("pattern", ["~/", "/", "//", "$HOME/"])
def test_a_denial_of_the_folder_that_a_pattern_starts_from_covers_all_of_it(home, pattern):
    path = write(home / "notes/a.txt", "secret")
    options = {"disallowed_tools": [f"Read({pattern})"], "add_dirs": [home / "notes"]}
    assert "secret" not in lines("Grep", options, pattern="secret", path=str(path), output_mode="content")[0]
