"""Starts one command, waits for it, and leaves none of its processes behind.

Standard input is a channel to depute. When it closes, the command is ended.
"""

import _signal  # type: ignore[import-not-found]
import posix
import select
import sys

from depute.workspace.sandbox.launcher.descendants import end_all
from depute.workspace.sandbox.launcher.kernel import prctl
from depute.workspace.sandbox.launcher.restrict import drop_privileges, restrict

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from depute.workspace.sandbox.launcher.broker import Broker

STARTED = b"+"
"""Sent on the channel just before the command is executed. Anything else sent there is an error."""

_CHANNEL = 0
_PR_SET_CHILD_SUBREAPER = 36
_KILLED = 128 + 9


def main(
    argv: list[bytes],
    cwd: bytes,
    environ: dict[bytes, bytes],
    restrictions: "dict[str, Any] | None",
    broker: "dict[str, Any] | None",
) -> "NoReturn":
    if sys.platform == "linux":
        prctl(_PR_SET_CHILD_SUBREAPER, 1)
    if restrictions:
        drop_privileges()
    answerer = _make_broker(broker) if broker else None
    child_ended = _notice_children()
    command = posix.fork()
    if not command:
        _become_command(argv, cwd, environ, restrictions, answerer)
    try:
        status = _wait(command, child_ended, answerer)
    finally:
        # When process 1 of a namespace exits, the kernel ends the rest.
        if posix.getpid() != 1:
            end_all(command)
    posix._exit(status)


def _make_broker(arguments: "dict[str, Any]") -> "Broker":
    from depute.workspace.sandbox.launcher.broker import Broker

    return Broker(**arguments)


def _notice_children() -> int:
    """A descriptor that is readable once a child ends. Other signals, as from `pkill python`, are blocked."""
    readable, writable = posix.pipe()
    posix.set_blocking(writable, False)
    _signal.set_wakeup_fd(writable, warn_on_full_buffer=False)
    _signal.signal(_signal.SIGCHLD, lambda *_: None)
    _signal.pthread_sigmask(_signal.SIG_SETMASK, _signal.valid_signals() - {_signal.SIGCHLD})
    return readable


def _become_command(
    argv: list[bytes],
    cwd: bytes,
    environ: dict[bytes, bytes],
    restrictions: "dict[str, Any] | None",
    broker: "Broker | None",
) -> "NoReturn":
    channel = posix.dup(_CHANNEL)
    try:
        posix.setsid()
        posix.dup2(posix.open("/dev/null", posix.O_RDONLY), 0)
        posix.chdir(cwd)
        for ignored_by_python in (_signal.SIGPIPE, _signal.SIGXFSZ):
            _signal.signal(ignored_by_python, _signal.SIG_DFL)
        _signal.pthread_sigmask(_signal.SIG_SETMASK, ())
        if restrictions:
            listener = restrict(**restrictions, listen=broker is not None)
            if broker:
                broker.offer(listener)
        posix.write(channel, STARTED)
        posix.execve(argv[0], argv, environ)
    except OSError as error:
        where = f": {error.filename.decode(errors='replace')}" if error.filename else ""
        posix.write(channel, f"{error.strerror}{where}".encode())
    finally:
        posix._exit(127)


def _wait(command: int, child_ended: int, broker: "Broker | None") -> int:
    """The command's exit status as a shell would give it, once it ends or the channel closes."""
    watched = [_CHANNEL, child_ended]
    if broker and (listener := broker.accept()):
        watched.append(listener)
    while _CHANNEL not in (ready := select.select(watched, [], [])[0]):
        if child_ended in ready:
            posix.read(child_ended, 4096)
            if (status := _reap(command)) is not None:
                return status
        elif broker:
            broker.answer(ready[0])
    return _KILLED


def _reap(command: int) -> int | None:
    while (ended := posix.waitpid(-1, posix.WNOHANG))[0]:
        if ended[0] == command:
            code = posix.waitstatus_to_exitcode(ended[1])
            return code if code >= 0 else 128 - code
    return None
