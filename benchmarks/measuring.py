"""What every benchmark shares: a clean place to run in, and ways to time a function or a process."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from unittest.mock import patch

COMMAND = [str(Path(sys.executable).with_name("depute"))]

Measure = Callable[[], Iterator[str]]
"""Works in the current folder, and yields a line for each figure."""

# A process's peak of memory starts from its parent's size, so a small one stands between.
_STOPWATCH = """
import os, sys, time
began = time.monotonic()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
figures = began, time.monotonic() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024
print(*figures, file=open(sys.argv[1], "w"))
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Measured:
    began: float
    """On the clock of `time.monotonic`."""
    wall: float
    cpu: float
    """With that of the processes that it started."""
    megabytes: float
    """The peak of the largest process."""
    output: str


def run_measured(
    *command: str | Path,
    environ: Mapping[str, str] | None = None,
    stdin: IO[bytes] | int = subprocess.DEVNULL,
    exits: tuple[int, ...] = (0,),
) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        figures, output, errors = (Path(folder, name) for name in ("figures", "output", "errors"))
        watched = [sys.executable, "-IS", "-c", _STOPWATCH, figures, *command]
        with output.open("w") as stdout, errors.open("w") as stderr:
            env = {**os.environ, **(environ or {})}
            status = subprocess.call(watched, env=env, stdin=stdin, stdout=stdout, stderr=stderr)
        if status not in exits:
            raise RuntimeError(f"{command} ended with {status}:\n{errors.read_text()[-2000:]}")
        return Measured(*map(float, figures.read_text().split()), output.read_text())


def process(*command: str, environ: dict[str, str] | None = None) -> None:
    quiet = subprocess.DEVNULL
    subprocess.run(
        command, env=os.environ | (environ or {}), stdin=quiet, stdout=quiet, stderr=quiet, check=True
    )


def median_seconds(work: Callable[[], object], repeats: int = 7) -> float:
    def once() -> float:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(repeats))


@contextmanager
def clean_place() -> Iterator[None]:
    """An empty repository, with an empty home and a cleared environment."""
    with (
        tempfile.TemporaryDirectory() as home,
        tempfile.TemporaryDirectory() as project,
        patch.dict(os.environ, {"PATH": os.environ["PATH"], "HOME": home, "LANG": "C.UTF-8"}, clear=True),
        chdir(project),
    ):
        process("git", "init")
        yield


def measure_each(measures: Iterable[Measure]) -> None:
    for measure in measures:
        with clean_place():
            for line in measure():
                print(line, flush=True)
