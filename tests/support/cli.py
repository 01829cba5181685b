"""Running the real command, in a process of its own."""

import os
import subprocess
import sys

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
