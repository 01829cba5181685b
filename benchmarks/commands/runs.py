"""`run` and `-p`."""

import json
from itertools import count
from pathlib import Path

from benchmarks.commands.inputs import source_text, write_project
from benchmarks.commands.model import LAVISH, REPORT, reader, serving
from benchmarks.commands.scaling import Figures, Size, depute
from tests.support.agents import write
from tests.support.servers import Call, Fail, Received, Say

_FINDING = {
    "type": "object",
    "properties": {"path": {"type": "string"}, "line": {"type": "integer"}, "fault": {"type": "string"}},
    "required": ["path", "line", "fault"],
}
_FINDINGS = {"type": "object", "properties": {"findings": {"type": "array", "items": _FINDING}}}


def piped_input(size: Size) -> Figures:
    text = source_text(size.of(500_000))
    with serving(lambda _: REPORT):
        yield "run, 500 KB piped in", depute("run", "Explore", "Sum this up.", piped=text, says="no fault")


def sweep(size: Size) -> Figures:
    files = write_project(size.of(50))
    with serving(reader):
        arguments = ("Explore", "Read {}", "--each", "src/**/*.py", *LAVISH)
        yield "run --each, 50 files", depute("run", *arguments, says=f"{files[-1]}:1")


def schema(size: Size) -> Figures:
    files = write_project(size.of(50))
    found = [{"path": str(path), "line": 1, "fault": f"{path}:1 has a fault."} for path in files]
    with serving(lambda _: json.dumps({"findings": found})):
        arguments = ("Explore", "Find faults.", "--json-schema", json.dumps(_FINDINGS))
        yield "run --json-schema, 50 findings", depute("run", *arguments, says=str(files[-1]))


def rounds(size: Size) -> Figures:
    write_project(size.of(500))

    def script(request: Received) -> Call | str:
        return (
            "Done." if len(request.items) % 4 == 3 else Call("Bash", {"command": "echo more >> rounds.txt"})
        )

    with serving(script):
        arguments = ("general-purpose", "Add a line.", "--until", "test $(wc -l < rounds.txt) = 3")
        yield "run --until, 3 rounds in 500 files", depute("run", *arguments, says="Done.")


def denials(size: Size) -> Figures:
    write_project(size.of(500))
    rules = ["Read(.env)", "Read(.env.*)", "Read(**/*.pem)", "Read(**/secrets/**)", "Edit(**/*.lock)"]
    write(Path(".claude/settings.json"), {"permissions": {"deny": rules}})
    write(Path(".env"), "KEY=1\n")
    with serving(
        lambda request: (
            "Done." if request.results[9:] else Call("Bash", {"command": f"seq {len(request.items)}; :"})
        )
    ):
        yield (
            "run, 10 commands under 5 deny rules in 500 files",
            depute("run", "Explore", "Go.", says="Done."),
        )


def conversation(size: Size) -> Figures:
    files, turns = write_project(size.of(50)), count()

    def script(request: Received) -> object:
        if not request.tools:  # The request is for a summary.
            return REPORT
        if (turn := next(turns)) < len(files):
            return Call("Read", {"file_path": str(files[turn]), "limit": 100})
        return Fail(400, "The model is down.") if turn == len(files) else "Done."

    with serving(script):
        yield "-p, 50 turns", depute("-p", "Read them all.", "--max-turns", "999", *LAVISH, exits=(1,))
        yield "resume, after 50 turns", depute("resume", says="Done.")
        yield "-p --continue, after 50 turns", depute("-p", "--continue", "Go on.", *LAVISH, says="Done.")
    run = json.loads(depute("tasks", "list", "--json").output)[0]["id"]
    yield "tasks show, 50 turns", depute("tasks", "show", run, says="Done.")
    yield "tasks logs, 50 turns", depute("tasks", "logs", run, says=str(files[-1]))


def changes(size: Size) -> Figures:
    edited = write_project(size.of(500))[::25]
    edits = [Call("Edit", {"file_path": str(path), **_first_line_marked(path)}) for path in edited]
    with serving(lambda request: "Done." if request.results else Say(calls=edits, piece=4096)):
        arguments = ("run", "general-purpose", "Mark them.", "--output-format", "json")
        isolated = depute(*arguments, "--isolation", "worktree", says=str(edited[-1]))
        yield "run --isolation worktree, 20 edits in 500 files", isolated
        writer = json.loads(isolated.output)["agents"][0]["id"]
        yield "tasks show --diff, 20 files", depute("tasks", "show", writer, "--diff", says="# Marked.")
        yield "tasks apply, 20 files", depute("tasks", "apply", writer)
        direct = depute(*arguments, says=str(edited[-1]))
        yield "run, 20 edits in 500 files", direct
    yield "tasks undo, 20 files", depute("tasks", "undo", json.loads(direct.output)["agents"][0]["id"])
    assert edited[-1].read_text().count("# Marked.") == 1


def _first_line_marked(path: Path) -> dict[str, str]:
    opening = path.read_text()[:400]
    return {"old_string": opening, "new_string": f"# Marked.\n{opening}"}


SCENARIOS = [piped_input, sweep, schema, rounds, denials, conversation, changes]
