"""The time to write a run's page, its size, and the time that headless Chromium takes to open it."""

import os
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import depute
from benchmarks.measuring import COMMAND, measure_each, median_seconds, process
from depute.core import events
from depute.testing import ScriptedModel, call
from tests.support.agents import write_agent
from tests.support.trees import hand, run_tree
from tests.views.pages import chromium, rewrite

FINDING = "- `app.py:{}` sets a **value** that nothing reads, so it can go with the *next* change.\n"
REPORT = "## Findings\n\n" + "".join(map(FINDING.format, range(1, 13)))
PAINTED = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def measure(label: str, run_id: str, act: str) -> str:
    """`act` is a script for what a reader does next."""
    target = Path("run.html").resolve()
    writing = median_seconds(lambda: process(*COMMAND, "tasks", "show", run_id, "--html", str(target)), 3)
    opening, acting = [], []
    with chromium() as browser:
        for _ in range(3):
            page = browser.new_page()
            began = time.perf_counter()
            page.goto(target.as_uri())
            page.wait_for_selector("#detail .step")
            page.evaluate(PAINTED)
            opening.append((opened := time.perf_counter()) - began)
            page.evaluate(act)
            page.evaluate(PAINTED)
            acting.append(time.perf_counter() - opened)
            page.close()
    return (
        f"{label}: written in {writing:.1f} s, {target.stat().st_size / 1e6:.1f} MB, "
        f"opens in {statistics.median(opening):.2f} s, answers in {statistics.median(acting) * 1000:.0f} ms"
    )


def many_agents() -> Iterator[str]:
    """Each child reads a file of 200 lines, greps, globs and reports 1 KB. The reader then filters."""
    Path("app.py").write_text("".join(f"value_{number} = {number}\n" for number in range(200)))
    write_agent(Path(), "worker", "tools: Read, Grep, Glob\ncolor: blue")
    looks = [call("Read", file_path="app.py"), call("Grep", pattern="value_7"), call("Glob", pattern="*.py")]
    parts = {"main": [[hand(f"sub {n}", "worker") for n in range(1000)], "Done."], "sub": [*looks, REPORT]}
    (_, *children), _ = run_tree(parts, session_id="many")
    assert [(each.status, each.tool_calls) for each in children] == [("completed", 3)] * 1000
    act = "search.value = 'sub 77'; search.dispatchEvent(new Event('input'))"
    yield measure("1,000 agents", "many", act)
    for child in children:
        journal = Path(child.journal)
        for copy in (f"{child.id}{number}" for number in range(9)):
            journal.with_stem(copy).write_text(journal.read_text().replace(child.id, copy))
    yield measure("10,000 agents", "many", act)


def huge_results() -> Iterator[str]:
    """The runtime stores far less of a result, so these are put in afterwards. The reader unfolds one."""
    Path("app.py").write_text("a line\n" * 20)
    model = ScriptedModel([*(call("Read", file_path="app.py", offset=n) for n in range(1, 21)), "Done."])
    report = depute.run(depute.Agent(name="reader", tools=["Read"]), "Go.", model=model)

    def grown(history: list[events.StoredEvent]) -> Iterator[events.StoredEvent]:
        for event in history:
            if isinstance(event, events.ToolFinished):
                event.result = type(event.result)(
                    event.result.call_id, "a line of ordinary length\n" * 200_000
                )
            yield event

    rewrite(report.journal, grown)
    label = f"20 results of 5 MB, in a journal of {os.path.getsize(report.journal) / 1e6:.0f} MB"
    yield measure(label, report.id, "document.querySelector('.step.call').open = true")


if __name__ == "__main__":
    measures = [many_agents, huge_results]
    measure_each([each for each in measures if each.__name__ in sys.argv[1:]] or measures)
