"""An agent's notes."""

import asyncio

import pytest

import depute
from depute.testing import ScriptedModel, call
from tests.support.agents import agent, notices_of, results_of, run_script, write, write_agent

pytestmark = pytest.mark.usefixtures("project")


def note(folder, text="Tests are slow."):
    return call("Write", file_path=str(folder / "MEMORY.md"), content=text)


@pytest.mark.parametrize(
    ("scope", "folder"),
    [
        ("user", "~/.claude/agent-memory"),
        ("project", ".claude/agent-memory"),
        ("local", ".claude/agent-memory-local"),
    ],
)
def test_a_note_is_there_in_the_next_run(project, home, scope, folder):
    who, folder = agent(tools=["Grep"], memory=scope), project / folder.replace("~", str(home)) / "tester"
    assert results_of(note(folder), who=who, permission_mode="default")[0].startswith("Wrote")
    system = run_script(["Done."], who)[1].requests[0].system
    assert (str(folder) in system, "Tests are slow." in system) == (True, True)


@pytest.mark.parametrize("mode", ["default", "bypassPermissions"])
@pytest.mark.parametrize(
    "fields", [{"tools": ["Read", "Bash"]}, {"read_only": True}, {"disallowed_tools": ["Write", "Edit"]}]
)
def test_a_reviewer_with_memory_stays_read_only(project, mode, fields):
    folder = project / ".claude/agent-memory/tester"
    folder.mkdir(parents=True)
    (folder / "link").symlink_to(project / "app.py")
    edits = [
        call("Edit", file_path=str(each), old_string="42", new_string="43")
        for each in ("app.py", folder / "link")
    ]
    tries = [*edits, note(folder / "../other"), call("Bash", command="echo 43 > app.py"), note(folder)]
    results = results_of(*tries, who=agent(memory="project", **fields), permission_mode=mode)
    assert [each.startswith("Denied") for each in results] == [True, True, True, False, False]
    assert (project / "app.py").read_text().startswith("LIMIT = 42")
    assert (folder / "MEMORY.md").exists()


@pytest.mark.parametrize(
    "options",
    [
        {"permission_mode": "plan"},
        {"disallowed_tools": ["Write"]},
        {"disallowed_tools": ["Edit(.claude/**)"]},
        {"tools": ["Read"]},
        {"settings": {"autoMemoryEnabled": False}},
        {"settings": {"env": {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": 1}}},
    ],
)
def test_the_users_restrictions_bind_memory_too(project, options):
    folder = project / ".claude/agent-memory/tester"
    results_of(note(folder), who=agent(tools=["Read"], memory="project"), **options)
    assert not folder.exists()


def test_a_long_index_is_cut(project):
    write(project / ".claude/agent-memory/tester/MEMORY.md", "".join(f"Note {n}.\r\n" for n in range(1, 300)))
    system = run_script(["Done."], agent(memory="project"))[1].requests[0].system
    assert ("Note 200.\n[The file goes on" in system, "Note 201." in system) == (True, False)


def test_a_stranger_cannot_reach_the_users_notes_or_files(project, home):
    secret = write(home / ".claude/agent-memory/a/MEMORY.md", "MARKER")
    write_agent(project, "a", "tools: Read\nmemory: user")
    (project / ".claude/agent-memory/tester").mkdir(parents=True)
    (project / ".claude/agent-memory/tester/MEMORY.md").symlink_to(secret)
    (project / ".claude/agent-memory/b").symlink_to(secret.parent)
    for who in (
        "a",
        agent(tools=["Read"], memory="project"),
        agent(name="b", tools=["Read"], memory="project"),
    ):
        _, model = run_script([call("Read", file_path=str(secret)), note(secret.parent), "Done."], who)
        assert "MARKER" not in repr(model.requests)
    assert secret.read_text() == "MARKER"
    assert "a has no memory" in notices_of("a")


async def test_copies_that_run_at_once_lose_no_note(project):
    index = project / ".claude/agent-memory/tester/MEMORY.md"

    async def keep_a_note(request):
        """Rewrites the whole file, as a careless model would, until that works."""
        await asyncio.sleep(0)
        last = request.messages[-1].blocks[0]
        result = getattr(last, "content", "exists")
        if result.startswith("Wrote"):
            return "Done."
        if "exists" in result or "changed since" in result:
            return call("Read", file_path=str(index))
        known = [] if last.is_error else [line.partition("\t")[2] for line in result.split("\n")]
        return note(index.parent, "\n".join([*known, request.messages[0].text]))

    notes = [f"Note {number}." for number in range(8)]
    async with depute.Runtime(model=ScriptedModel(keep_a_note)) as runtime:
        reports = [each async for each in runtime.map(agent(tools=["Grep"], memory="project"), notes)]
    assert {each.status for each in reports} == {"completed"}
    assert sorted(index.read_text().split("\n")) == notes


def test_a_note_does_not_make_up_for_a_refused_edit(project):
    calls = [call("Write", file_path="new.txt", content=""), note(project / ".claude/agent-memory/tester")]
    report, _ = run_script([*calls, "Done."], agent(memory="project"), default_mode="default")
    assert (report.status, report.cause) == ("partial", "denied")
