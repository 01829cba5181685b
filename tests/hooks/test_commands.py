"""The process of a command hook: what it is given, and that it never outlives depute."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import aclosing

import pytest

from depute.hooks.answers import Outcome
from depute.hooks.commands import Commands
from tests.mcp.support import is_alive
from tests.support.trees import until

# Every turn of its loop is slow, as on a loaded machine, so the hook acts before depute's next step.
BUSY_DEPUTE = """
import asyncio, os, sys, time
from depute.hooks.commands import Commands

def dawdle():
    time.sleep(0.03)
    asyncio.get_running_loop().call_soon(dawdle)

async def main():
    dawdle()
    await Commands().run(["/bin/sh", "-c", sys.argv[1]], b"", ".", os.environ)

asyncio.run(main())
"""


async def run(words, cwd, environ=os.environ):
    async with aclosing(Commands()) as commands:
        return await commands.run(words, b"", cwd, environ)


def test_a_hook_ends_with_a_depute_that_is_killed_as_it_starts(tmp_path):
    hook = "echo $$ > pid; kill -s KILL $PPID; exec sleep 600"
    killed = subprocess.run([sys.executable, "-c", BUSY_DEPUTE, hook], cwd=tmp_path, timeout=60, check=False)
    assert killed.returncode == -signal.SIGKILL
    pid = int((tmp_path / "pid").read_text())
    try:
        asyncio.run(until(lambda: not is_alive(pid)))
    except TimeoutError:
        os.kill(pid, signal.SIGKILL)
        raise


@pytest.mark.parametrize(
    "words",
    [
        ["env"],
        ["printf", "[%s]", "", "a b", "$HOME", "-c", "é\udcff\n"],
        ["ls", "/dev/fd"],
        ["sh", "-c", "kill -s PIPE $$"],
        ["sh", "-c", "ulimit -c 0; kill -s XFSZ $$"],
    ],
)
async def test_a_hook_gets_what_a_program_that_is_started_directly_gets(tmp_path, words):
    environ = {"PATH": os.defpath, "no.shell-name": "a\nb=\udcff", "IFS": "x"}
    environ |= {f"LARGE{number}": "x" * 100_000 for number in range(4)}
    direct = await asyncio.to_thread(subprocess.run, words, cwd=tmp_path, env=environ, capture_output=True)
    expected = Outcome(direct.returncode, direct.stdout.decode(errors="replace"), "")
    assert await run(words, tmp_path, environ) == expected


@pytest.mark.parametrize(
    ("program", "error"),
    [
        ("missing", r"\[Errno 2\] No such file or directory: 'missing'"),
        ("./plain", r"\[Errno 13\] Permission denied: './plain'"),
        ("./garbled", r"\[Errno 8\] Exec format error: './garbled'"),
        ("nul\0", "embedded null"),
    ],
)
async def test_a_program_that_cannot_be_run_is_an_error(tmp_path, program, error):
    (tmp_path / "plain").touch()
    (tmp_path / "garbled").touch(0o755)
    with pytest.raises((OSError, ValueError), match=error):
        await run([program], tmp_path, {"PATH": os.defpath})
