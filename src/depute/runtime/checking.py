"""Running the user's check. It runs code that an agent may have written, so it is confined as one is."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from depute.core.agent import Agent
from depute.core.calling import to_the_end
from depute.core.check import Check
from depute.core.errors import IsolationError, ToolError, UsageError
from depute.core.links import real_path
from depute.core.places import Places
from depute.core.shell import Command
from depute.core.text import first_few, well_formed
from depute.core.tools import Runs
from depute.permissions.decision import Decision
from depute.permissions.policy import Policy
from depute.permissions.terms import Terms
from depute.runtime.access import Bounds, resolve_access
from depute.runtime.confining import confinement_under, run_alone
from depute.runtime.copying import make_copy
from depute.runtime.services import Services
from depute.runtime.site import Site
from depute.runtime.siting import places_at
from depute.runtime.unreadable import is_unreadable
from depute.workspace.isolation import saving
from depute.workspace.isolation.layout import Copy
from depute.workspace.sandbox import Sandbox
from depute.workspace.sandbox.confinement import Isolation
from depute.workspace.sandbox.folders import remove_tree
from depute.workspace.sandbox.versions import is_committed

OUTPUT_BYTES = 8000
_MOST_NAMES = 5


class _Ground(Struct, frozen=True):
    """Where a check runs."""

    places: Places
    isolation: Isolation | None = None
    conflicts: tuple[str, ...] = ()


async def vet(command: str, services: Services) -> None:
    """Raises `UsageError` if `command` could not be run as a check."""
    if not isinstance(command, str) or not command.strip() or "\0" in command:
        raise UsageError(f"A check is a shell command, such as 'pytest -q', not {command!r}.")
    sandbox, setup = await services.sandbox(), services.setup
    if sandbox.backend != "none":
        return
    if resolve_access(Agent(name="check"), None, setup, Bounds()).mode == "bypassPermissions":
        return
    decision = await asyncio.to_thread(_decide, Runs(command), sandbox, services)
    if decision.verdict != "allow":
        how = f"To run it all the same, add {decision.grant or '--allowedTools Bash'}."
        raise UsageError(
            f"No sandbox is in force, so `{command}` would run agents' code with all your rights. "
            f"`depute doctor` says how to get one. {how if decision.routine else f'Also, {decision.reason}.'}"
        )


async def check(command: str, copies: Sequence[str], services: Services) -> Check:
    """On the work in the last of `copies`, as `Site` lists them, or else on the user's files."""
    await vet(command, services)
    sandbox, seconds = await services.sandbox(), services.setup.settings.limits.check_seconds
    network = await asyncio.to_thread(_decide, Runs(command, network=True), sandbox, services)
    wanted = Command(
        text=command, timeout=seconds, output_limit=OUTPUT_BYTES, network=network.verdict == "allow"
    )
    try:
        async with services.checks, _ground(copies, services) as ground, _throwaway_folder() as folder:
            # With no layer to take its writes, it can still have a copy that is thrown away.
            writes = ground.isolation is not None and not sandbox.scratch_layer
            policy = await asyncio.to_thread(_policy, ground.places, folder, sandbox, services, writes=writes)
            result = await run_alone(
                wanted, sandbox, confinement_under(lambda: policy, ground.isolation, services)
            )
    except (IsolationError, ToolError, OSError) as error:
        raise UsageError(f"The check `{command}` could not be run: {str(error).removesuffix('.')}.") from None
    lines = [result.output.rstrip()]
    if result.exit_code is None:
        lines.append(f"[Ended at its time limit of {seconds:g} s, which `check_seconds` in settings raises.]")
    if ground.conflicts:
        names = first_few(ground.conflicts, _MOST_NAMES)
        lines.append(f"[The project has changed, and the work now conflicts with it in {names}.]")
    output = services.hide_keys(well_formed("\n".join(filter(None, lines))))
    return Check(well_formed(command), result.exit_code, output)


def _decide(access: Runs, sandbox: Sandbox, services: Services) -> Decision:
    policy = _policy(services.setup.places, Path(os.devnull), sandbox, services, writes=False)
    return policy.decide("Bash", {"command": access.command}, access)


def _policy(places: Places, folder: Path, sandbox: Sandbox, services: Services, *, writes: bool) -> Policy:
    """Its mode is fixed, since only a rule that names the command may grant the network. Blocks."""
    setup, users = services.setup, places.users
    terms = Terms(
        mode="default",
        read_only=not writes,
        sandboxed=sandbox.backend != "none",
        guards_paths=sandbox.confines_writers,
        rules=setup.rules,
        only=(),
        places=replace(places, extra_dirs=()) if writes else places,
        tmp=folder / "tmp",
        outputs=folder / "outputs",
        handover=folder / "outputs",
        readable=(*setup.shelf.folders, *setup.lent, *(places.extra_dirs if writes else ())),
        committed=partial(is_committed, projects=(users.root, *users.extra_dirs), environ=setup.environ),
    )
    return Policy(terms)


@asynccontextmanager
async def _ground(copies: Sequence[str], services: Services) -> AsyncIterator[_Ground]:
    """Isolated work is checked in a copy of its own, which is never saved."""
    setup = services.setup
    if not copies:
        yield _Ground(setup.places)
        return
    site = Site((*copies, f"check-{copies[-1]}"))
    places = await places_at(site, services)
    copy = Copy.around(places.root)

    def make() -> _Ground:
        beginning, conflicts = make_copy(
            site.copies,
            services,
            name="check",
            is_denied=is_unreadable(setup),
            can_mount=places.is_mounted,
            base_ref=None,
        )
        return _Ground(places, copy.isolation(beginning), tuple(conflicts))

    async with services.copies[copy.agent].turn:
        try:
            async with AsyncExitStack() as sources:
                for each in copies:
                    await sources.enter_async_context(services.copies[each].turn)
                ground = await to_the_end(make)
            yield ground
        finally:
            await to_the_end(saving.remove, copy, services.keeper, setup.places.root)


@asynccontextmanager
async def _throwaway_folder() -> AsyncIterator[Path]:
    folder = await to_the_end(lambda: real_path(tempfile.mkdtemp(prefix="depute-check-")))
    try:
        yield folder
    finally:
        await to_the_end(remove_tree, folder)
