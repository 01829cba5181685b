"""Fetching one commit, so that nothing in it runs and nothing waits for a person."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from depute.core.errors import GitError
from depute.plugins.findings import PluginError
from depute.plugins.sources import shown
from depute.plugins.store import Source

TIMEOUT_SECONDS = 300

_OPTIONS = (
    *("-c", f"core.hooksPath={os.devnull}"),
    *("-c", "core.fsmonitor="),
    *("-c", "gc.auto=0"),
    *("-c", "maintenance.auto=false"),
)
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
_UNATTENDED = {
    "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
    "GIT_TERMINAL_PROMPT": "0",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_ASKPASS": "",
}
# git's other variables, such as those that it gives a hook, would point it at the user's own repository.
_KEPT = ("GIT_SSH", "GIT_SSL", "GIT_CONFIG_", "GIT_PROXY", "GIT_HTTP", "GIT_EXEC_PATH")


class _RefusedError(GitError):
    """git ran, and failed."""


def fetch(source: Source, folder: Path) -> str:
    """Fills `folder`, and returns the commit. The user's credential helpers and SSH keys apply."""
    folder.mkdir()
    try:
        return check_out(source, folder)
    except GitError as error:
        raise PluginError(f"{error}.") from None


def check_out(
    source: Source, folder: Path, *, depth: int = 1, object_format: str = "sha1", branch: str | None = None
) -> str:
    """Fills an empty folder, and returns the commit. Raises `GitError`."""

    def git(*arguments: str) -> str:
        return _run(arguments, folder, source)

    git("init", "--quiet", "--template=", f"--object-format={object_format}")
    (folder / ".git/info").mkdir(exist_ok=True)
    # This outranks the repository's own attributes, which could set the user's filter programs going.
    (folder / ".git/info/attributes").write_text("* -filter -text -ident\n")
    try:
        git(*_FETCH, f"--depth={depth}", "--", source.location, source.checksum or source.ref or "HEAD")
    except _RefusedError:
        if not source.checksum:
            raise
        # Some servers give only the commits that a branch or a tag points at.
        git(*_FETCH, "--", source.location, "refs/heads/*:refs/fetched/*", "refs/tags/*:refs/tags/*")
        if not git("rev-list", "--ignore-missing", "-1", source.checksum, "--"):
            raise GitError(f"{shown(source.location)} has no commit {source.checksum}") from None
    git("checkout", "--quiet", "--detach", f"{source.checksum or 'FETCH_HEAD'}^{{commit}}", "--")
    if branch:
        for ref in (f"refs/remotes/origin/{branch}", f"refs/heads/{branch}"):
            git("update-ref", ref, "HEAD")
        git("symbolic-ref", "HEAD", f"refs/heads/{branch}")
    return git("rev-parse", "HEAD")


def offered(source: Source, folder: Path, *patterns: str) -> tuple[dict[str, str], str]:
    """The server's refs that end so, with their objects, and its HEAD's branch. Raises `GitError`."""
    # Without this, the configuration of a repository around the folder would apply.
    asking = (f"--git-dir={os.devnull}", "ls-remote", "--symref", "--", source.location, *patterns)
    rows = [line.partition("\t")[::2] for line in _run(asking, folder, source).splitlines()]
    links = {name: target.removeprefix("ref: ") for target, name in rows if target.startswith("ref: ")}
    return {name: target for target, name in rows if not target.startswith("ref: ")}, links.get("HEAD", "")


def for_fetching() -> dict[str, str]:
    """The environment in which git reaches a server as the user, and asks nothing."""
    kept = {key: value for key, value in os.environ.items() if key[:4] != "GIT_" or key.startswith(_KEPT)}
    return kept | _UNATTENDED


def _run(arguments: tuple[str, ...], folder: Path, source: Source) -> str:
    failure = f"{shown(source.location)} cannot be fetched"
    try:
        process = subprocess.Popen(
            ["git", *_OPTIONS, *arguments],
            cwd=folder,
            env=for_fetching(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
            start_new_session=True,  # With no terminal, ssh cannot ask either.
        )
    except FileNotFoundError:
        raise GitError(f"{failure}, because git is not installed") from None
    with process:
        try:
            output, errors = process.communicate(timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            raise GitError(f"{failure}: git did not finish in {TIMEOUT_SECONDS} s") from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise _RefusedError(f"{failure}. git says: {shown(' '.join(errors.split()))[:600].rstrip('.')}")
    return output.strip()
