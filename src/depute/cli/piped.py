"""Input from a pipe, which is how agents chain."""

import os
import select
import stat
import sys

import click

from depute.cli.terminal import warn
from depute.core.errors import UsageError
from depute.core.text import decode, size_in_words, with_input

_PATIENCE_SECONDS = 3


def task_with_piped_input(task: str | None) -> str:
    text = with_piped_input(task)
    if not text:
        hint = (
            "The piped input was empty." if _is_piped() else "Give it after the agent's name, or pipe it in."
        )
        raise UsageError(f"There is no task. {hint}")
    if text == task and _is_piped():
        click.echo("note: The piped input was empty.", err=True)
    return text


def with_piped_input(task: str | None) -> str:
    """Empty when there is neither."""
    piped = read_pipe()
    if not piped.strip():
        return task if task and task.strip() else ""
    return with_input(task, piped) if task else piped


def _is_piped() -> bool:
    return sys.stdin is not None and stat.S_ISFIFO(os.fstat(sys.stdin.fileno()).st_mode)


def piped_limit() -> int:
    """Input is read before a run opens, so this reads the settings by itself."""
    from depute.runtime.places import find_places
    from depute.settings.config import load_settings
    from depute.settings.trust import is_trusted

    places, command = find_places(), click.get_current_context(silent=True)
    trusted = bool(command and command.params.get("trust")) or is_trusted(places)
    return load_settings(places, trusted=trusted)[0].limits.piped_bytes


def read_pipe() -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    # The command before may be a slow agent, so this cannot give up.
    if not select.select([sys.stdin], [], [], _PATIENCE_SECONDS)[0]:
        warn("Waiting for piped input. If there is none, add `< /dev/null`.")
    if not (first := sys.stdin.buffer.read(1)):
        return ""
    data = first + sys.stdin.buffer.read(most := piped_limit())
    if len(data) > most:
        raise UsageError(
            f"Piped input is limited to {size_in_words(most)}. "
            "Save it to a file and name the file in the task, or raise limits.piped_bytes."
        )
    text = decode(data, errors="backslashreplace")
    if "\0" in text:
        raise UsageError("The piped input is binary, not text.")
    return text.rstrip("\n")
