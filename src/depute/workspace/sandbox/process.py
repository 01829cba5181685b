"""Starts the launcher, hands it a command, and reads the output until every process has ended."""

import marshal
import os
import selectors
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from msgspec import Struct

from depute.core.interpreter import base_interpreter
from depute.workspace.sandbox import launcher
from depute.workspace.sandbox.launcher.supervisor import STARTED
from depute.workspace.sandbox.output import Output

POLL_SECONDS = 0.05
GRACE_SECONDS = 5
"""How long the launcher gets to end a command's processes before it is killed itself."""

# The launcher's code arrives on its standard input, so it need not be visible inside a sandbox.
_BOOTSTRAP = """\
import marshal, sys
modules, plan = marshal.loads(marshal.load(sys.stdin.buffer))
for name, code in modules:
    module = sys.modules[name] = type(sys)(name)
    exec(code, vars(module))
module.main(**plan)
"""


class LaunchError(Exception):
    """The command never began."""


class Launch(Struct, frozen=True, kw_only=True):
    """How a back end has a command run."""

    cwd: Path
    environ: Mapping[str, str]
    around_launcher: tuple[str, ...] = ()
    around_shell: tuple[str, ...] = ()
    restrictions: Mapping[str, Any] | None = None
    """The arguments of `launcher.restrict.restrict`."""
    broker: Mapping[str, Any] | None = None
    """The arguments of `launcher.broker.Broker`."""


def run_process(launch: Launch, text: str, output: Output, must_stop: Callable[[], bool]) -> None:
    """Blocks until the command is over. `output.exit_code` stays None if it had to be stopped."""
    message = _message(launch, text)
    # The launcher ends the command when this channel closes, as it does however depute dies.
    channel, far_end = socket.socketpair()
    with channel:
        with far_end:
            process = _spawn(launch, far_end)
        with process:
            try:
                with suppress(ConnectionError):
                    channel.sendall(message)
                report, stopped = _follow(process, channel, output, must_stop)
            finally:
                channel.close()
    if stopped:
        return
    if report != STARTED:
        reason = report.removeprefix(STARTED).decode(errors="replace") or output.text().strip()
        raise LaunchError(reason or f"its launcher ended with status {process.returncode}")
    output.exit_code = process.returncode if process.returncode >= 0 else 128 - process.returncode


def _spawn(launch: Launch, channel: socket.socket) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [*launch.around_launcher, base_interpreter(), "-I", "-S", "-c", _BOOTSTRAP],
        stdin=channel.fileno(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd="/",
        env={"LC_ALL": "C"} | _library_path(),
        start_new_session=True,
    )


def _follow(
    process: subprocess.Popen[bytes], channel: socket.socket, output: Output, must_stop: Callable[[], bool]
) -> tuple[bytes, bool]:
    """Returns what the launcher reported, and whether it was told to stop."""
    assert process.stdout
    pipe = process.stdout.fileno()
    os.set_blocking(pipe, False)
    report, kill_at = b"", None
    with selectors.PollSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        selector.register(channel, selectors.EVENT_READ)
        # The end of the channel counts, not that of the pipe, which a stray process may hold.
        while channel in selector.get_map():
            for key, _ in selector.select(POLL_SECONDS):
                if not (data := _read(key.fd)):
                    selector.unregister(key.fileobj)
                elif key.fd == pipe:
                    output.write(data)
                else:
                    report += data
            if kill_at is None and channel in selector.get_map() and must_stop():
                kill_at = time.monotonic() + GRACE_SECONDS
                with suppress(OSError):
                    channel.shutdown(socket.SHUT_WR)
            elif kill_at is not None and time.monotonic() > kill_at:
                process.kill()
                break
    output.write(_read(pipe))
    return report, kill_at is not None


def _read(descriptor: int) -> bytes:
    """All that a pipe can hold, in one call."""
    try:
        return os.read(descriptor, 1024 * 1024)
    except (BlockingIOError, ConnectionError):
        return b""


def _message(launch: Launch, text: str) -> bytes:
    if "\0" in text:
        raise LaunchError("it holds a NUL character, which no program's arguments can")
    environ = {"PATH": os.defpath, **launch.environ, "PWD": str(launch.cwd)}
    plan = {
        "argv": [os.fsencode(word) for word in (*launch.around_shell, *_shell(), "-c", "--", text)],
        "cwd": os.fsencode(launch.cwd),
        "environ": {os.fsencode(name): os.fsencode(value) for name, value in environ.items()},
        "restrictions": launch.restrictions,
        "broker": launch.broker,
    }
    names = ["kernel", "descendants", "restrict", *(["broker"] if launch.broker else []), "supervisor"]
    return marshal.dumps(marshal.dumps(([_compiled(name) for name in names], plan)))


@cache
def _compiled(name: str) -> tuple[str, object]:
    module: Any = import_module(f"{launcher.__name__}.{name}")
    return module.__name__, module.__loader__.get_code(module.__name__)


@cache
def _library_path() -> dict[str, str]:
    """Some installations find libpython by this variable. The user's could name a writable folder."""
    libraries = Path(sys.base_prefix, "lib")
    return {"LD_LIBRARY_PATH": str(libraries)} if any(libraries.glob("libpython*.so*")) else {}


@cache
def _shell() -> tuple[str, ...]:
    bash = shutil.which("bash", path=f"{os.defpath}:/usr/local/bin:/run/current-system/sw/bin")
    # Where bash believes that ssh started it, it would read ~/.bashrc, which may export keys.
    return (os.path.realpath(bash), "--norc") if bash else ("/bin/sh",)
