"""Running the real command, in a process of its own."""

import json
import os
import pty
import subprocess
import sys
import threading
import time
from contextlib import suppress

COMMAND = [sys.executable, "-m", "depute"]


def depute(*arguments, environ=None, stdin=b"", **more):
    done = subprocess.run(
        [*COMMAND, *arguments],
        env=os.environ | (environ or {}),
        input=stdin,
        capture_output=True,
        timeout=100,
        **more,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    return done


def on_a_terminal(arguments, environ, answers, status=0):
    """Types each answer when its cue has appeared. Returns what the terminal showed."""
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [*COMMAND, *arguments],
        env=os.environ | environ,
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        start_new_session=True,
    )
    os.close(theirs)
    watchdog = threading.Timer(60, process.kill)
    watchdog.start()
    shown, start = b"", 0
    with open(ours, "r+b", buffering=0) as terminal, suppress(OSError):
        while chunk := terminal.read(4096):
            shown += chunk
            if answers and answers[0][0].encode() in shown[start:]:
                start = len(shown)
                terminal.write(f"{answers.pop(0)[1]}\n".encode())
    watchdog.cancel()
    assert (process.wait(), answers) == (status, []), shown
    return shown.decode()


def lines(count):
    """Items for `--each-line -`."""
    return "".join(f"{number}\n" for number in range(count)).encode()


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


def is_running(command):
    listing = subprocess.run(["ps", "-Ao", "args"], capture_output=True, text=True, check=True).stdout
    return command in listing.splitlines()
