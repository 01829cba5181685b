"""`depute tasks apply`, `undo` and `show --diff`."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from depute.cli.terminal import say, say_json, warn
from depute.core.errors import ChangeError, ConflictError
from depute.core.revision import Revision
from depute.core.text import counted, printable
from depute.github.actions import fenced_off
from depute.runtime import revisions

_CONTROLS = re.compile(rb"[\x00-\x08\x0b\x0e-\x1f\x7f]|\r(?!$)|\xc2[\x80-\x9f]")
_MAKE_WAY = "Move what is in the way, and try again."
_COLOURS = {"+": "green", "-": "red", "@": "cyan", "#": "yellow"}


def show_diff(prefix: str, round_number: int | None, *, as_json: bool) -> None:
    if as_json:
        say_json({"diff": revisions.diff(prefix, round=round_number)})
        return
    if not (patch := revisions.raw_diff(prefix, round_number)):
        warn("It changed no file.")
    lines = patch.split(b"\n")[:-1]
    if not sys.stdout.isatty():  # `git apply` needs the line ends and the bytes as they are.
        sys.stdout.buffer.write(fenced_off(b"".join(_CONTROLS.sub(_spelt, line) + b"\n" for line in lines)))
        return
    for line in lines:
        text = printable(line.removesuffix(b"\r").decode(errors="replace"))
        click.secho(text, fg=None if os.environ.get("NO_COLOR") else _COLOURS.get(text[:1]))


def _spelt(control: re.Match[bytes]) -> bytes:
    return ascii(control[0])[2:-1].encode()


def apply_work(prefix: str, *, force: bool, dry_run: bool, as_json: bool) -> None:
    try:
        revision = revisions.apply(prefix, force=force, dry_run=dry_run)
    except ConflictError as error:
        advice = _MAKE_WAY if force else advice_on_conflict(prefix, error)
        raise _refusal(error, advice, as_json) from None
    _tell(revision, "apply", dry_run=dry_run, as_json=as_json)


def advice_on_conflict(prefix: str, error: ConflictError) -> str:
    """Blocks."""
    agents = revisions.authors(prefix, error.files)
    sending = ", then ".join(f'`depute tasks send {each} "Resolve the conflicts"`' for each in agents)
    return f"Its work is kept. {sending} has the agent merge them, and --force takes its version."


def undo_work(
    prefix: str, paths: Sequence[str], round_number: int | None, *, force: bool, dry_run: bool, as_json: bool
) -> None:
    try:
        revision = revisions.undo(prefix, paths, round=round_number, force=force, dry_run=dry_run)
    except ConflictError as error:
        ways = "Name the files to revert, or put these back as they were with --force, which can be undone."
        raise _refusal(error, _MAKE_WAY if force else ways, as_json) from None
    _tell(revision, "undo", dry_run=dry_run, as_json=as_json)


def _refusal(error: ConflictError, advice: str, as_json: bool) -> ChangeError:
    if as_json:
        say_json({"id": None, "files": {}, "conflicts": error.files})
    return ChangeError(f"{error}\n{advice}")


def _tell(revision: Revision, verb: str, *, dry_run: bool, as_json: bool) -> None:
    if as_json:
        say_json(revision)
        return

    def shown(path: str) -> str:
        """As the next command would take it."""
        whole = os.path.join(revision.root, path)
        return (os.path.relpath(whole) if Path.cwd().is_relative_to(revision.root) else whole).replace(
            "\n", "\\n"
        )

    for path, outcome in revision.files.items():
        say(f"{outcome:9}{shown(path)}")
    for each in revision.in_git:
        say(f"restored {each}")
    if revision.overwritten:
        warn(f"This overwrites uncommitted work in {', '.join(map(shown, revision.overwritten))}.")
    if revision.in_doubt:
        warn(f"Left unless named, as they may not be its work: {', '.join(map(shown, revision.in_doubt))}")
    for note in revision.notes:
        warn(note)
    files = counted(len(revision.files), "file")
    if revision.id:
        warn(f"Changed {files}. To take this back: depute tasks undo {revision.id}")
    elif dry_run or not revision.in_doubt:
        warn(f"Would change {files}." if dry_run else f"There is nothing to {verb}.")
