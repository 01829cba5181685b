"""`depute tasks apply`, `undo` and `show --diff`."""

import os
import re
import sys
from collections.abc import Sequence

import click

from depute.cli.terminal import say, say_json, warn
from depute.core.errors import ChangeError, ConflictError
from depute.core.revision import Revision
from depute.core.text import printable
from depute.github.actions import fenced_off
from depute.journal.runs import ClusterRun
from depute.runtime import revisions
from depute.runtime.finding import find
from depute.views.revisions import MAKE_WAY, NO_CHANGE, PATCH_COLOURS, changes_in, upshot, warnings_on

_CONTROLS = re.compile(rb"[\x00-\x08\x0b\x0e-\x1f\x7f]|\r(?!$)|\xc2[\x80-\x9f]")


def show_diff(prefix: str, round_number: int | None, *, as_json: bool) -> None:
    if as_json:
        say_json({"diff": revisions.diff(prefix, round=round_number)})
        return
    if not (patch := revisions.raw_diff(prefix, round_number)):
        warn(NO_CHANGE)
    lines = patch.split(b"\n")[:-1]
    if not sys.stdout.isatty():  # `git apply` needs the line ends and the bytes as they are.
        sys.stdout.buffer.write(fenced_off(b"".join(_CONTROLS.sub(_spelt, line) + b"\n" for line in lines)))
        return
    for line in lines:
        text = printable(line.removesuffix(b"\r").decode(errors="replace"))
        click.secho(text, fg=None if os.environ.get("NO_COLOR") else PATCH_COLOURS.get(text[:1]))


def _spelt(control: re.Match[bytes]) -> bytes:
    return ascii(control[0])[2:-1].encode()


def apply_work(prefix: str, *, force: bool, dry_run: bool, as_json: bool) -> None:
    try:
        revision = revisions.apply(prefix, force=force, dry_run=dry_run)
    except ConflictError as error:
        advice = MAKE_WAY if force else advice_on_conflict(prefix, error)
        raise _refusal(error, advice, as_json) from None
    _tell(revision, "apply", dry_run=dry_run, as_json=as_json)


def advice_on_conflict(prefix: str, error: ConflictError) -> str:
    """Blocks."""
    if isinstance(find(prefix)[0], ClusterRun):  # An agent that has ended there cannot be sent back.
        showing = f"`depute tasks show {prefix} --diff`"
        return f"Its work is kept. Merge it by hand from {showing}, or take its version with --force."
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
        raise _refusal(error, MAKE_WAY if force else ways, as_json) from None
    _tell(revision, "undo", dry_run=dry_run, as_json=as_json)


def _refusal(error: ConflictError, advice: str, as_json: bool) -> ChangeError:
    if as_json:
        say_json({"id": None, "files": {}, "conflicts": error.files})
    return ChangeError(f"{error}\n{advice}")


def _tell(revision: Revision, verb: str, *, dry_run: bool, as_json: bool) -> None:
    if as_json:
        say_json(revision)
        return
    for line in changes_in(revision):
        say(line)
    for line in warnings_on(revision):
        warn(line)
    if told := upshot(revision, verb, dry_run=dry_run):
        warn(f"{told} To take this back: depute tasks undo {revision.id}" if revision.id else told)
