import json

from tests.support.agents import write_agent
from tests.support.cli import depute


def test_matches_are_printed_like_the_list(project):
    done = depute("agents", "search", "correctness", "bugs", "--limit", "1")
    assert (done.returncode, done.stderr) == (0, "")
    assert [line.split()[:3] for line in done.stdout.splitlines()] == [["code-reviewer", "built-in", "Use"]]


def test_json_has_the_lists_fields_and_follows_the_discovery_flags(project, tmp_path):
    write_agent(tmp_path / "extra", "zeppelin")
    flags = [
        "--json",
        "--add-dir",
        str(tmp_path / "extra"),
        "--agents",
        '{"a": {"description": "Zeppelins."}}',
    ]
    listed = {each["name"]: each for each in json.loads(depute("agents", "list", *flags).stdout)}
    assert json.loads(depute("agents", "search", "zeppelin", *flags).stdout) == [
        listed["zeppelin"],
        listed["a"],
    ]


def test_no_match_says_so(project):
    for flags, output in (([], ""), (["--json"], "[]\n")):
        done = depute("agents", "search", "zeppelin", *flags)
        assert (done.returncode, done.stdout) == (0, output)
        assert "No agent matches 'zeppelin'" in done.stderr


def test_a_query_is_required(project):
    assert depute("agents", "search").returncode == 2
