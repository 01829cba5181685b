"""The rule behind "always": when there is one, what it allows, and how it is saved."""

import json
import subprocess
from types import SimpleNamespace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from msgspec.structs import replace

from depute import UsageError
from depute.core.rules import Rule
from depute.core.tools import Applies, Fetches, Reads, Runs, Searches, UsesServer, Writes
from depute.permissions.exact_rules import exact_rule
from depute.permissions.shell_syntax import parse
from depute.runtime.saved_rules import save_allow_rule
from depute.runtime.setup import load_setup
from tests.permissions.terms import ROOT, policy
from tests.support.agents import write

LOCAL = ".claude/settings.local.json"
RULE = Rule("Bash", "make")


def rule_for(tool, access, **terms):
    call = SimpleNamespace(name=tool, arguments={}, action=SimpleNamespace(access=access))
    return (rule := exact_rule(policy(**terms), call)) and str(rule)


def allows(rule, tool, access):
    return policy(allow=[rule]).decide(tool, {}, access).verdict == "allow"


@pytest.mark.parametrize(
    ("tool", "access", "rule"),
    [
        ("Bash", Runs("npm run build"), "Bash(npm run build)"),
        ("Bash", Runs("gh pr view 7", network=True), "Bash(gh pr view 7)"),
        *(
            ("Bash", Runs(command), None)
            for command in (
                "rm *.o",
                "cd a && rm b",
                "sh < a",
                "python <<E\n1\nE",
                "rm 'a b'",
                "rm $X",
                "X=1 make",
            )
        ),
        ("Write", Writes("app/(auth)/[id].tsx"), r"Edit(/app/(auth)/\[id].tsx)"),
        ("Write", Writes("a) Bash(rm -r src"), None),
        ("Write", Writes("*"), None),
        ("Write", Writes(".claude/settings.json"), None),
        ("Read", Reads("/srv/notes.txt"), "Read(//srv/notes.txt)"),
        ("Grep", Reads("/usr"), None),
        ("WebFetch", Fetches("https://example.com/a"), "WebFetch(domain:example.com)"),
        ("WebSearch", Searches(), "WebSearch"),
        ("mcp__db__query", UsesServer(only_reads=False), "mcp__db__query"),
        ("ReadMcpResourceTool", UsesServer(only_reads=True), None),
        ("TaskApply", Applies(("a",)), None),
    ],
)
def test_the_rule_for_a_call(tool, access, rule):
    assert rule_for(tool, access) == rule


def test_no_rule_is_offered_against_an_ask_rule_or_through_a_link(tmp_path):
    assert rule_for("Bash", Runs("git push"), ask=["Bash(git push *)"]) is None
    (tmp_path / "link").symlink_to("file")
    assert rule_for("Write", Writes("link"), root=tmp_path) is None


def near(pieces):
    """A text, and others that differ from it in one place."""
    piece = st.sampled_from(pieces)

    def with_variants(parts):
        edits = st.tuples(st.integers(0, len(parts)), st.integers(0, 1), piece | st.just(""))
        varied = edits.map(lambda each: "".join([*parts[: each[0]], each[2], *parts[each[0] + each[1] :]]))
        return st.tuples(st.just("".join(parts)), st.lists(varied, min_size=4, max_size=4))

    return st.lists(piece, min_size=1, max_size=4).flatmap(with_variants)


@given(
    near(
        [" a", " b", " -f", "a", ",b", ":"] * 4
        + ["*", " *", ":*", "(", ")", "?", "\\", " 'a b'", ";rm a", "$a"]
    )
)
@example((" a b", [" 'a b'", " a\\ b", " a b c", " a"]))
def test_a_saved_command_allows_itself_and_no_other(texts):
    command, others = f"rm{texts[0]}", [f"rm{each}" for each in texts[1]]
    if rule := rule_for("Bash", Runs(command)):
        assert allows(rule, "Bash", Runs(command))
        for other in (each for each in others if allows(rule, "Bash", Runs(each))):
            assert set(parse(other).parts) == set(parse(command).parts)


@given(near(["a", "b", "d/", ".x"] * 3 + [*"*?[](){},!# \\A", "[ab]", "**"]))
def test_a_saved_path_allows_itself_and_no_other(texts):
    name, others = texts
    if rule := rule_for("Write", Writes(name)):
        assert allows(rule, "Write", Writes(name))
        for other in (each for each in others if allows(rule, "Write", Writes(each))):
            assert (ROOT / other).is_relative_to(ROOT / name)  # Nothing can lie below a file.


def test_a_new_file_stays_out_of_git_and_is_heeded(project):
    save_allow_rule(RULE, project)
    save_allow_rule(RULE, project)
    assert [each.rule for each in load_setup({"trust": True}).rules.allow] == [RULE]
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b""


def test_all_else_in_the_file_is_kept(project):
    before = {"env": {"A": "\u00e9"}, "permissions": {"deny": ["Read(.env)"], "allow": ["Edit"]}, "x": [1]}
    path = write(project / LOCAL, json.dumps(before, indent=4).replace("\n", "\r\n"))
    path.chmod(0o600)
    save_allow_rule(RULE, project)
    before["permissions"]["allow"].append("Bash(make)")
    expected = json.dumps(before, indent=4, ensure_ascii=False) + "\n"
    assert (path.read_bytes().decode(), path.stat().st_mode & 0o777) == (
        expected.replace("\n", "\r\n"),
        0o600,
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{,}", "not valid JSON"),
        ('{"permissions": [1]}', "an object"),
        ('{"permissions": {"allow": 1}}', "a list"),
    ],
)
def test_a_file_that_makes_no_sense_is_left_alone(project, text, cause):
    path = write(project / LOCAL, text)
    with pytest.raises(UsageError, match=cause):
        save_allow_rule(RULE, project)
    assert path.read_text() == text


@pytest.mark.parametrize("name", [".claude", LOCAL])
def test_a_link_is_not_followed(project, tmp_path, name):
    theirs = write(tmp_path / "elsewhere" / LOCAL, "{}")
    (project / name).parent.mkdir(exist_ok=True)
    (project / name).symlink_to(tmp_path / "elsewhere" / name)
    with pytest.raises(UsageError, match="through a link"):
        save_allow_rule(RULE, project)
    assert theirs.read_text() == "{}"


def test_managed_settings_can_rule_it_out(project, tmp_path, monkeypatch):
    setup = load_setup({"trust": True})
    assert setup.heeds_local_rules
    write(tmp_path / "managed-settings.json", {"allowManagedPermissionRulesOnly": True})
    monkeypatch.setattr(
        "depute.runtime.setup.find_places", lambda *_: replace(setup.places, managed=tmp_path)
    )
    assert not load_setup({"trust": True}).heeds_local_rules
