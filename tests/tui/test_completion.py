import pytest
from hypothesis import given
from hypothesis import strategies as st

from depute.delegation.mentions import mentions
from depute.runtime.setup import load_setup
from depute.tui.composer.completion import commands_for, references_for, word_before
from depute.tui.composer.files import list_paths
from depute.tui.composer.matching import best_matches


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("/he", "/he"),
        ("/help me", ""),
        ("/usr/bin", ""),
        ("see @src/a", "@src/a"),
        ("(@", "@"),
        ("me@example.com", ""),
        ('see @"my no', '@"my no'),
        ('@"my notes" and', ""),
    ],
)
def test_the_word_before_the_cursor(line, word):
    assert word_before(line, is_first_line=True) == word


@given(st.text("aB/]^\\.-", max_size=4), st.sets(st.text("abB/]^\\.-", max_size=8), max_size=20))
def test_a_match_has_the_letters_in_order(typed, names):
    def has_them(name):
        letters = iter(name.lower())
        return all(each in letters for each in typed.lower())

    found = best_matches(typed, names)
    assert sorted(found) == sorted(filter(has_them, names))
    assert typed not in names or found[0] == typed


def test_the_closest_match_comes_first():
    names = ["app.py", "src/app.py", "src/my_app.py", "src/apps/x.py", "a/p/p.py"]
    assert best_matches("app", reversed(names)) == names


async def test_paths_are_those_that_git_would_keep(project):
    names = ["src/a b.py", "top.py", "build/out", "bad\x1b[2J"]
    write(project, {".gitignore": "build/\n", **dict.fromkeys(names, "")})
    listed = await list_paths(load_setup({}))
    assert sorted(listed) == [".gitignore", "app.py", "src/", "src/a b.py", "top.py"]
    assert {"a b.py", "../top.py"} <= set(await list_paths(load_setup({"cwd": project / "src"})))


async def test_paths_outside_git(tmp_path):
    assert await list_paths(load_setup({"cwd": tmp_path})) == []
    write(tmp_path, {"notes/one.txt": ""})
    assert sorted(await list_paths(load_setup({"cwd": tmp_path}))) == ["notes/", "notes/one.txt"]


def test_only_agents_are_written_as_mentions(project):
    found = references_for("@agent-", ["agent-notes.md"], setup := load_setup({}))
    assert {name for each in found for name in mentions(each.label)} == {
        each.name for each in setup.roster.active
    }
    assert found[-1].label == "@./agent-notes.md"
    assert references_for("@agent-", [], None) == []


def test_skills_that_users_cannot_start_are_left_out(project):
    skill = "---\ndescription: Ships it\nuser-invocable: {}\n---\nGo."
    write(
        project / ".claude/skills",
        {"ship/SKILL.md": skill.format("true"), "shy/SKILL.md": skill.format("false")},
    )
    found = commands_for("/sh", {"show": "Shows it", "help": "Helps"}, load_setup({}))
    assert [(each.label, each.about) for each in found] == [("/ship", "Ships it"), ("/show", "Shows it")]
