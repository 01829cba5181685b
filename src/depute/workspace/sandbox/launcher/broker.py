"""Answers the calls that Landlock does not govern, and that a filter cannot judge by their numbers.

Refusing every chmod would break `git init` and `cp -p` in a command's own folders. So the broker opens
the file, sees where it really is, and makes the change itself: the command cannot swap the path after
the check. Where Landlock is too old to confine signals, the broker also says who may be sent one.
"""

import _socket
import errno
import posix

from depute.workspace.sandbox.launcher.descendants import descends_from
from depute.workspace.sandbox.launcher.kernel import libc, pack, unpack

_RECEIVE, _SEND, _STILL_WAITING = 0xC0502100, 0xC0182101, 0x40082102
_LET_IT_RUN = 1
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100
_PATH_MAX = 4096

# The arguments of each call that changes a file's metadata.
_SIGNATURES = {
    "chmod": ("path", "mode"),
    "fchmod": ("start", "mode"),
    "fchmodat": ("start", "path", "mode"),
    "fchmodat2": ("start", "path", "mode", "flags"),
    "chown": ("path", "user", "group"),
    "lchown": ("path", "user", "group"),
    "fchown": ("start", "user", "group"),
    "fchownat": ("start", "path", "user", "group", "flags"),
    "utimensat": ("start", "path", "times", "flags"),
}


class Broker:
    """Made before the launcher forks. The command's side calls `offer`, and the launcher's `accept`."""

    def __init__(self, calls: dict[int, str], writable: list[bytes]) -> None:
        self._calls = calls
        self._writable = tuple(path.rstrip(b"/") + b"/" for path in writable)
        self._ours, self._theirs = _socket.socketpair()

    def offer(self, listener: int) -> None:
        self._theirs.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, pack((4, listener)))])

    def accept(self) -> int | None:
        """The descriptor that the questions arrive on, unless the command's side failed."""
        self._theirs.close()
        passed = self._ours.recvmsg(1, _socket.CMSG_SPACE(4))[1]
        return unpack(passed[0][2], 0, 4) if passed else None

    def answer(self, listener: int) -> None:
        question = bytearray(80)
        try:
            libc("ioctl", listener, _RECEIVE, question)
            error, flags = self._decide(listener, question)
            libc("ioctl", listener, _SEND, question[:8] + pack((8, 0), (4, -error), (4, flags)))
        except OSError:
            pass  # The caller was interrupted or killed while it waited.

    def _decide(self, listener: int, question: bytearray) -> tuple[int, int]:
        caller, name = unpack(question, 8, 4), self._calls[unpack(question, 16, 4)]
        if name not in _SIGNATURES:
            return (0, _LET_IT_RUN) if _may_signal(unpack(question, 32, 4)) else (errno.EPERM, 0)
        arguments = {
            each: unpack(question, 32 + 8 * position, 8 if each in ("path", "times") else 4)
            for position, each in enumerate(_SIGNATURES[name])
        }
        try:
            target = _open(caller, arguments, follow=name != "lchown")
            try:
                libc("ioctl", listener, _STILL_WAITING, question[:8])  # Else the pid may be another's by now.
                self._change(b"/proc/self/fd/%d" % target, caller, arguments)
            finally:
                posix.close(target)
        except OSError as error:
            return error.errno or errno.EPERM, 0
        return 0, 0

    def _change(self, handle: bytes, caller: int, arguments: dict[str, int]) -> None:
        if not (posix.readlink(handle) + b"/").startswith(self._writable):
            raise OSError(errno.EACCES, "outside the writable folders")
        if "mode" in arguments:
            posix.chmod(handle, arguments["mode"] & 0o7777)
        elif "user" in arguments:
            libc("chown", bytearray(handle + b"\0"), arguments["user"], arguments["group"])
        else:
            times = (
                bytearray(_memory(caller, arguments["times"], 32).ljust(32)) if arguments["times"] else None
            )
            libc("utimensat", _AT_FDCWD, bytearray(handle + b"\0"), times, 0)


def _may_signal(target: int) -> bool:
    """Zero is the caller's own group, and another group goes by its leader."""
    return target == 0 or descends_from(abs(target), posix.getpid())


def _open(caller: int, arguments: dict[str, int], *, follow: bool) -> int:
    """The file that the caller means, as a descriptor that grants nothing."""
    own = b"/proc/%d/" % caller
    start = arguments.get("start", _AT_FDCWD)
    origin = own + (b"cwd" if start == _AT_FDCWD else b"fd/%d" % start)
    path = _memory(caller, arguments["path"], _PATH_MAX).partition(b"\0")[0] if arguments.get("path") else b""
    if not path:
        return posix.open(origin, posix.O_PATH)
    if path.startswith(b"/proc/self/"):
        path = own + path.removeprefix(b"/proc/self/")
    follow = follow and not arguments.get("flags", 0) & _AT_SYMLINK_NOFOLLOW
    whole = path if path.startswith(b"/") else origin + b"/" + path
    return posix.open(whole, posix.O_PATH | (0 if follow else posix.O_NOFOLLOW))


def _memory(caller: int, address: int, size: int) -> bytes:
    memory = posix.open(b"/proc/%d/mem" % caller, posix.O_RDONLY)
    try:
        return posix.pread(memory, size, address)
    finally:
        posix.close(memory)
