"""Making cases of past runs."""

import os
import shutil

import pytest

import depute
from depute.evals import recovering
from depute.evals.appending import append_case
from depute.evals.cases import load_suite
from depute.evals.homes import Home
from depute.testing import ScriptedModel, call
from tests.support.agents import run_script, write, write_agent
from tests.support.servers import Call

slow = pytest.mark.slow
NEW = {"name": "new", "task": "Two\n  lines: # here\n", "expect": {"unchanged": True}}
OLD = "# Mine.\nagent: tester  # too\ncases:\n# first\n{0}- name: old\n{0}  request: Hi é.\n# The end."


def later(path, text):
    os.utime(write(path, text), (4e9, 4e9))


def only_case(project):
    (case,) = load_suite(project / ".claude/evals/tester.yaml").cases
    return case


@pytest.mark.parametrize(
    ("margin", "encoding", "newline"),
    [("", "utf-8", "\n"), ("    ", "utf-8-sig", "\r\n"), ("  ", "utf-16", "\r\n")],
)
def test_appending_keeps_every_byte(tmp_path, margin, encoding, newline):
    before = OLD.format(margin).replace("\n", newline).encode(encoding)
    path = write(tmp_path / "a.yaml", before)
    assert append_case(NEW, ["A\nremark"], "tester", path, Home(tmp_path, "user")) == path
    assert path.read_bytes().startswith(before)
    assert [each.task for each in load_suite(path).cases] == ["Hi é.", NEW["task"]]


@pytest.mark.parametrize(
    "text",
    [
        "cases:\n- {name: old, request: Hi}\nagent: tester\n",
        "{agent: tester, cases: [{name: old, request: Hi}]}",
    ],
)
def test_a_file_that_cannot_be_added_to_gets_a_neighbour(tmp_path, text):
    path = write(tmp_path / "a.yaml", text)
    made = append_case(NEW, [], "tester", path, Home(tmp_path, "user"))
    assert (made.name, path.read_text(), load_suite(made).cases[0].name) == ("a-2.yaml", text, "new")


@slow
def test_a_writers_run_becomes_a_case_that_the_same_work_passes(project, serve, evaluate):
    write_agent(project, "tester")
    write(project / "app.py", "LIMIT = 43\n")
    write(project / "new folder/notes.txt", "Untracked.\n")
    write(project / "logo.bin", b"\xff\x00")
    write(project / "draft.txt", "Soon changed.\n")
    edit = {"file_path": "app.py", "old_string": "43", "new_string": "44"}
    script = [
        call("Read", file_path="app.py"),
        call("Edit", **edit),
        call("Write", file_path="[id].py", content="x"),
        "See app.py:1.",
    ]
    report, _ = run_script(script, "tester", f"Raise the limit in {project}/app.py")
    later(project / "draft.txt", "Changed.\n")

    made = evaluate("--from-run", report.id).json
    case = only_case(project)
    assert (case.name, case.task) == (made["case"], "Raise the limit in app.py")
    assert case.start.changes == {"app.py": "LIMIT = 43\n", "new folder/notes.txt": "Untracked.\n"}
    assert sorted(os.listdir(case.start.folder)) == ["app.py", "logo.bin"]
    assert (case.start.folder / "app.py").read_text().startswith("LIMIT = 42")
    assert [name for name in ("draft.txt", "logo.bin") if name in " ".join(made["not_recovered"])] == [
        "draft.txt",
        "logo.bin",
    ]

    serve([*(Call(each.name, each.arguments) for each in script[:-1]), script[-1], "Nothing to do."])
    assert evaluate().status == 0
    assert set(evaluate().faults) == {"cites app.py:1", "changed /app.py", "changed /\\[id].py"}
    assert evaluate("--from-run", report.id).json["case"] == f"{case.name}-2"
    assert "already" in evaluate("--from-run", report.id, "--case", case.name).err


@slow
def test_of_a_large_project_only_what_was_read_is_taken_and_never_what_is_denied(
    project, evaluate, monkeypatch
):
    monkeypatch.setattr(recovering, "WHOLE_FILES", 1)
    write_agent(project, "tester", "tools: Read")
    write(project / ".git/info/exclude", "other.log")
    write(project / "run.log", "An error.\n")
    write(project / "other.log", "Unread.\n")
    write(project / ".env", "hush")
    report, _ = run_script([call("Read", file_path="run.log"), "Fine."], "tester")
    made = evaluate("--from-run", report.id, "--disallowedTools", "Read(.env)").json
    case = only_case(project)
    assert (case.start.folder, case.start.changes, case.expect.unchanged) == (
        None,
        {"run.log": "An error.\n"},
        ("**",),
    )
    assert "large" in " ".join(made["not_recovered"])


@slow
def test_a_folder_without_git_and_a_run_that_failed(project, evaluate):
    shutil.rmtree(project / ".git")
    write_agent(project, "tester", "tools: Read")
    report, _ = run_script([], "tester")
    assert "did not complete" in evaluate("--from-run", report.id, text=True).out
    assert list(only_case(project).start.changes) == ["app.py"]


@slow
async def test_a_main_agents_run_becomes_a_request_and_its_childs_a_task(project, evaluate):
    write_agent(project, "tester", "tools: Read")
    model = ScriptedModel([call("Agent", subagent_type="tester", prompt="Look."), "Looked.", "Done."])
    async with depute.Runtime(model=model) as runtime:
        await runtime.prompt("Is it fine?")
    evaluate("--from-run", runtime.id)
    evaluate("--from-run", runtime.reports[1].id)
    request, task = load_suite(project / ".claude/evals/tester.yaml").cases
    assert (request.is_request, request.task, request.expect.delegates_to) == (
        True,
        "Is it fine?",
        ("tester",),
    )
    assert (task.is_request, task.task) == (False, "Look.")


@slow
def test_an_ignored_file_that_the_run_read_stays_out_of_the_case(project, evaluate):
    write_agent(project, "tester")
    write(project / ".gitignore", "/keys.txt\n")
    write(project / "keys.txt", "hunter2-hunter2\n")
    report, _ = run_script([call("Read", file_path="keys.txt"), "Seen."], "tester", "Look around")

    made = evaluate("--from-run", report.id).json

    assert "git ignores these, so they are left out: keys.txt." in made["not_recovered"]
    written = [each for each in (project / ".claude/evals").rglob("*") if each.is_file()]
    assert not [each for each in written if b"hunter2" in each.read_bytes()]


def test_appending_keeps_the_files_mode(tmp_path):
    (path := write(tmp_path / "a.yaml", OLD.format(""))).chmod(0o666)
    assert append_case(NEW, [], "tester", path, Home(tmp_path, "user")) == path
    assert path.stat().st_mode & 0o777 == 0o666
