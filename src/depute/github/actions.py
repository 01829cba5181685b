"""The runner of GitHub Actions: its event, its log, its summary and its outputs."""

import io
import os
import re
import secrets
import sys
from pathlib import Path

import msgspec
from msgspec import Struct

from depute.core.annotations import Level, annotation
from depute.core.errors import StorageError, UsageError
from depute.core.links import real_path
from depute.core.text import decode, printable

_SUMMARY_BYTES = 1000 * 1000
_COMMAND = re.compile(r"(?m)^([^\S\n]*:)(?=:)")
_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")
_READ_ONLY_EVENTS = ("pull_request", "pull_request_review", "pull_request_review_comment")


class _Subject(Struct, frozen=True):
    number: int = 0
    author_association: str = ""
    pull_request: dict[str, object] | None = None


class Event(Struct, frozen=True):
    pull_request: _Subject | None = None
    issue: _Subject | None = None
    comment: _Subject | None = None
    review: _Subject | None = None
    discussion: _Subject | None = None

    @property
    def pull(self) -> int | None:
        """The number of the pull request that it is about."""
        subject = self.issue if self.issue and self.issue.pull_request is not None else self.pull_request
        return subject.number if subject else None

    @property
    def is_a_strangers_word(self) -> bool:
        """Anyone can write a comment or an issue, and its workflow gets the repository's secrets."""
        written = self.comment or self.review or self.issue or self.discussion
        return written is not None and written.author_association not in _INSIDERS


def read_event() -> Event:
    """Outside Actions, an empty one."""
    if not (path := os.environ.get("GITHUB_EVENT_PATH")):
        return Event()
    try:
        return msgspec.json.decode(decode(Path(path).read_bytes()), type=Event)
    except (OSError, ValueError) as error:
        raise UsageError(f"GITHUB_EVENT_PATH: {path} is not an event: {error}.") from None


def keeps_forks_from_writing() -> bool:
    """Whether this is an event in which no workflow can give a fork's token the right to post."""
    return os.environ.get("GITHUB_EVENT_NAME", "pull_request") in _READ_ONLY_EVENTS


def within_checkout(path: Path, root: Path) -> Path | None:
    """Its name there. Links that lead to the checkout are followed, and those in it are not. Blocks."""
    for each in (*reversed(path.parents), path):
        if (real := real_path(each)).is_relative_to(root):
            return real.relative_to(root) / path.relative_to(each)
    return None


def defused(text: str) -> str:
    """The runner obeys `::` at the start of a line, and `##[` anywhere. JSON keeps its value."""
    return _COMMAND.sub(r"\1 ", text).replace("##[", "#\\u0023[")


class _Log(io.TextIOWrapper):
    def write(self, text: str) -> int:
        return super().write(defused(text) if isinstance(text, str) else text)  # click probes with bytes.


def guard_log() -> None:
    """No text that this process prints from now on is a workflow command. Bytes pass as they are."""
    for name in ("stdout", "stderr"):
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            setattr(sys, name, _Log(stream.buffer, "utf-8", "backslashreplace", line_buffering=True))


def fenced_off(lines: bytes) -> bytes:
    """For output that must stay as it is. If the log is guarded, the runner is told to obey none of it."""
    if not isinstance(sys.stdout, _Log) or defused(text := lines.decode(errors="replace")) == text:
        return lines
    token = secrets.token_hex().encode()
    return b"::stop-commands::%b\n%b::%b::\n" % (token, lines, token)


def annotate(level: Level, message: str, **properties: str | int | None) -> None:
    """On stderr, which the runner reads too, so that stdout stays what `--format` says."""
    sys.stderr.flush()
    sys.stderr.buffer.write(f"{printable(annotation(level, message, **properties))}\n".encode())
    sys.stderr.flush()


def summarise(markdown: str) -> bool:
    """Adds to the job's summary. False where there is none. Blocks."""
    # Cutting the middle could open a block of code, and so turn the rest into live Markdown.
    kept = markdown.encode()[:_SUMMARY_BYTES].decode(errors="ignore")
    if kept != markdown:
        kept = f"This is cut short. The log has all of it.\n\n{kept.rpartition(chr(10))[0]}"
    return _append("GITHUB_STEP_SUMMARY", f"{kept}\n")


def set_outputs(**values: str) -> None:
    """Blocks."""
    end = secrets.token_hex()
    _append("GITHUB_OUTPUT", "".join(f"{name}<<{end}\n{value}\n{end}\n" for name, value in values.items()))


def _append(variable: str, text: str) -> bool:
    if not (path := os.environ.get(variable)):
        return False
    try:
        with open(path, "a", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise StorageError(f"{variable}: {path} cannot be written: {error.strerror}.") from None
    return True
