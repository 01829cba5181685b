"""`depute tasks show --html`."""

import io
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from depute.cli.terminal import warn
from depute.core.errors import StorageError, UsageError
from depute.core.json_text import is_inline
from depute.core.replacing import replace_file
from depute.journal.results import COMMAND_KEY, Result
from depute.journal.runs import Run
from depute.journal.steps import load_step
from depute.providers import known
from depute.runtime.finding import find
from depute.runtime.places import find_places
from depute.runtime.redaction import secrets_in
from depute.settings.claude import load_claude_settings
from depute.settings.config import load_settings
from depute.views.page import Outcome, Subject, build_page
from depute.views.snapshot import Snapshot
from depute.workspace.internet.services import key_variable

# The others lay out code and lists for a terminal, which rendering would garble.
_JOBS_IN_MARKDOWN = ("ExploreJob", "RunJob")


def write_page(prefix: str, target: str) -> None:
    if target != "-":
        _check_target(Path(target))
    run, found = find(prefix)
    snapshot = Snapshot(run, warn)
    subject = Subject(
        run=run,
        status=snapshot.status,
        outcome=_outcome(run, snapshot.result) if snapshot.result else None,
        agent_id=found if found and run.journal(found).exists() else None,  # A worktree has no journal.
    )
    del snapshot  # It holds every report.
    pieces = build_page(subject, _secrets_around(run))
    if target == "-":
        sys.stdout.buffer.writelines(pieces)
        sys.stdout.buffer.flush()
    else:
        _save(Path(target), pieces)
        warn(f"Wrote {target}. It holds whole transcripts, so only you can read it.")


def _outcome(run: Run, result: Result) -> Outcome:
    command = load_step(run, COMMAND_KEY)
    is_markdown = not command or command.value["job"] in _JOBS_IN_MARKDOWN
    return Outcome(result.text, result.data, result.error, is_markdown)


def _check_target(path: Path) -> None:
    """The page takes the place of what has this name, which must not be a device or a link."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise UsageError(
            f"{path} is not an ordinary file. Give --html a file's name, or - for standard output."
        )
    if not path.parent.is_dir():
        raise UsageError(f"There is no folder {path.parent} to write {path.name} in.")


def _save(path: Path, pieces: Iterable[bytes]) -> None:
    page = io.BytesIO()
    page.writelines(pieces)
    try:
        replace_file(path, page.getvalue(), 0o600)
    except OSError as error:
        raise StorageError(f"{path} cannot be written: {error.strerror}. It is as it was.") from None


def _secrets_around(run: Run) -> set[str]:
    """Those of this environment, and of the one that the run's settings would add."""
    manifest = run.manifest()
    options = manifest.options if manifest else {}
    places = find_places(cwd if os.path.isdir(cwd := options.get("cwd", ".")) else None)
    flag = options.get("settings")
    is_there = flag and (is_inline(flag) or os.path.isfile(places.cwd / flag))
    # Trust is of no account here: these settings only name more to hide.
    settings, _ = load_settings(places, trusted=True)
    claude = load_claude_settings(places, flag if is_there else None, trusted=True)
    search = key_variable(settings.search) if settings.search else None
    variables = known.key_variables(known.configured(settings)) | ({search} if search else set())
    return {*secrets_in(os.environ, variables), *secrets_in(claude.env, variables)}
