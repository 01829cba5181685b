"""One run of the fan-out, against a scripted server that checks that the work was done."""

import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from benchmarks.fan_out.contenders import CHILD_TASK, MAIN_TASK, Contender
from benchmarks.measuring import clean_place, run_measured
from tests.support.agents import write_agent
from tests.support.servers import ModelServer, Received, Say

REPORT, ANSWER = "word " * 200, "The survey is done."


@dataclass(frozen=True)
class Load:
    children: int
    search_alike: bool = True
    """Otherwise each child has patterns of its own, so that no search can serve two."""
    reply_seconds: float = 0.2


@dataclass(frozen=True)
class Figures:
    start: float
    wall: float
    cpu: float
    megabytes: float
    main_kilobytes: float
    child_kilobytes: float
    in_flight: float


class Script:
    """The main agent starts the children. Each reads, greps, globs and reports 1 KB."""

    def __init__(self, contender: Contender, load: Load) -> None:
        self._contender, self._children, self._delay = contender, load.children, load.reply_seconds
        self._search_alike, self._asked_at = load.search_alike, Counter[int]()
        self.began = 0.0
        self.main_bytes = self.child_bytes = self.reports = 0

    def __call__(self, request: Received) -> Say:
        self.began = self.began or time.monotonic()
        return self._child(request) if CHILD_TASK in request.prompts[0] else self._main(request)

    def _main(self, request: Received) -> Say:
        self.main_bytes = self.main_bytes or request.size
        if not request.results:
            return Say(calls=[self._contender.hand_over] * self._children, delay=self._delay)
        assert self.reports == len(request.results) == self._children, request.results[0]
        # Past a batch's budget, depute gives the path of each report.
        assert all(REPORT[:20] in each or ": completed. Read " in each for each in request.results)
        return Say(ANSWER, delay=self._delay)

    def _child(self, request: Received) -> Say:
        self.child_bytes = self.child_bytes or request.size
        self._asked_at[step := len(request.results)] += 1
        lot = 0 if self._search_alike else self._asked_at[step]
        if calls := self._contender.looks(*_patterns(lot))[step:][:1]:
            return Say(calls=calls, delay=self._delay)
        read, *found = request.results
        assert "value_199" in read, read
        assert all("app.py" in each for each in found), found
        self.reports += 1
        return Say(REPORT, delay=self._delay)


def _patterns(lot: int) -> tuple[str, str]:
    """For Grep and for Glob. All find app.py, and 1,000 differ. One peer's Grep takes only plain text."""
    return f"value_{lot % 200}"[lot // 200 % 5 :], f"*[p{lot}].py" if lot else "*.py"


class LenientServer(ModelServer):
    """The peers' requests are not on trial, and checking them would take from the cores that they run on."""

    def _refusal(self, request: Received) -> None:
        return None


def run_once(contender: Contender, load: Load) -> Figures:
    script = Script(contender, load)
    with clean_place(), LenientServer(script) as server:
        Path("app.py").write_text("".join(f"value_{number} = {number}\n" for number in range(200)))
        write_agent(Path(), "worker", "tools: Read, Grep, Glob")
        environ = {**server.environ("openai"), "OPENAI_BASE_URL": f"{server.url}/v1", **server.environ()}
        run = run_measured(*contender.command, MAIN_TASK, environ={**environ, **contender.environ})
    assert ANSWER in run.output, run.output
    sizes = script.main_bytes / 1000, script.child_bytes / 1000
    return Figures(script.began - run.began, run.wall, run.cpu, run.megabytes, *sizes, server.peak)
