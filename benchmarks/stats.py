"""The CPU time and memory of `depute agents stats`, over many journals and over large ones. Linux only."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import depute
from depute.testing import ScriptedModel, call

# A child's `ru_maxrss` starts from its parent's, so the command reports its own peak.
MEASURED = """
import re, time
from depute.cli import cli
cli.main(["agents", "stats"], standalone_mode=False)
print(time.process_time(), re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def measure(label: str) -> None:
    outputs = [subprocess.check_output([sys.executable, "-c", MEASURED]).split() for _ in range(5)]
    seconds, kilobytes = (statistics.median(float(each[index]) for each in outputs) for index in (-2, -1))
    print(f"{label}: {seconds:.2f} s, {kilobytes / 1000:.0f} MB")


def measure_all() -> None:
    Path("notes.txt").write_text("a line of notes here\n" * 400)
    model = ScriptedModel([*(call("Read", file_path="notes.txt", offset=n) for n in range(1, 6)), "Done."])
    journal = Path(depute.run(depute.Agent(name="reader", tools=["Read"]), "Go.", model=model).journal)
    measure(f"one journal of {journal.stat().st_size / 1000:.0f} KB")
    copies = [shutil.copytree(journal.parent, f"{journal.parent}-{number}") for number in range(999)]
    measure("1,000 runs")
    for copy in copies:
        shutil.rmtree(copy)
    header, start, *events, end = journal.read_bytes().splitlines(keepends=True)
    for repeated in (events, [each for each in events if len(each) < 500]):
        times = 50_000_000 // len(block := b"".join(repeated))
        journal.write_bytes(header + start + block * times + end)
        measure(f"one of 50 MB, in {len(repeated) * times:,} events")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(HOME=folder, XDG_STATE_HOME=f"{folder}/state")
        os.mkdir(project := f"{folder}/project")
        os.chdir(project)
        measure_all()
