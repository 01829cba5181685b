"""Measures how often Explore answers rightly about installed packages, and how long the command takes.

    python -m benchmarks explore held-out [--model local] [--cold] [--only TEXT] [--every N] [--timeout S]

A report is right when the first `path:line` in it is a right place. It must also state the value, where a
value was asked for, or name the calling function, where a caller was. Places, values and callers are read
from the package's syntax tree, so they follow upgrades; a question whose symbol has gone is skipped.
"""

import argparse
import ast
import importlib.util
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

CITATION = re.compile(r"([\w./-]+\.\w+):(\d+)")
FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Question:
    package: str
    kind: str
    symbol: str
    ask: str


@dataclass(frozen=True)
class Answer:
    path: str
    line: int
    words: str = ""
    """What the report must say besides the place."""


def right_answers(question: Question, root: Path) -> list[Answer]:
    return [
        Answer(file.relative_to(root).as_posix(), line, words)
        for file in sorted(root.rglob("*.py"))
        if "tests" not in file.relative_to(root).parts
        for line, words in _places(question, ast.parse(file.read_bytes()), scopes=())
    ]


def _places(question: Question, node: ast.AST, scopes: tuple[str, ...]) -> Iterator[tuple[int, str]]:
    match question.kind, node:
        case "definition", _ if isinstance(node, FUNCTIONS | ast.ClassDef) and node.name == question.symbol:
            yield node.lineno, ""
        case "value", (
            ast.Assign(targets=[ast.Name(name)], value=ast.Constant(value))
            | ast.AnnAssign(target=ast.Name(name), value=ast.Constant(value))
        ) if name == question.symbol:
            yield node.lineno, str(value).removesuffix(".0")
        case "caller", ast.Call(func=ast.Name(name) | ast.Attribute(attr=name)) if name == question.symbol:
            yield from ((node.lineno, scope) for scope in scopes or [""])
    for child in ast.iter_child_nodes(node):
        yield from _places(question, child, (*scopes, node.name) if isinstance(node, FUNCTIONS) else scopes)


def is_right(report: str, answers: list[Answer]) -> bool:
    if not (cited := CITATION.search(report)):
        return False
    prose = CITATION.sub(" ", report)  # a line number is not a value
    return any(
        (cited[1].removeprefix("./"), int(cited[2])) == (answer.path, answer.line)
        and (not answer.words or re.search(rf"(?<!\w){re.escape(answer.words)}(?!\w)", prose))
        for answer in answers
    )


def copy_package(name: str, root: Path) -> None:
    spec = importlib.util.find_spec(name)
    if not spec or not spec.origin:
        sys.exit(f"{name} is not installed. Run: pip install '.[test]'")
    shutil.copytree(Path(spec.origin).parent, root / name, ignore=shutil.ignore_patterns("__pycache__"))


@dataclass(frozen=True)
class Trial:
    receipts: list[dict[str, Any]]
    """The top agent's comes first."""
    is_right: bool
    seconds: float


@dataclass(frozen=True)
class Exercise:
    """One question, with a copy of its package."""

    question: Question
    root: Path
    answers: list[Answer]
    options: argparse.Namespace

    def put_to(self, *command: str) -> Trial:
        """Runs `depute COMMAND QUESTION`, and prints its answer and the verdict."""
        if self.options.cold:
            shutil.rmtree(platformdirs.user_cache_path("depute") / "prompts", ignore_errors=True)
        flags = ["--model", self.options.model, "--timeout", self.options.timeout, "--output-format", "json"]
        began = time.monotonic()
        run = subprocess.run(
            [sys.executable, "-P", "-m", "depute", *command, *flags, "--", self.question.ask],
            cwd=self.root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if not (receipts := json.loads(run.stdout or "{}").get("agents")):
            sys.exit(f"depute did not start:\n{run.stderr}")
        report = receipts[0]["report"]
        trial = Trial(receipts, is_right(report, self.answers), time.monotonic() - began)
        verdict = "right" if trial.is_right else f"WRONG, wanted {self.answers[0]}"
        agents = " > ".join(
            f"{receipt['agent']} ({receipt['cause'] or receipt['status']})" for receipt in receipts
        )
        print(f"  {report!r}", flush=True)
        print(f"  {verdict}; {agents}; {trial.seconds:.0f} s at load {os.getloadavg()[0]:.1f}", flush=True)
        return trial


def exercises(description: str | None) -> Iterator[Exercise]:
    """Those that the command line chooses. Each one's copy lasts until the next is asked for."""
    sets = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", choices=sets)
    parser.add_argument("--model", default="local")
    parser.add_argument("--cold", action="store_true", help="forget saved system prompts before each run")
    parser.add_argument(
        "--only", default="", help="ask only the questions whose symbol or package holds this"
    )
    parser.add_argument("--every", type=int, default=1, metavar="N", help="ask only each Nth question")
    parser.add_argument("--timeout", default="300", metavar="S", help="the seconds that an agent may take")
    options = parser.parse_args()

    asked = 0
    for question in (Question(**fields) for fields in sets[options.set][:: options.every]):
        if options.only not in f"{question.package} {question.symbol}":
            continue
        with tempfile.TemporaryDirectory() as folder:
            copy_package(question.package, Path(folder))
            if not (answers := right_answers(question, Path(folder))):
                print(f"skipped: {question.package} no longer has {question.symbol}")
                continue
            print(question.ask, flush=True)
            asked += 1
            yield Exercise(question, Path(folder), answers, options)
    if not asked:
        sys.exit("No question was asked.")


def main() -> None:
    trials = [exercise.put_to("run", "Explore") for exercise in exercises(__doc__)]
    right, seconds = sum(trial.is_right for trial in trials), [trial.seconds for trial in trials]
    median = statistics.median(seconds)
    print(f"{right} of {len(trials)} right; median {median:.0f} s, longest {max(seconds):.0f} s")


if __name__ == "__main__":
    main()
