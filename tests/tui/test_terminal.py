"""The real command on a real terminal, seen as the bytes that it writes."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
import termios
import time
from contextlib import contextmanager

import pytest

from depute.journal.runs import Run
from tests.support.cli import COMMAND, depute, is_running
from tests.support.servers import KEY, Call, ModelServer
from tests.support.trees import forever, hand_on_wire, on_wire

pytestmark = pytest.mark.slow

ESCAPE = re.compile(rb"\x1b\[[0-?]*[ -/]*[@-~]")
# As a shell does, so that closing the terminal hangs up on the process.
IN_THE_FOREGROUND = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
MARK = "424242"


class Terminal:
    def __init__(self, arguments, environ, size):
        self.fd, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, size)
        self.modes, self.raw = termios.tcgetattr(self.fd), b""
        self.process = subprocess.Popen(
            [sys.executable, "-c", IN_THE_FOREGROUND, *arguments],
            env=os.environ | {"TERM": "xterm-256color"} | environ,
            stdin=theirs,
        )
        os.close(theirs)

    @property
    def text(self):
        return ESCAPE.sub(b"", self.raw).decode(errors="replace")

    def _read(self):
        try:
            if select.select([self.fd], [], [], 0.02)[0]:
                self.raw += (chunk := os.read(self.fd, 1 << 16))
                return bool(chunk)
        except OSError:
            time.sleep(0.02)
        return False

    def until(self, is_so):
        deadline = time.monotonic() + 30
        while not is_so():
            assert time.monotonic() < deadline, self.text[-3000:]
            self._read()

    def sees(self, text):
        self.until(lambda: text in self.text)

    def type(self, keys):
        os.write(self.fd, keys)

    def ends(self):
        """Gives the exit status, and checks that the terminal is as it was found."""
        self.until(lambda: self.process.poll() is not None and not self._read())
        assert termios.tcgetattr(self.fd) == self.modes
        for left, entered in [(b"1049l", b"1049h"), (b"25h", b"25l"), (b"1000l", b"1000h")]:
            assert self.raw.rfind(b"\x1b[?" + left) > self.raw.rfind(b"\x1b[?" + entered)
        assert "Traceback" not in self.text
        return self.process.returncode

    def leaves(self):
        self.type(b"\x11\x11")
        assert self.ends() == 0

    def close(self):
        if self.fd is not None:
            os.close(self.fd)
        self.fd = None


@contextmanager
def opened(server, *arguments, command=COMMAND, size=(24, 80), **environ):
    flags = ["--trust", "--model", "sonnet"]
    terminal = Terminal([*command, *flags, *arguments], server.environ() | environ, size)
    try:
        yield terminal
    finally:
        terminal.process.kill()
        terminal.process.wait()
        terminal.close()


def receipts(home):
    """The cause of each stored ending."""
    (folder,) = {each.parent for each in home.rglob("run.json")}
    return {each.agent: each.receipt and each.receipt.cause for each in Run(folder).summaries()}


def test_a_prompt_is_answered_and_the_conversation_continued(project):
    with ModelServer(["Aardvark.", "Buffalo."]) as server:
        with opened(server, "Name an animal") as terminal:
            terminal.sees("Aardvark.")
            terminal.leaves()
            assert "To go on: depute --resume" in terminal.text
        with opened(server, "--continue") as terminal:
            terminal.sees("Aardvark.")
            terminal.type(b"Another\r")
            terminal.sees("Buffalo.")
            terminal.leaves()
    assert server.requests[1].prompts[0] == "Name an animal"
    assert "Another" in server.requests[1].prompts[1]


def test_no_escape_reaches_the_terminal_and_no_colour_is_respected(project):
    hostile = f"\x1b]0;{MARK}\x07 \x1b]52;c;{MARK}\x1b\\ \x1b[{MARK}m \x9b{MARK}m \x1bP{MARK} \u202e"
    (project / "notes.txt").write_text(hostile)
    parts = {
        "main": [
            hand_on_wire(f"look {hostile}", "Explore", description=hostile, run_in_background=False),
            Call("Read", {"file_path": "notes.txt"}),
            f"# {hostile}\n```python\nx = '{hostile}'\n```\n[a](http://x.example/{MARK}) Finished.",
        ],
        "look": [Call("Read", {"file_path": hostile}), hostile],
    }
    with ModelServer(on_wire(parts)) as server, opened(server, "main go", size=(50, 160), NO_COLOR="1") as it:
        it.sees("Finished.")
        it.type(b"\x0f")
        it.type(b"/cost\r")
        it.sees("udget")
        it.leaves()
    assert MARK in it.text
    without_pointer_shapes = re.sub(r"\x1b]22;\w+\x07", "", it.raw.decode())
    assert not re.search(rf"\x1b[]P]|\x1b\[{MARK}|[\x07\x9b\u202e]", without_pointer_shapes)
    styles = {int(n) for each in re.findall(rb"\x1b\[([\d;]+)m", it.raw) for n in each.split(b";")}
    assert not styles & {*range(30, 39), *range(40, 49), *range(90, 108)}


def test_a_pipe_is_refused(project):
    done = depute("Say something", stdin=b"text")
    assert (done.returncode, done.stdout) == (2, "")
    assert "add -p" in done.stderr


@pytest.mark.parametrize("way", ["terminated", "closed"])
def test_a_signal_stops_every_agent_and_the_run_can_go_on(project, home, way):
    seconds = f"900.{os.getpid()}"
    parts = {
        "main": [hand_on_wire("work"), forever],
        "work": [Call("Bash", {"command": f"sleep {seconds}"}), forever],
    }
    with ModelServer(on_wire(parts)) as server, opened(server, "--allowedTools=Bash", "main go") as terminal:
        terminal.until(lambda: is_running(f"sleep {seconds}") and len(server.requests) == 3)
        if way == "terminated":
            terminal.process.send_signal(signal.SIGCONT)  # As a hang-up does, but here without fail.
            terminal.process.terminate()
            assert terminal.ends() == 128 + signal.SIGTERM
        else:
            terminal.close()
            assert terminal.process.wait(30) == 128 + signal.SIGHUP
    assert not is_running(f"sleep {seconds}")
    assert receipts(home) == {"main": "stopped", "general-purpose": "parent_ended"}
    with ModelServer(lambda _: "Done.") as server:
        done = depute("resume", "--output-format", "json", environ=server.environ())
    assert [each["status"] for each in json.loads(done.stdout)["agents"]] == ["completed"] * 2


BROKEN = """
import os
from depute.cli import main
from depute.tui.workbench import Workbench

async def fail():
    key = os.environ["ANTHROPIC_API_KEY"]
    raise ValueError(f"no {key}")

Workbench.action_unfold = lambda self: %s
main()
"""


@pytest.mark.parametrize("place", ["fail()", "self.run_worker(fail())"], ids=["widget", "worker"])
def test_a_bug_is_one_line_without_keys_and_stops_the_agents(project, home, place):
    command = [sys.executable, "-c", BROKEN % place]
    with ModelServer(forever) as server, opened(server, "main go", command=command) as terminal:
        terminal.until(lambda: server.requests)
        terminal.type(b"\x0f")
        assert terminal.ends() == 1
    assert re.search(r"depute: ValueError: no .* --debug shows where\.\s*$", terminal.text)
    assert KEY not in terminal.text
    assert "depute --resume" in terminal.text
    assert receipts(home) == {"main": "stopped"}


def test_a_byte_that_is_no_text_and_a_tiny_window_end_nothing(project):
    with ModelServer(["Fine."]) as server, opened(server, "main go", size=(3, 10)) as terminal:
        terminal.until(lambda: server.requests)
        terminal.type(b"caf\xe9 ")
        termios.tcsetwinsize(terminal.fd, (24, 80))
        terminal.sees("/help")
        terminal.type(b"?")
        terminal.leaves()
