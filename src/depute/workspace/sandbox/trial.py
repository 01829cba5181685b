"""Finds the best back end by running a command under each, since versions say too little.

Containers and some distributions forbid user namespaces, and not every file system can hold an overlay.
"""

import asyncio
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from depute.core.errors import ToolError, UsageError
from depute.core.settings import SandboxSettings
from depute.core.shell import Command
from depute.workspace.git_folders import stamp_of
from depute.workspace.programs import find_program
from depute.workspace.sandbox import Sandbox, landlock, leftovers, seccomp
from depute.workspace.sandbox.confinement import Confinement
from depute.workspace.sandbox.folders import remove_tree
from depute.workspace.shell import AgentShell

# /var/tmp comes first because it is on disk, and seldom inside a project.
_SCRATCH_PARENTS = ("/var/tmp", "/tmp", "/dev/shm")
# Replacing a folder needs extended attributes, which some file systems mount an overlay without.
_TRIAL = "rmdir folder && mkdir folder && echo changed > file; read line < ../hidden/file || echo confined"

_SUMMARIES = {
    "overlay": "bubblewrap: a read-only agent writes to a scratch layer; no network",
    "bubblewrap": "bubblewrap without a scratch layer: a read-only agent's writes fail; no network",
    "landlock": "Landlock and seccomp: a read-only agent's writes fail; no network",
    "seatbelt": "Seatbelt (untested): a read-only agent's writes fail; no network",
    "none": "none: commands are not confined, so each one needs approval",
}
_GAIN = "A working bubblewrap, 0.11 or later, lets read-only agents run builds and tests in a scratch layer."


_proven: set[tuple[Sandbox, object]] = set()
"""The back ends that have passed in this process, so that a program's later runs need no trial."""


async def choose(wanted: str, environ: Mapping[str, str], project: Path | None) -> Sandbox:
    unconfined = Sandbox("none", False, _SUMMARIES["none"], ())
    if wanted == "none":
        return replace(unconfined, advice=('The setting sandbox.backend is "none".',))
    obstacles: dict[str, str] = {}
    for name, candidate in await asyncio.to_thread(list, _candidates(environ, project)):
        if wanted not in ("auto", name):
            continue
        obstacle = candidate if isinstance(candidate, str) else await _obstacle(candidate)
        if obstacle:
            obstacles[name] = obstacle
        elif isinstance(candidate, Sandbox):
            await asyncio.to_thread(leftovers.remove_abandoned, candidate.scratch_parent)
            return replace(candidate, advice=_advice(candidate, obstacles))
    if wanted != "auto":
        obstacle = obstacles.get(wanted, "it is for another operating system")
        raise UsageError(
            f'The setting sandbox.backend is "{wanted}", which does not work here: {obstacle}. '
            'Set it to "auto" to use the best one that does.'
        )
    return replace(unconfined, advice=_advice(unconfined, obstacles))


def _candidates(environ: Mapping[str, str], project: Path | None) -> Iterator[tuple[str, Sandbox | str]]:
    """Each back end to try, best first, or the reason why it is not worth trying."""
    listed = (*_SCRATCH_PARENTS, environ.get("TMPDIR", ""))
    parents = [Path(each) for each in listed if os.access(each, os.W_OK | os.X_OK)] or [Path("/tmp")]
    base = Sandbox("none", False, "", (), scratch_parent=parents[0])
    if os.uname().sysname == "Darwin":
        yield "seatbelt", replace(base, backend="seatbelt", summary=_SUMMARIES["seatbelt"])
        return
    if sys.platform != "linux" or not seccomp.supported():
        for name in ("bubblewrap", "landlock"):
            yield name, "it needs Linux on x86_64 or aarch64"
        return
    base = replace(base, landlock_abi=landlock.usable_abi())
    if program := find_program("bwrap", environ, *filter(None, [project])):
        plain = replace(base, backend="bubblewrap", bubblewrap=os.path.realpath(program))
        for parent in parents:
            layered = replace(plain, scratch_layer=True, scratch_parent=parent)
            yield "bubblewrap", replace(layered, summary=_SUMMARIES["overlay"])
        yield "bubblewrap", replace(plain, summary=_SUMMARIES["bubblewrap"])
    else:
        yield "bubblewrap", "bwrap is not installed"
    if base.landlock_abi:
        yield "landlock", replace(base, backend="landlock", summary=_SUMMARIES["landlock"])
    else:
        yield "landlock", "it needs Linux 6.2 or later, with Landlock switched on"


async def _obstacle(sandbox: Sandbox) -> str | None:
    """What keeps a back end from doing its job, if anything does."""
    version = sandbox, await asyncio.to_thread(stamp_of, Path(sandbox.bubblewrap))
    if version in _proven:
        return None
    if not (obstacle := await _try(sandbox)):
        _proven.add(version)
    return obstacle


async def _try(sandbox: Sandbox) -> str | None:
    try:
        top = await asyncio.to_thread(_lay_out, sandbox.scratch_parent)
    except OSError as error:
        return str(error)
    shell = AgentShell(sandbox, _confinement(top), asyncio.Semaphore())
    try:
        result = await shell.run(Command(text=_TRIAL, timeout=20, output_limit=2000))
        changed = await asyncio.to_thread((top / "project/file").exists)
    except ToolError as error:
        return str(error.__cause__).rstrip(".")
    finally:
        await shell.aclose()
        await asyncio.to_thread(remove_tree, top)
    if changed or not result.output.endswith("confined\n"):
        return "it did not confine a trial command"
    if sandbox.scratch_layer and "file" not in result.discarded:
        return "it cannot mount an overlay"
    return None


def _lay_out(parent: Path) -> Path:
    top = Path(tempfile.mkdtemp(prefix="depute-trial-", dir=parent))
    (top / "project/folder").mkdir(parents=True)
    (top / "hidden").mkdir()
    (top / "hidden/file").write_text("visible\n")
    return top


def _confinement(top: Path) -> Confinement:
    return Confinement(
        root=top / "project",
        cwd=top / "project",
        extra_dirs=(),
        read_only=True,
        tmp=top / "tmp",
        outputs=top / "outputs",
        handover=top / "outputs",
        private=(top / "hidden",),
        denied=tuple,
        unwritable=tuple,
        key_variables=frozenset(),
        environ={},
        settings=SandboxSettings(),
    )


def _advice(chosen: Sandbox, obstacles: Mapping[str, str]) -> tuple[str, ...]:
    if chosen.scratch_layer:
        return ()
    advice = [
        f"{name} {'has no scratch layer' if name == chosen.backend else 'is not in force'}: {obstacle}."
        for name, obstacle in obstacles.items()
    ]
    if "bubblewrap" in obstacles:
        advice.append(_GAIN)
    if chosen.backend == "landlock":
        advice.insert(0, "Landlock cannot keep a writing agent's commands from git's hooks or from settings.")
    return tuple(advice)
