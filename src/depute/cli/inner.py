"""The command line, as the interactive interface reaches it."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from depute.cli.inner_words import check_ends_unattended, with_flags, with_json_in_files
from depute.core.text import counted
from depute.runtime.options import Options
from depute.runtime.setup import Setup
from depute.tui.commands.command_line import Count, Printed, Reviewed
from depute.tui.session import Session

MOST_BYTES = 200_000
_SECONDS_TO_END = 3


class InnerCommandLine:
    """Runs this installation in a child process, so that a command prints what it prints in a shell."""

    def __init__(self, flags: Options) -> None:
        self.flags = flags

    async def run(self, words: list[str], setup: Setup, columns: int) -> Printed:
        check_ends_unattended(words)
        with _arguments(words, setup) as arguments:
            process = await asyncio.create_subprocess_exec(
                *arguments,
                cwd=setup.users.cwd,
                env=_environment() | {"COLUMNS": str(columns), "NO_COLOR": "1"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # With no terminal, it cannot ask.
            )
            assert process.stdout
            try:
                text = await _opening_of(process.stdout)
                return Printed(text, await process.wait())
            finally:
                await _end(process)

    def edit(self, path: Path, setup: Setup) -> int:
        with _arguments(["agents", "edit", str(path)], setup) as arguments:
            process = subprocess.Popen(arguments, cwd=setup.users.cwd, env=_environment())
            # Ctrl-C must not end the conversation. Ignored any sooner, it would be ignored in the child too.
            usual = signal.signal(signal.SIGINT, signal.SIG_IGN)
            try:
                return process.wait()
            finally:
                signal.signal(signal.SIGINT, usual)

    async def review(self, words: list[str], session: Session, count: Count) -> Reviewed:
        await asyncio.to_thread(import_module, "depute.cli.inner_review")  # It would hold up the typing.
        from depute.cli.inner_review import review_within

        return await review_within(session, words, count)


@contextmanager
def _arguments(words: list[str], setup: Setup) -> Iterator[list[str]]:
    """Without -P, a `depute.py` in the working folder would be run instead."""
    with TemporaryDirectory(prefix="depute-") as folder:
        options = with_json_in_files(setup.options, Path(folder))
        yield [sys.executable, "-P", "-u", "-m", "depute", *with_flags(words, options)]


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name != "CLAUDE_LOG_LEVEL"}


async def _opening_of(output: asyncio.StreamReader) -> str:
    """It reads the rest too, so that the command is not cut short."""
    kept, size = bytearray(), 0
    while piece := await output.read(2**16):
        kept += piece[: MOST_BYTES - len(kept)]
        size += len(piece)
    left = size - len(kept)
    rest = f"\n[{counted(left, 'more byte')}. Run it in a shell for all.]" if left > 0 else ""
    return kept.decode(errors="replace").rstrip() + rest


async def _end(process: asyncio.subprocess.Process) -> None:
    """As Ctrl-C would, so that it can tidy up."""
    if process.returncode is not None:
        return
    try:
        with suppress(ProcessLookupError, TimeoutError):
            process.send_signal(signal.SIGINT)
            await asyncio.wait_for(process.wait(), _SECONDS_TO_END)
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
