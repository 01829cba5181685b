"""Gives up rights for good, in this process and in all that it starts."""

import posix

from depute.workspace.sandbox.launcher.kernel import address, libc, pack, prctl, syscall

LANDLOCK_CREATE_RULESET, _LANDLOCK_ADD_RULE, _LANDLOCK_RESTRICT_SELF = 444, 445, 446
_SECCOMP = {"x86_64": 317, "aarch64": 277}

_PR_SET_DUMPABLE, _PR_SET_NO_NEW_PRIVS = 4, 38
_CAPABILITY_VERSION_3 = 0x20080522
_RULE_PATH_BENEATH = 1
_SET_MODE_FILTER, _NEW_LISTENER = 1, 8
_FILE_TYPE, _FOLDER = 0o170000, 0o040000

Ruleset = tuple[int, int, list[tuple[bytes, int, int]]]
"""The rights to govern, the scopes, and each path with its rights as a folder and as a file."""


def drop_privileges() -> None:
    """With its capabilities, root reads other processes' environments through Landlock."""
    prctl(_PR_SET_NO_NEW_PRIVS, 1)
    libc("capset", pack((4, _CAPABILITY_VERSION_3), (4, 0)), bytearray(24))
    prctl(_PR_SET_DUMPABLE, 0)  # The launcher has no filter, so a command must not be able to trace it.


def restrict(*, landlock: Ruleset | None, seccomp: bytes | None, listen: bool) -> int:
    """With `listen`, returns the descriptor on which the filter puts its questions."""
    if landlock:
        _apply_landlock(*landlock)
    if not seccomp:
        return 0
    program = bytearray(seccomp)
    header = pack((8, len(program) // 8), (8, address(program)))
    return syscall(_SECCOMP[posix.uname().machine], _SET_MODE_FILTER, _NEW_LISTENER * listen, header)


def _apply_landlock(handled: int, scopes: int, grants: list[tuple[bytes, int, int]]) -> None:
    attributes = pack((8, handled), (8, 0), (8, scopes))
    ruleset = syscall(LANDLOCK_CREATE_RULESET, attributes, len(attributes), 0)
    for path, as_folder, as_file in grants:
        try:
            target = posix.open(path, posix.O_PATH | posix.O_NOFOLLOW)
        except OSError:
            continue  # It has gone since it was listed.
        rights = as_folder if posix.fstat(target).st_mode & _FILE_TYPE == _FOLDER else as_file
        if rights:
            syscall(_LANDLOCK_ADD_RULE, ruleset, _RULE_PATH_BENEATH, pack((8, rights), (4, target)), 0)
        posix.close(target)
    syscall(_LANDLOCK_RESTRICT_SELF, ruleset, 0)
    posix.close(ruleset)
