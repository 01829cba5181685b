"""`review`, `explore` and `build`."""

import json
from pathlib import Path

from benchmarks.commands.inputs import write_project
from benchmarks.commands.model import LAVISH, REPORT, serving, source_in
from benchmarks.commands.scaling import Figures, Size, depute
from tests.support import builds, reviews
from tests.support.servers import Call, Received

_FAULT = "limit = limit - 1"


def review(size: Size) -> Figures:
    """In each changed file, a line is added at the top and every tenth is removed."""
    changed = write_project(size.of(500))[::25]
    for path in changed:
        kept = [line for number, line in enumerate(path.read_text().splitlines(True)) if number % 10]
        path.write_text("".join([f"{_FAULT}\n", *kept]))

    def script(request: Received) -> str:
        if reviews.role_in(request.system) == "challenger":
            return reviews.ruling()
        return reviews.claims(reviews.claim(path=source_in(request.prompts[0]), line=1, code=_FAULT))

    with serving(script):
        yield "review, 20 changed files of 500", depute("review", *LAVISH, says="skips the first price")


def explore(size: Size) -> Figures:
    write_project(size.of(500))

    def script(request: Received) -> Call | str:
        path = source_in(request.prompts[0])
        if "Read" in request.tools and not request.results:
            return Call("Read", {"file_path": path})
        part = {"name": path, "role": "It is a module.", "where": f"{path}:1"}
        return json.dumps({"parts": [part], "links": [], "summary": REPORT})

    with serving(script):
        yield "explore, 500 files", depute("explore", says="no fault")


def build(size: Size) -> Figures:
    write_project(size.of(200))
    with serving(builds.team_on_wire(plan=[builds.DIAMOND])):
        yield (
            "build, 4 streams in 200 files",
            depute("build", "Write four files.", "--until", "true", "--apply"),
        )
    assert "left.txt" in Path("top.txt").read_text()


SCENARIOS = [review, explore, build]
