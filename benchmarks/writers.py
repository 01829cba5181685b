"""Times isolated writers, snapshots, applying and undoing, beside git's own commands."""

import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import depute
from benchmarks.measuring import COMMAND, measure_each, median_seconds, process
from depute.testing import ScriptedModel, call

ROUNDS = 5
WRITER = depute.Agent(name="writer", tools=["Bash", "Write"])


def populate(files: int) -> None:
    for number in range(files):
        path = Path(f"src/{number // 100}/{number}.py")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"value_{number}_{line} = {number * line}\n" for line in range(60)))
    time.sleep(1.1)  # git reads a file again for as long as it is no older than the index.
    process("git", "add", "-A")
    process(
        "git", "-c", "user.name=B", "-c", "user.email=b@example.com", "-c", "gc.auto=0", "commit", "-m", "All"
    )
    process("git", "gc")
    Path("src/0/0.py").write_text("uncommitted\n")


def timeline(turns: list[object], **options: object) -> tuple[depute.Report, list[float]]:
    """The seconds until the first request, from each request to the next, and from the last to the end."""
    times, remaining = [time.perf_counter()], iter(turns)
    model = ScriptedModel(lambda _: times.append(time.perf_counter()) or next(remaining, "Done."))
    report = depute.run(WRITER, "Go.", model=model, permission_mode="auto", **options)
    assert report.status == "completed", report.error
    assert not any(each.is_error for each in model.results), model.results
    return report, [later - earlier for earlier, later in pairwise([*times, time.perf_counter()])]


def worktree_seconds() -> float:
    folder = Path(tempfile.mkdtemp(dir=Path.home()), "tree")
    seconds = median_seconds(lambda: process("git", "worktree", "add", "--detach", str(folder)), 1)
    shutil.rmtree(folder)
    return seconds


def isolated_writers() -> Iterator[str]:
    write, rounds = [call("Write", file_path="new.txt", content="x")], []
    for _ in range(ROUNDS + 1):
        peer = worktree_seconds()
        report, (start, _, end) = timeline(write, isolation="worktree")
        rounds.append((peer, start, end))
    peer, start, end = map(statistics.median, zip(*rounds[1:], strict=True))
    yield f"  git worktree add: {peer:.2f} s"
    yield f"  the project's first isolated writer: {rounds[0][1]:.2f} s, {rounds[0][1] / peer:.1f} times that"
    yield f"  a later one: {start:.2f} s, {start / peer:.1f} times that; saving and removing: {end:.2f} s"
    for verb in ("apply", "undo"):
        seconds = median_seconds(partial(process, *COMMAND, "tasks", verb, report.id), 1)
        yield f"  tasks {verb}: {seconds:.2f} s"


def snapshots() -> Iterator[str]:
    status = median_seconds(lambda: process("git", "status"), 11)
    yield f"  git status: {status * 1000:.0f} ms"
    settings = Path.home() / ".config/depute/config.toml"
    settings.parent.mkdir(parents=True, exist_ok=True)
    for label, command in (("nothing", "touch -c none{}"), ("one file", "echo {} >> src/0/1.py")):
        seconds = {}
        for is_on in ("false", "true"):
            settings.write_text(f"undo = {is_on}")
            _, gaps = timeline([call("Bash", command=command.format(number)) for number in range(11)])
            seconds[is_on] = statistics.median(gaps[2:-1])
        each = (seconds["true"] - seconds["false"]) / 2
        yield f"  a snapshot, if a command changes {label}: {each * 1000:.0f} ms, {each / status:.1f} times"
    _, gaps = timeline([call("Write", file_path=f"{number}.txt", content="x") for number in range(11)])
    yield f"  Write: {statistics.median(gaps[2:-1]) * 1000:.1f} ms"
    report, gaps = timeline([call("Bash", command="rm -r src")])
    undoing = median_seconds(lambda: process(*COMMAND, "tasks", "undo", report.id), 1)
    yield f"  deleting every file: {sum(gaps[1:]):.2f} s; undoing that: {undoing:.2f} s"


def in_a_repository_of(files: int) -> Iterator[str]:
    yield f"{files:,} files"
    populate(files)
    yield from isolated_writers()
    yield from snapshots()


if __name__ == "__main__":
    measure_each(partial(in_a_repository_of, files) for files in (500, 50_000))
