"""Finding on disk what the rules cover."""

import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from depute.core.rules import PlacedRule, Rule
from depute.permissions.covered import covered_by
from depute.permissions.paths import PathRule
from tests.permissions.terms import policy
from tests.support.agents import write

FILES = (
    ".env",
    "a/.ENV.local",
    "a/b/Cafe\u0301.pem",
    "a/b/x y.key",
    "secrets/.env",
    "secrets/z",
    ".git/.env",
)
PIECES = (
    "*",
    "**/",
    "/",
    "?",
    "[a-c]",
    ".",
    ".env",
    "a",
    "b",
    "secrets",
    "CAF\u00c9",
    ".pem",
    "x y",
    "{z,key}",
)
PATTERNS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("covered").resolve()
    for name in FILES:
        write(root / name, "")
    (root / "link").symlink_to("a")
    return root


def rule(pattern, root):
    return PathRule(
        PlacedRule(Rule("Read", pattern), "a test", root), policy(root=root).terms.places, restricts=True
    )


def test_a_covered_folder_stands_for_its_files_unless_another_rule_covers_them(root):
    found = covered_by(rule(each, root) for each in ("secrets/", ".env*", "link/", "*.pem"))
    names = {str(path.relative_to(root)) for path in found}
    assert names == {".env", "a/.ENV.local", "a/b/Cafe\u0301.pem", "secrets", "secrets/.env", "link", "a"}


@given(st.lists(PATTERNS.filter(lambda each: not each.startswith(("/", ".."))), min_size=1, max_size=3))
def test_no_covered_file_is_missed(root, patterns):
    rules = [rule(each, root) for each in patterns]
    found = set(covered_by(rules))
    for path in (root / name for name in FILES if not name.startswith(".git/")):
        if any(each.covers(path) for each in rules):
            assert not found.isdisjoint([path, *path.parents])


def test_each_folder_is_listed_once_however_many_rules_there_are(root, monkeypatch):
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: listed.append(Path(folder)) or scandir(folder))
    assert list(covered_by(rule(f"*.{number}", root) for number in range(5))) == []
    assert sorted(listed) == [root, root / "a", root / "a/b", root / "secrets"]
