"""The commands that look through a project's past runs."""

import json
import shutil
from pathlib import Path

from benchmarks.commands.inputs import write_project
from benchmarks.commands.model import LAVISH, REPORT, Script, reader, serving
from benchmarks.commands.scaling import Figures, Size, depute
from depute.runtime.places import find_places
from tests.support.servers import Received, Say
from tests.support.trees import hand_on_wire


def _delegating(files: list[Path]) -> Script:
    def script(request: Received) -> object:
        if not request.prompts[0].startswith("Delegate"):
            return reader(request)
        return (
            REPORT
            if request.results
            else Say(calls=[hand_on_wire(f"Read {each}", "Explore") for each in files])
        )

    return script


def many_runs(size: Size) -> Figures:
    """Each has a main agent and three subagents."""
    with serving(_delegating(write_project(3))):
        run = json.loads(depute("-p", "Delegate.", "--output-format", "json").output)["session_id"]
        folder = find_places().state / "runs" / run
        for number in range(size.of(200) - 1):
            shutil.copytree(folder, folder.with_name(f"earlier-{number}"))
        yield "-p, after 200 runs", depute("-p", "Delegate.", says="no fault")
        yield "-p --continue, after 200 runs", depute("-p", "--continue", "Go on.", says="no fault")
        yield "resume, with none of 200 runs unfinished", depute("resume", exits=(2,))
    yield "tasks list, 200 runs", depute("tasks", "list", says="Explore")
    yield "tasks show, one of 200 runs", depute("tasks", "show", run[:-1], says="no fault")
    yield "agents stats, 200 runs", depute("agents", "stats", says="Explore")
    yield "tasks prune, 200 runs", depute("tasks", "prune", "--older-than", "0", says=run)


def wide_run(size: Size) -> Figures:
    files = write_project(size.of(30))
    with serving(_delegating(files)):
        run = json.loads(depute("-p", "Delegate.", "--output-format", "json", *LAVISH).output)["session_id"]
        yield (
            "-p --continue, after 30 subagents",
            depute("-p", "--continue", "Go on.", *LAVISH, says="no fault"),
        )
    yield "tasks list, 30 subagents", depute("tasks", "list", says="Explore")
    yield "tasks show, 30 subagents", depute("tasks", "show", run, says="Explore")
    yield "tasks logs, 30 subagents", depute("tasks", "logs", run, says=str(files[-1]))


SCENARIOS = [many_runs, wide_run]
