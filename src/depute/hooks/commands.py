"""Running command hooks. They are the user's own programs, so no sandbox confines them."""

import asyncio
import marshal
import os
import signal
import socket
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, suppress
from pathlib import Path
from typing import IO

from depute.core.interpreter import base_interpreter
from depute.hooks.answers import Outcome

MAX_OUTPUT_BYTES = 16 * 1024 * 1024

_WATCH_SECONDS = 0.25
# Each line lists the process groups at work. The input ends when depute does, however that comes about.
_WARDEN = 'while read -r line; do groups=$line; done; [ -z "$groups" ] || kill -s KILL -- $groups'
_DISCARDER = "exec 3<&0; cat <&3 &"
# Becomes the hook once that is sent, and exits if depute dies first. A shell would alter the environment.
_GATE = """\
import _signal, marshal, os, sys
channel = open(int(sys.argv[1]), "rb")
os.set_inheritable(channel.fileno(), False)
words, environ = marshal.load(channel)
for ignored_by_python in (_signal.SIGPIPE, _signal.SIGXFSZ):
    _signal.signal(ignored_by_python, _signal.SIG_DFL)
try:
    os.execvpe(words[0], words, environ)
except (OSError, ValueError) as error:
    error.filename = os.fsdecode(words[0])
    os.write(channel.fileno(), str(error).encode())
"""


class _Sink:
    """A pipe whose end is not waited for, since a hook may leave `notify &` holding it."""

    def __init__(self) -> None:
        self.data = bytearray()
        self._outlet, self.inlet = os.pipe()
        os.set_blocking(self._outlet, False)
        asyncio.get_running_loop().add_reader(self._outlet, self.drain)

    @property
    def is_full(self) -> bool:
        return len(self.data) > MAX_OUTPUT_BYTES

    def drain(self) -> bool:
        """Returns whether some process could still write to it."""
        try:
            while not self.is_full and (chunk := os.read(self._outlet, 1024 * 1024)):
                self.data += chunk
        except BlockingIOError:
            return True
        asyncio.get_running_loop().remove_reader(self._outlet)
        return False

    async def aclose(self) -> None:
        os.close(self.inlet)
        try:
            is_held = self.drain()
            asyncio.get_running_loop().remove_reader(self._outlet)
            if is_held:  # With no reader, what the hook left running would die as soon as it printed.
                os.set_blocking(self._outlet, True)
                await (await _start_shell(_DISCARDER, self._outlet)).wait()
        finally:
            os.close(self._outlet)


class Commands:
    def __init__(self) -> None:
        self._groups: set[int] = set()
        self._warden: asyncio.subprocess.Process | None = None
        self._starting = asyncio.Lock()

    async def run(self, words: Sequence[str], given: bytes, cwd: Path, environ: Mapping[str, str]) -> Outcome:
        """Raises `OSError`. Cancelled, it ends the command's whole process group."""
        await self._start_warden()
        async with AsyncExitStack() as stack:
            # A file, since a hook need not read its input.
            source = stack.enter_context(await asyncio.to_thread(_file_of, given))
            sinks = [await stack.enter_async_context(aclosing(_Sink())) for _ in range(2)]
            channel, far_end = map(stack.enter_context, socket.socketpair())
            process = await asyncio.create_subprocess_exec(
                *(base_interpreter(), "-I", "-S", "-c", _GATE, str(far_end.fileno())),
                cwd=cwd,
                stdin=source,
                stdout=sinks[0].inlet,
                stderr=sinks[1].inlet,
                pass_fds=[far_end.fileno()],
                start_new_session=True,
            )
            far_end.close()
            # The warden knows of the group from before the hook begins until after it has ended.
            self._tell_warden(self._groups | {process.pid})
            try:
                await self._flush_to_warden()
                await _open_gate(channel, words, environ)
                status = await _wait_for(process, sinks)
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(process.pid, signal.SIGKILL)
                self._tell_warden(self._groups - {process.pid})
                await process.wait()
            return Outcome(status, *(sink.data.decode(errors="replace") for sink in sinks))

    async def aclose(self) -> None:
        if self._warden:
            await self._warden.communicate(b"\n")

    async def _start_warden(self) -> None:
        async with self._starting:
            self._warden = self._warden or await _start_shell(_WARDEN, asyncio.subprocess.PIPE)

    def _tell_warden(self, groups: set[int]) -> None:
        assert self._warden
        assert self._warden.stdin
        self._groups = groups
        self._warden.stdin.write(" ".join(f"-{each}" for each in groups).encode() + b"\n")

    async def _flush_to_warden(self) -> None:
        """What waits in this process for room in the pipe would be lost with it."""
        assert self._warden
        assert self._warden.stdin
        self._warden.stdin.transport.set_write_buffer_limits(0)
        with suppress(ConnectionError):  # Hooks still run if someone has ended the warden.
            await self._warden.stdin.drain()


async def _start_shell(script: str, stdin: int) -> asyncio.subprocess.Process:
    quiet = asyncio.subprocess.DEVNULL
    return await asyncio.create_subprocess_exec(
        "/bin/sh",
        "-c",
        script,
        cwd="/",
        env={},
        stdin=stdin,
        stdout=quiet,
        stderr=quiet,
        start_new_session=True,
    )


async def _open_gate(channel: socket.socket, words: Sequence[str], environ: Mapping[str, str]) -> None:
    """The channel closes as the hook begins. What comes back instead is why it could not."""
    variables = {os.fsencode(name): os.fsencode(value) for name, value in environ.items()}
    loop = asyncio.get_running_loop()
    channel.setblocking(False)
    await loop.sock_sendall(channel, marshal.dumps(([*map(os.fsencode, words)], variables)))
    if reason := await loop.sock_recv(channel, 4096):
        raise OSError(reason.decode(errors="replace"))


async def _wait_for(process: asyncio.subprocess.Process, sinks: list[_Sink]) -> int:
    while True:
        with suppress(TimeoutError):
            async with asyncio.timeout(_WATCH_SECONDS):
                await process.wait()
        for sink in sinks:
            sink.drain()
        if any(sink.is_full for sink in sinks):
            raise OSError("it printed more than 16 MB")
        if process.returncode is not None:
            return process.returncode


def _file_of(data: bytes) -> IO[bytes]:
    file = tempfile.TemporaryFile()  # noqa: SIM115
    file.write(data)
    file.seek(0)
    return file
