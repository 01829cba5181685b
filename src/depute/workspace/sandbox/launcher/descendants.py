"""Finding and ending the processes that a command started."""

import _signal  # type: ignore[import-not-found]
import posix
import sys


def end_all(command: int) -> None:
    """Kills every process that is left. On Linux each orphan becomes the launcher's child."""
    _kill(command)
    _kill(-command)
    while sys.platform == "linux" and _has_children():
        launcher = posix.getpid()
        found = [pid for pid in _processes() if descends_from(pid, launcher)]
        # What sudo started cannot be killed, and must not be waited for.
        if not sum(map(_kill, found)):
            return
        _signal.sigtimedwait([_signal.SIGCHLD], 0.005)


def descends_from(pid: int, ancestor: int) -> bool:
    while pid > 1:
        pid = _parent(pid)
        if pid == ancestor:
            return True
    return False


def _has_children() -> bool:
    """Reaps those that have ended, and says whether any remain."""
    try:
        while posix.waitpid(-1, posix.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _processes() -> list[int]:
    return [int(name) for name in posix.listdir("/proc") if name.isdigit()]


def _parent(pid: int) -> int:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            # The fields follow the program's name, which may hold any character.
            return int(file.read().rpartition(b")")[2].split()[1])
    except (OSError, IndexError):
        return 0


def _kill(pid: int) -> bool:
    """False when the process is beyond the launcher's reach."""
    try:
        posix.kill(pid, _signal.SIGKILL)
    except OSError as error:
        return not isinstance(error, PermissionError)
    return True
