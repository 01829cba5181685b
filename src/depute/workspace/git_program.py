"""Starting git outside the sandbox.

A repository's configuration can name programs, and a stranger or an agent may have written it. So
every call here switches those off.
"""

import os
import re
import subprocess
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from depute.core.errors import GitError
from depute.core.text import clip_middle
from depute.workspace.programs import find_program, with_originals

LONGEST_SECONDS = 600

_OPTIONS = (
    "--no-pager",
    *("-c", "safe.bareRepository=explicit"),
    *("-c", "core.fsmonitor="),
    *("-c", f"core.hooksPath={os.devnull}"),
    *("-c", "core.quotePath=false"),
    *("-c", "log.showSignature=false"),
    *("-c", "log.follow=false"),
)
_INHERITED = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
_ALWAYS = {
    "GIT_OPTIONAL_LOCKS": "0",
    # A partial clone fetches what it lacks, through a transport that its configuration chooses.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "",
}


class GitProgram:
    def __init__(self, folder: Path, environ: Mapping[str, str]) -> None:
        """It runs in `folder`. No project around that may supply the program."""
        self._folder = folder
        self._environ = environ

    @cached_property
    def path(self) -> str | None:
        folders = list(with_originals(self._folder))
        # A submodule lies in a larger project, and that may supply a git too.
        outer = (each for folder in folders for each in folder.parents if os.path.lexists(each / ".git"))
        path = os.pathsep.join([self._environ.get("PATH", ""), os.defpath])
        return find_program("git", {"PATH": path}, *folders, *outer)

    def run(
        self,
        *arguments: str | Path,
        stdin: bytes | BinaryIO = b"",
        variables: Mapping[str, str] | None = None,
        timeout: float = LONGEST_SECONDS,
        into: BinaryIO | None = None,
        accept: Collection[int] = (0,),
        holding: Collection[int] = (),
    ) -> subprocess.CompletedProcess[bytes]:
        """Blocks. Raises `GitError`. git keeps the locks in `holding` even if depute is killed."""
        if self.path is None:
            raise GitError("git is not installed")
        inherited = {name: self._environ[name] for name in _INHERITED if name in self._environ}
        try:
            finished = subprocess.run(
                [self.path, *_OPTIONS, *arguments],
                cwd=self._folder,
                env={**inherited, **_ALWAYS, **(variables or {})},
                input=stdin if isinstance(stdin, bytes) else None,
                stdin=None if isinstance(stdin, bytes) else stdin,
                stdout=into or subprocess.PIPE,
                stderr=subprocess.PIPE,
                timeout=timeout,
                pass_fds=tuple(holding),
                # Ctrl+C on the terminal must not end it halfway through saving someone's work.
                start_new_session=True,
                check=False,
            )
        except OSError as error:
            raise GitError(f"git could not start: {error.strerror}") from None
        except subprocess.TimeoutExpired:
            raise GitError(f"git gave no answer in {timeout:g} s") from None
        if finished.returncode not in accept:
            complaint = clip_middle(" ".join(finished.stderr.decode(errors="replace").split()), 500, " ... ")
            raise GitError(f"git failed: {complaint.rstrip('.') or f'status {finished.returncode}'}")
        return finished


def split(answer: bytes | None) -> list[str]:
    return os.fsdecode(answer or b"").split("\0")[:-1]


def join(names: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{name}\0" for name in names))


def few_or_none(paths: Collection[str]) -> Collection[str]:
    """Pathspecs for a listing. git tries each on every file, so for many it is quicker to list all."""
    return paths if len(paths) < 100 else ()


def settings_from(answer: bytes | None) -> list[tuple[str, str]]:
    pairs = (entry.partition("\n") for entry in split(answer))
    return [(name, value if has_value else "true") for name, has_value, value in pairs]


def without_filters(settings: Iterable[str]) -> dict[str, str]:
    """Variables that switch off the filters among these."""
    return as_variables([(name, "") for name in settings if name.startswith("filter.")])


def as_variables(settings: Collection[tuple[str, str]], after: int = 0) -> dict[str, str]:
    """`after` is the number of settings that the environment gives git already."""
    variables = {"GIT_CONFIG_COUNT": str(after + len(settings))}
    for place, (name, value) in enumerate(settings, after):
        variables |= {f"GIT_CONFIG_KEY_{place}": name, f"GIT_CONFIG_VALUE_{place}": value}
    return variables


def committer(time: int | None = None) -> dict[str, str]:
    """Variables for depute's own commits. With a time, making one again gives the same commit."""
    about = {"NAME": "depute", "EMAIL": "depute@localhost"} | (
        {} if time is None else {"DATE": f"@{time} +0000"}
    )
    return {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in about.items()}


def as_configuration(settings: Iterable[tuple[str, str]]) -> bytes:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'

    def written(name: str, value: str) -> str:
        section, _, rest = name.partition(".")
        subsection, _, key = rest.rpartition(".")
        return f"[{section}{f' {quoted(subsection)}' if subsection else ''}]\n\t{key} = {quoted(value)}\n"

    return os.fsencode("".join(written(*each) for each in settings))
