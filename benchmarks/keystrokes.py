"""From a key to its echo in the interactive interface, through a real terminal, while agents stream."""

import multiprocessing
import os
import pty
import random
import re
import select
import statistics
import subprocess
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.queues import Queue
from multiprocessing.sharedctypes import Synchronized
from pathlib import Path

from benchmarks.measuring import COMMAND, measure_each
from tests.support import streams
from tests.support.agents import write_agent
from tests.support.servers import Call, ModelServer, Raw, Received, Say
from tests.support.trees import hand_on_wire

AGENTS = 200
PIECE_SECONDS = 0.05
"""Between pieces of 24 characters: about 120 tokens a second for each agent."""
MARKDOWN = (
    "## A finding\n\nThe **limit** in `app.py` is read once, and is never checked again afterwards.\n\n"
    "- one thing\n- another\n\n```python\ndef double(number):\n    return number * 2\n```\n\n"
)
# No other text on the screen has these letters, so the first to appear is the echo.
LETTERS = [chr(code) for code in range(0x430, 0x450)]


def serve(environ: "Queue[dict[str, str]]", at_once: "Synchronized[int]") -> None:
    """In a process of its own, so that it cannot hold up the stopwatch."""

    def paced(say: Say, request: Received) -> Raw:
        frames = map(streams.frame, streams.events(say, request))
        return Raw([part for frame in frames for part in (frame, PIECE_SECONDS)])

    def script(request: Received) -> Raw | Say:
        server.requests.clear()
        at_once.value = server.peak
        if request.prompts[0] == "sub":
            return paced(
                Say(
                    MARKDOWN * 15, calls=[Call("Read", {"file_path": "app.py", "offset": len(request.items)})]
                ),
                request,
            )
        return (
            paced(Say(MARKDOWN * 200), request)
            if request.results
            else Say(calls=[hand_on_wire("sub", "worker")] * AGENTS)
        )

    with ModelServer(script) as server:
        environ.put(server.environ())
        time.sleep(3600)


class Terminal:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def send(self, keys: str) -> None:
        os.write(self._descriptor, keys.encode())

    def wait_for(self, text: str) -> None:
        seen, deadline = b"", time.monotonic() + 60
        while text.encode() not in seen:
            assert select.select([self._descriptor], [], [], max(0, deadline - time.monotonic()))[0], text
            seen = seen[-64:] + os.read(self._descriptor, 1 << 16)

    def pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            if select.select([self._descriptor], [], [], left)[0]:
                os.read(self._descriptor, 1 << 16)

    def delays(self, seconds: float) -> str:
        """Types about eight keys a second, and clears the line after each round of letters."""
        found: list[float] = []
        end, chance = time.monotonic() + seconds, random.Random(0)
        while time.monotonic() < end:
            letter = LETTERS[len(found) % len(LETTERS)]
            began = time.perf_counter()
            self.send(letter)
            self.wait_for(letter)
            found.append((time.perf_counter() - began) * 1000)
            self.send("\x15" * (letter == LETTERS[-1]))
            self.pause(chance.uniform(0.05, 0.15) + 0.3 * (letter == LETTERS[-1]))
        self.send("\x15")
        self.pause(0.3)
        figures = statistics.median(found), statistics.quantiles(found, n=20)[-1], max(found), len(found)
        return "median {:.0f} ms, 95th percentile {:.0f} ms, worst {:.0f} ms of {} keys".format(*figures)


@contextmanager
def interface(environ: dict[str, str]) -> Iterator[tuple[Terminal, int]]:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 160))
    command = [*COMMAND, "--model", "sonnet", "--concurrency", str(AGENTS), "--max-budget-usd", "9999"]
    environ = os.environ | environ | {"TERM": "xterm-256color"}
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environ) as child:
        try:
            yield Terminal(ours), child.pid
        finally:
            child.kill()
            os.close(ours)
            os.close(theirs)


def typing() -> Iterator[str]:
    Path("app.py").write_text("".join(f"value_{number} = {number}\n" for number in range(200)))
    write_agent(Path(), "worker", "tools: Read\ncolor: green")
    environ, at_once = multiprocessing.Queue(), multiprocessing.Value("i")
    multiprocessing.Process(target=serve, args=[environ, at_once], daemon=True).start()
    variables, began = environ.get(), time.perf_counter()
    with interface(variables) as (terminal, pid):
        terminal.wait_for("/help")
        yield f"from the start to the first screen: {time.perf_counter() - began:.2f} s"
        terminal.pause(1)
        yield f"no agent: {terminal.delays(5)}"
        terminal.send("main\r")
        yield f"while {AGENTS} agents start: {terminal.delays(5)}"
        yield f"while they and the main agent stream: {terminal.delays(25)}"
        assert at_once.value > AGENTS, f"Only {at_once.value} requests were in flight at once."
        peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
        yield f"peak memory: {int(peak[1]) / 1024:.0f} MB"


if __name__ == "__main__":
    measure_each([typing])
