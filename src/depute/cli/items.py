"""The items of a sweep, from `--each` and `--each-line`."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from depute.cli.piped import piped_limit, read_pipe
from depute.core.errors import UsageError
from depute.core.text import counted, read_user_file
from depute.workflows.matching import as_items, matching

STDIN = ("-", "/dev/stdin")


def gather(patterns: Sequence[str], files: Sequence[str]) -> list[str]:
    """Raises `UsageError` unless there is an item."""
    names = matching(patterns, Path.cwd())
    lines = [line for file in files for line in _lines(file)]
    items = as_items(names, lines)
    if repeats := len(names) + len(lines) - len(items):
        click.echo(f"note: Left out {counted(repeats, 'repeated line')}.", err=True)
    return items


def _lines(file: str) -> list[str]:
    if file in STDIN and (sys.stdin is None or sys.stdin.isatty()):
        raise UsageError(f"--each-line {file} reads a pipe, and there is none.")
    text = read_pipe() if file in STDIN else read_user_file(Path(file), may_be_pipe=True, limit=piped_limit())
    if "\0" in text:
        raise UsageError(f"{file}: not text. --each-line takes one item a line.")
    if not (lines := [item for line in text.split("\n") if (item := line.strip())]):
        raise UsageError(f"--each-line found no lines in {'the piped input' if file in STDIN else file}.")
    return lines
