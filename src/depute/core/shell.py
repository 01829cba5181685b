"""What the Bash tool asks of a workspace's shell."""

from collections.abc import Collection
from pathlib import Path
from typing import Protocol

from msgspec import Struct

PROTECTED_FOLDERS = frozenset({".claude", ".vscode", ".idea", ".husky", ".devcontainer"})
TO_CHECK = "check it: "
"""Begins the outcome for a file that stays, but that the user should look at."""

NOT_OWNED = "this agent does not own it"

_PROTECTED = " (protected, so "
_DISCARDED = " (discarded, as "


class Command(Struct, frozen=True, kw_only=True):
    text: str
    timeout: float
    output_limit: int
    """Bytes of output to hand back. Past that, the middle is left out."""
    network: bool = False
    """The gate granted this command the network and the user's credentials."""
    observes: bool = False
    """The command is known to write nothing, so it may run beside others like it."""
    output_file: Path | None = None
    """Set for a command in the background, whose output is written there as it comes."""
    irreplaceable: tuple[Path, ...] = ()
    """Files of which no snapshot could be taken, so that the command must not change them."""


class CommandResult(Struct, frozen=True, kw_only=True):
    exit_code: int | None
    """None when the command was ended at its timeout, or was `stopped`."""
    output: str
    """Standard output and error, interleaved."""
    full_output: Path | None = None
    """Where the whole is kept, when `output` leaves some out."""
    discarded: tuple[str, ...] = ()
    """Tracked or unignored files, and refs, that a read-only command changed in its scratch layer.

    For a writer, the protected paths that it could not change or that need a look, as `kept_from` words them.
    """
    stopped: bool = False


def kept_from(name: str, outcome: str) -> str:
    return f"{name}{_PROTECTED}{outcome})"


def left_behind(name: str, why: str) -> str:
    return f"{name}{_DISCARDED}{why})"


def is_protected(entry: str) -> bool:
    return _PROTECTED in entry


def by_cause(discarded: Collection[str]) -> tuple[list[str], list[str]]:
    """What a read-only agent changed, and then what comes with a reason of its own."""
    explained = sorted(each for each in discarded if _PROTECTED in each or _DISCARDED in each)
    return sorted(set(discarded).difference(explained)), explained


class Shell(Protocol):
    async def run(self, command: Command) -> CommandResult:
        """Runs a command. Its processes end with it, or with this call's cancellation.

        A background command that has something `discarded` to report returns even when it is cancelled.
        Raises `ToolError` when the command could not be started.
        """
