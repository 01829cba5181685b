"""Enforces a policy with Landlock, which needs nothing installed.

Landlock only grants, and a grant covers all that lies beneath its path. To leave a hole in a folder,
everything around the hole is granted piece by piece.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from depute.workspace.sandbox import seccomp
from depute.workspace.sandbox.launcher import kernel
from depute.workspace.sandbox.launcher.restrict import LANDLOCK_CREATE_RULESET
from depute.workspace.sandbox.policy import EVERYTHING, Access, Policy
from depute.workspace.sandbox.process import Launch

# The first version of Landlock's interface that governs each of these.
TRUNCATION_ABI = 3
SIGNALS_ABI = 6
SOCKETS_ABI = 9

_EXECUTE, _WRITE_FILE, _READ_FILE, _LIST = 1 << 0, 1 << 1, 1 << 2, 1 << 3
_REMOVE_AND_MAKE = sum(1 << bit for bit in range(4, 13))
_MOVE, _TRUNCATE, _CONNECT = 1 << 13, 1 << 14, 1 << 16
_READ = _EXECUTE | _READ_FILE | _LIST
_WRITE = _WRITE_FILE | _TRUNCATE | _REMOVE_AND_MAKE | _MOVE
_SCOPE_ABSTRACT_SOCKETS, _SCOPE_SIGNALS = 1 << 0, 1 << 1

# The rest of /dev has the user's terminals, other programs' shared memory, and for root the disks.
_DEVICES = tuple(Path("/dev", name) for name in ("full", "null", "random", "tty", "urandom", "zero"))

Grant = tuple[Path, int]


def usable_abi() -> int:
    """The version of Landlock in this kernel, or zero if there is none that can keep a file whole."""
    try:
        abi = kernel.syscall(LANDLOCK_CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0
    return abi if abi >= TRUNCATION_ABI else 0


def guards_sockets(abi: int) -> bool:
    """Whether Landlock tells a command's own unix sockets from those of outside programs."""
    return abi >= SOCKETS_ABI


def launch(abi: int, policy: Policy) -> Launch:
    writable = list(_writable(policy))
    grants = [*_readable(policy), *((path, _WRITE) for path in writable)]
    grants += [(device, _READ | _WRITE) for device in _DEVICES]
    handled, scopes, program, broker = _READ | _WRITE, 0, None, None
    if not policy.ordinary:
        scopes_signals = abi >= SIGNALS_ABI
        scopes = _SCOPE_SIGNALS if scopes_signals else 0
        if guards_sockets(abi) and not policy.network:
            handled |= _CONNECT
            scopes |= _SCOPE_ABSTRACT_SOCKETS
        program = seccomp.beside_landlock(
            network=policy.network, unix=guards_sockets(abi), signals_scoped=scopes_signals
        )
        broker = {"calls": seccomp.brokered_calls(), "writable": [os.fsencode(path) for path in writable]}
    return Launch(
        cwd=policy.cwd,
        environ=policy.environ_naming_index(),
        restrictions={"landlock": _ruleset(handled, scopes, grants), "seccomp": program},
        broker=broker,
    )


def outside_programs_ruleset(abi: int, writable: Iterable[Path], *, network: bool) -> object:
    """Closes outside programs' named pipes and sockets, and leaves all else to the mounts."""
    handled = _WRITE_FILE | _MOVE | (_CONNECT if guards_sockets(abi) and not network else 0)
    return _ruleset(handled, 0, [(path, _WRITE_FILE | _MOVE) for path in writable])


def _ruleset(handled: int, scopes: int, grants: Iterable[Grant]) -> object:
    """Each grant has its rights for a folder, and the fewer that the kernel accepts for a file."""
    of_files = _EXECUTE | _READ_FILE | _WRITE_FILE | _TRUNCATE
    return handled, scopes, [(os.fsencode(path), rights, rights & of_files) for path, rights in grants]


def _readable(policy: Policy) -> Iterator[Grant]:
    holes = {*policy.paths(Access.HIDDEN), *([] if policy.ordinary else [Path("/dev")])}
    for top in policy.paths(Access.READ, Access.WRITE):
        yield from ((path, _READ) for path in _around(top, holes))
        # A project must be listable even though that shows the names in its hidden folders.
        if top != EVERYTHING and (
            top in policy.projects or not any(top in hole.parents and hole.is_dir() for hole in holes)
        ):
            yield top, _LIST


def _writable(policy: Policy) -> Iterator[Path]:
    guarded = set(policy.paths(Access.HIDDEN, Access.READ))
    for top in policy.paths(Access.WRITE):
        # No file can be made beside a hole, so holes in a project would stop git and most builds.
        yield from _around(top, set(policy.private) if top in policy.projects else guarded)


def _around(top: Path, holes: set[Path]) -> Iterator[Path]:
    """The fewest paths that cover what is in `top`, less the holes."""
    above_holes = {parent for hole in holes for parent in hole.parents}
    pending = [top]
    while pending:
        path = pending.pop()
        if path not in above_holes:
            yield path
            continue
        with suppress(OSError), os.scandir(path) as entries:
            pending += {path / entry.name for entry in entries if not entry.is_symlink()} - holes
