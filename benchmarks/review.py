"""Measures the precision and recall of `depute review`, with refutation and without.

    python -m benchmarks review held-out [--model local] [--only TEXT]

Each change in review.toml has two planted bugs, or none. Precision is the share of the lines blamed that
belong to a planted bug, and recall the share of the bugs that have a line blamed. One run gives the figures
with refutation and without, since it lists the refuted findings.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BUGS = ("A", "B")
GIT = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]


@dataclass(frozen=True)
class Trial:
    planted: set[str]
    kept: list[str]
    """The mark of each line that is blamed."""
    claimed: list[str]
    """The same, before refutation."""
    seconds: float


def review(path: str, text: str, model: str) -> Trial:
    lines = [line or " " for line in text.splitlines()]
    after = [line for line in lines if line[0] != "-"]
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, path)).parent.mkdir(parents=True)
        file.write_text("".join(f"{line[1:]}\n" for line in lines if line[0] in " -"))
        for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Begin"]):
            subprocess.run([*GIT, *arguments], cwd=folder, check=True)
        file.write_text("".join(f"{line[1:]}\n" for line in after))
        command = [
            sys.executable,
            "-P",
            "-m",
            "depute",
            "review",
            "--model",
            model,
            "--output-format",
            "json",
        ]
        began = time.monotonic()
        run = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    # What the embedded model leaves unread makes a review incomplete, and counts as missed.
    result = json.loads(run.stdout or "{}").get("structured_output")
    if not result or any("embedded model" not in each["reason"] for each in result["not_reviewed"]):
        sys.exit(run.stderr)

    def mark(finding: dict[str, Any]) -> str:
        found = after[finding["line"] - 1][0] if (finding["path"], finding["side"]) == (path, "new") else "-"
        print(f"  {'right' if found in BUGS else 'WRONG'}, {finding['challenge']}: {finding['code'].strip()}")
        print(f"    {finding['reviewers']} {finding['scenario']!r} {finding['fix']!r} {finding['reason']!r}")
        return found

    kept, refuted = ({each["line"]: mark(each) for each in result[name]} for name in ("findings", "refuted"))
    planted = {line[0] for line in after}.intersection(BUGS)
    return Trial(planted, list(kept.values()), list((refuted | kept).values()), time.monotonic() - began)


def score(trials: list[Trial], *, refute: bool) -> str:
    found = [(trial.planted, trial.kept if refute else trial.claimed) for trial in trials]
    right = sum(mark in BUGS for _, marks in found for mark in marks)
    clean = [marks for planted, marks in found if not planted]
    return (
        f"precision {right} of {sum(len(marks) for _, marks in found)}; "
        f"recall {sum(len(planted.intersection(marks)) for planted, marks in found)} "
        f"of {sum(len(planted) for planted, _ in found)}; "
        f"a bug found in {sum(not planted.isdisjoint(marks) for planted, marks in found)} "
        f"of {len(found) - len(clean)} changes; {sum(map(bool, clean))} of {len(clean)} clean ones blamed"
    )


def main() -> None:
    sets = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", choices=sets)
    parser.add_argument("--model", default="local")
    parser.add_argument("--only", default="", help="review only the files whose path holds this")
    options = parser.parse_args()

    trials = []
    for path, case in sets[options.set].items():
        if options.only in path:
            print(path, flush=True)
            trials.append(review(path, case["text"], options.model))
    if not trials:
        sys.exit("No change was reviewed.")
    print(f"without refutation: {score(trials, refute=False)}\nwith refutation: {score(trials, refute=True)}")
    print(f"median {statistics.median(trial.seconds for trial in trials):.0f} s")


if __name__ == "__main__":
    main()
