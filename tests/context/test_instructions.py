"""Rules, and the instructions that arrive once a file is touched."""

import pytest

import depute
from depute import UsageError
from depute.testing import ScriptedModel, call
from tests.support.agents import agent, notices_of, run_script, write
from tests.support.trees import heard

pytestmark = pytest.mark.usefixtures("project")


def after_reading(*paths, who=None, **options):
    """The system prompt, and what follows each call."""
    _, model = run_script([*(call("Read", file_path=each) for each in paths), "Done."], who, **options)
    return model.requests[0].system, [heard(each) for each in model.requests[1:]]


def test_rules_without_paths_are_there_from_the_start(project, home):
    write(home / ".claude/rules/mine.md", "First.")
    write(project / ".claude/rules/team/style.md", "---\ndescription: Hidden.\n---\nSecond.")
    write(project / ".claude/rules/z.md", "# Third.\n\n---\n\nFourth.")
    system, _ = after_reading()
    assert all(word in system for word in ("First.", "Second.", "Third.", "Fourth."))
    assert "Hidden." not in system


def test_paths_that_yaml_takes_for_a_mapping_are_refused(project):
    write(project / ".claude/rules/python.md", "---\npaths: {src,lib}\n---\nUse tabs.")
    with pytest.raises(UsageError, match=r"python\.md: `paths` must be a list of patterns"):
        after_reading()


@pytest.mark.parametrize(
    "paths",
    [
        '\n  - "src/**/*.py"',
        "\n  - **/*.py\n  - docs/*",
        " docs/*, src/**/*.{py,pyi}",
        ' ["./src/**"]',
        " [**/*.py, docs/*]",
        " *.py",
        " src/*.p[xy]",
    ],
)
def test_a_rule_with_paths_arrives_once_when_such_a_file_is_touched(project, paths):
    write(project / ".claude/rules/python.md", f"---\npaths:{paths}\n---\nUse tabs.")
    write(project / "src/a.py", "")
    write(project / "notes.txt", "")
    system, said = after_reading("notes.txt", "src/missing.py", "src/a.py", "src/a.py", who="Explore")
    assert ["Use tabs." in each for each in (system, *said)] == [False, False, False, True, False]


@pytest.mark.parametrize("name", ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", "AGENTS.md"])
def test_a_subfolders_instructions_arrive_with_its_files(project, name):
    write(project / "src" / name, "Use tabs.")
    write(project / "src/deep/a.py", "")
    system, said = after_reading("app.py", "src/deep/a.py")
    assert ["Use tabs." in each for each in (system, *said)] == [False, False, True]
    assert "Use tabs." not in after_reading("src/deep/a.py", bare=True)[1][0]


def test_calls_of_one_reply_bring_a_file_once(project):
    write(project / "src/CLAUDE.md", "Use tabs.")
    calls = [call("Read", file_path=str(write(project / f"src/{name}", ""))) for name in "abc"]
    _, model = run_script([calls, "Done."])
    assert heard(model.requests[1]).count("Use tabs.") == 1


def test_links_and_imports_lead_outside_only_in_a_trusted_project(project, home):
    secret = write(home / "notes/secret.md", "MARKER")
    write(project / "src/CLAUDE.md", "@~/notes/secret.md")
    write(project / "src/a.py", "")
    (project / ".claude/rules").mkdir(parents=True)
    (project / ".claude/rules/file.md").symlink_to(secret)
    (project / ".claude/rules/folder").symlink_to(secret.parent)
    assert "MARKER" not in repr(after_reading("src/a.py"))
    assert notices_of(agent()).count("not in the prompt") == 2
    assert "MARKER" in after_reading(trust=True)[0]


def test_settings_can_exclude_a_file(project):
    write(project / "CLAUDE.md", "Use tabs.")
    assert "Use tabs." not in after_reading(settings={"claudeMdExcludes": ["**/project/CLAUDE.md"]})[0]


def test_a_loop_of_links_leads_nowhere(project, home):
    write(home / "secret.md", "MARKER")
    (project / ".claude/commands").mkdir(parents=True)
    (project / ".claude/rules").mkdir()
    (project / "loop").symlink_to("loop")
    (project / "out").symlink_to(home / "secret.md")
    for name in ("CLAUDE.md", ".claude/commands/x.md", ".claude/rules/x.md"):
        (project / name).symlink_to(project / "loop/../out")
    write(project / "CLAUDE.local.md", "@loop/../out")
    assert "MARKER" not in repr(after_reading("CLAUDE.md", "loop/../out"))


def test_a_comment_that_is_never_closed_hides_nothing(project):
    write(project / "CLAUDE.md", "<!-- To do\nUse tabs.")
    assert "Use tabs." in after_reading()[0]


async def test_a_conversation_that_goes_on_hears_once_of_what_has_changed(project):
    model = ScriptedModel(lambda _: "Done.")
    async with depute.Runtime(model=model) as runtime:
        for text in ("Use tabs.", "Use spaces.", "Use spaces."):
            write(project / "CLAUDE.md", text)
            await runtime.prompt("Go.")
    assert ["Use spaces." in heard(each) for each in model.requests] == [False, True, False]
