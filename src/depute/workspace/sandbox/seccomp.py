"""System call filters, for what neither mounts nor Landlock govern."""

import errno
import os
import socket
import struct
from collections.abc import Iterable, Mapping
from functools import cache

# For each processor: its column in the table below, and its name in the kernel's audit interface.
_PROCESSORS = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
_NUMBERS: dict[str, tuple[int, int | None]] = {
    "add_key": (248, 217),
    "chmod": (90, None),
    "chown": (92, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "fchown": (93, 55),
    "fchownat": (260, 54),
    "fcntl": (72, 25),
    "file_setattr": (469, 469),
    "fremovexattr": (199, 16),
    "fsetxattr": (190, 7),
    "futimesat": (261, None),
    "io_uring_setup": (425, 425),
    "ioctl": (16, 29),
    "ioprio_set": (251, 30),
    "keyctl": (250, 219),
    "kill": (62, 129),
    "lchown": (94, None),
    "lremovexattr": (198, 15),
    "lsetxattr": (189, 6),
    "mq_open": (240, 180),
    "mq_unlink": (241, 181),
    "msgctl": (71, 187),
    "msgget": (68, 186),
    "msgrcv": (70, 188),
    "msgsnd": (69, 189),
    "pidfd_send_signal": (424, 424),
    "prlimit64": (302, 261),
    "removexattr": (197, 14),
    "removexattrat": (466, 466),
    "request_key": (249, 218),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
    "sched_setaffinity": (203, 122),
    "sched_setattr": (314, 274),
    "sched_setparam": (142, 118),
    "sched_setscheduler": (144, 119),
    "semctl": (66, 191),
    "semget": (64, 190),
    "semop": (65, 193),
    "semtimedop": (220, 192),
    "setpriority": (141, 140),
    "setxattr": (188, 5),
    "setxattrat": (463, 463),
    "shmat": (30, 196),
    "shmctl": (31, 195),
    "shmget": (29, 194),
    "socket": (41, 198),
    "socketpair": (53, 199),
    "tgkill": (234, 131),
    "tkill": (200, 130),
    "utime": (132, None),
    "utimensat": (280, 88),
    "utimes": (235, None),
}

_KEYRING = "add_key keyctl request_key"
_SHARED_IPC = """
    mq_open mq_unlink msgctl msgget msgrcv msgsnd semctl semget semop semtimedop shmat shmctl shmget
"""
_ATTRIBUTES = """
    file_setattr fremovexattr fsetxattr lremovexattr lsetxattr removexattr removexattrat setxattr setxattrat
"""
_METADATA = "chmod chown fchmod fchmodat fchmodat2 fchown fchownat lchown utimensat"
_OLD_TIME_CALLS = "futimesat utime utimes"
_SIGNALS = "kill rt_sigqueueinfo rt_tgsigqueueinfo tgkill tkill"
_TUNING = "prlimit64 sched_setaffinity sched_setattr sched_setparam sched_setscheduler"

_F_SETOWN, _F_SETOWN_EX, _FIOSETOWN, _SIOCSPGRP = 8, 15, 0x8901, 0x8902
_TERMINAL_IOCTLS, _SOCKET_IOCTLS = 0x5400, 0x8900
_AF_NETLINK = 16
_FIRST_X32_CALL = 0x40000000

# Classic BPF, over the kernel's `seccomp_data`.
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER_OFFSET, _PROCESSOR_OFFSET, _ARGUMENTS_OFFSET = 0, 4, 16
_INSTRUCTION = struct.Struct("HBBI")


def _step(operation: int, operand: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return _INSTRUCTION.pack(operation, skip_if_true, skip_if_false, operand)


def _fail(error: int) -> bytes:
    return _step(_RETURN, 0x00050000 | error)


_ALLOW = _step(_RETURN, 0x7FFF0000)
_ASK_BROKER = _step(_RETURN, 0x7FC00000)
_REFUSE = _fail(errno.EPERM)
_ABSENT = _fail(errno.ENOSYS)


def supported() -> bool:
    return os.uname().machine in _PROCESSORS and struct.calcsize("P") == 8


def _number(name: str) -> int | None:
    return _NUMBERS[name][_PROCESSORS[os.uname().machine][0]]


@cache
def brokered_calls() -> dict[int | None, str]:
    return {_number(name): name for name in f"{_METADATA} {_SIGNALS}".split()}


@cache
def beside_namespaces(*, network: bool, unix: bool) -> bytes:
    """A network namespace has a loopback of its own, but does not cover every family of sockets."""
    families = (socket.AF_INET, socket.AF_INET6, _AF_NETLINK)
    return _program(_common() | ({} if network else _sockets(families, unix=unix)))


@cache
def beside_landlock(*, network: bool, unix: bool, signals_scoped: bool) -> bytes:
    """Without namespaces, a command shares processes, IPC and files' metadata with everything else."""
    rules = _common() | ({} if network else _sockets((), unix=unix))
    rules |= _each(f"{_SHARED_IPC} {_OLD_TIME_CALLS}", _REFUSE)
    rules |= _each(_ATTRIBUTES, _fail(errno.ENOTSUP))  # Programs that copy files carry on after this one.
    rules |= _each(_METADATA, _ASK_BROKER)
    rules |= _each(_TUNING, _if_argument(0, [0], _ALLOW, _REFUSE))
    for name, one_process in (("setpriority", 0), ("ioprio_set", 1)):
        rules[name] = _if_argument(0, [one_process], _if_argument(1, [0], _ALLOW, _REFUSE), _REFUSE)
    # File systems have ioctls that change a file through a descriptor opened for reading.
    harmless = _if_argument(1, [_TERMINAL_IOCTLS, _SOCKET_IOCTLS], _ALLOW, _fail(errno.ENOTTY), mask=0xFF00)
    rules["ioctl"] = _if_argument(1, [_FIOSETOWN, _SIOCSPGRP], _REFUSE, harmless)
    if not signals_scoped:
        rules |= _each(_SIGNALS, _ASK_BROKER)
        rules["pidfd_send_signal"] = _ABSENT
        rules["fcntl"] = _if_argument(1, [_F_SETOWN, _F_SETOWN_EX], _REFUSE, _ALLOW)
    return _program(rules)


def _common() -> dict[str, bytes]:
    # What io_uring does on a command's behalf passes no filter.
    return _each(_KEYRING, _REFUSE) | {"io_uring_setup": _ABSENT}


def _sockets(families: tuple[int, ...], *, unix: bool) -> dict[str, bytes]:
    rules = {"socket": _if_argument(0, [*families, *([socket.AF_UNIX] if unix else [])], _ALLOW, _REFUSE)}
    # One of a pair of datagram sockets can still send to any address.
    connected = _if_argument(1, [socket.SOCK_STREAM, socket.SOCK_SEQPACKET], _ALLOW, _REFUSE, mask=0xF)
    return rules | {"socketpair": _if_argument(0, [socket.AF_UNIX], _ALLOW if unix else connected, _REFUSE)}


def _each(names: str, action: bytes) -> dict[str, bytes]:
    return dict.fromkeys(names.split(), action)


def _if_argument(
    position: int, values: Iterable[int], then: bytes, otherwise: bytes, mask: int = 0xFFFFFFFF
) -> bytes:
    """Tests the low half of an argument, which is all that the kernel reads of these."""
    load = _step(_LOAD, _ARGUMENTS_OFFSET + 8 * position) + _step(_AND, mask)
    return load + b"".join(_if_equal(value, then) for value in values) + otherwise


def _if_equal(value: int, then: bytes) -> bytes:
    return _step(_IF_EQUAL, value, skip_if_false=len(then) // _INSTRUCTION.size) + then


def _program(rules: Mapping[str, bytes]) -> bytes:
    """The calls of 32-bit programs have other numbers, so all of those are refused."""
    native = _PROCESSORS[os.uname().machine][1]
    numbered = ((_number(name), action) for name, action in rules.items())
    return b"".join(
        [
            _step(_LOAD, _PROCESSOR_OFFSET) + _step(_IF_EQUAL, native, skip_if_true=1) + _ABSENT,
            _step(_LOAD, _NUMBER_OFFSET) + _step(_IF_AT_LEAST, _FIRST_X32_CALL, skip_if_false=1) + _ABSENT,
            *(_if_equal(call, action) for call, action in numbered if call is not None),
            _ALLOW,
        ]
    )
