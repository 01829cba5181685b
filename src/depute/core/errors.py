"""Errors whose message is written for a person or a model: what failed, where, and what to do next."""

from collections.abc import Iterable


class DeputeError(Exception):
    """The base of every error that depute raises on purpose."""


class UsageError(DeputeError):
    """A wrong option, setting or agent file. Nothing has run."""


class UntrustedGuardError(UsageError):
    """An agent may not run without a PreToolUse hook, which its folder is not trusted to run."""


class ToolError(DeputeError):
    """A tool call that failed. The message goes back to the model, and the agent goes on."""


class LimitError(ToolError):
    """A call that would pass one of the run's limits. It is listed among the denials."""


class ModelError(DeputeError):
    """A request that failed for good, after any retries."""


class ContextOverflowError(ModelError):
    """The server refused a request as too long for the model's window."""


class StorageError(DeputeError):
    """The journal cannot be written or read, or the disk is full. No agent can work round that."""


class ChangeError(DeputeError):
    """Work that could not be applied or undone."""


class ConflictError(ChangeError):
    """Some of the files have changed in a way that cannot be merged, so none was touched."""

    def __init__(self, message: str, files: Iterable[str]) -> None:
        super().__init__(message)
        self.files = tuple(files)


class IsolationError(DeputeError):
    """An agent's own workspace could not be made, so the agent did not run."""


class GitHubError(DeputeError):
    """GitHub refused a request, or could not be reached."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        """None when no answer came, or the request may work later."""


class GitError(DeputeError):
    """git failed, or is missing. The message has no full stop, since callers say what became of the work."""


def nearest(name: str, known: Iterable[str], *, cutoff: float = 0.6) -> str | None:
    """The known name that is most like `name`, whatever its letter case."""
    import difflib

    by_folded = {each.casefold(): each for each in known}
    matches = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing when no name is close."""
    match = nearest(name, known)
    return f" Did you mean {match!r}?" if match else ""
