"""`--debug`: whether the log of decisions is on, and where it goes. Until it is, this loads nothing."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

    from depute.cli.debug_log import Log

_log: "Log | None" = None


def turn_on() -> None:
    global _log
    if _log is None:
        from depute.cli.debug_log import Log

        _log = Log.install()


def follow_environment() -> None:
    if os.environ.get("CLAUDE_LOG_LEVEL", "").strip().lower() == "debug":
        turn_on()


def send_to(path: "Path") -> None:
    """If the log is on, it goes on in this file, which only the user can read. Raises `UsageError`."""
    if _log:
        _log.move_to(path)


def file() -> "Path | None":
    """Where the log goes, unless that is stderr."""
    return _log.path if _log else None


def redacted(text: str) -> str:
    """For a line that stands among the log's, and will be passed on with them."""
    if not _log:
        return text
    from depute.runtime.redaction import redact

    return redact(text)


def log_failure(error: BaseException) -> None:
    """Python's own traceback would show a key that the error quotes."""
    if _log:
        _log.failure(error)
