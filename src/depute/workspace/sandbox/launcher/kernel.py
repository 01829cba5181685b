"""The Linux calls that Python does not wrap."""

import _ctypes
import posix
import sys


class _Word(_ctypes._SimpleCData):  # type: ignore[type-arg]
    _type_ = "l"


class _Byte(_ctypes._SimpleCData):  # type: ignore[type-arg]
    _type_ = "c"


class _Function(_ctypes.CFuncPtr):
    _flags_ = _ctypes.FUNCFLAG_CDECL | _ctypes.FUNCFLAG_USE_ERRNO
    _restype_ = _Word


class _Libc:
    _handle = _ctypes.dlopen(None)  # type: ignore[arg-type]


def libc(name: str, *arguments: int | bytearray | None) -> int:
    """Calls a function that returns an int. A bytearray goes by its address."""
    words = [_Word(address(each) if isinstance(each, bytearray) else each or 0) for each in arguments]
    result: int = _Function((name, _Libc))(*words)  # type: ignore[arg-type]
    if result & 0xFFFFFFFF == 0xFFFFFFFF:
        error = _ctypes.get_errno()
        raise OSError(error, f"{name}: {posix.strerror(error)}")
    return result


def syscall(number: int, *arguments: int | bytearray | None) -> int:
    return libc("syscall", number, *arguments)


def prctl(option: int, value: int) -> None:
    libc("prctl", option, value, 0, 0, 0)


def address(buffer: bytearray) -> int:
    return _ctypes.addressof(_Byte.from_buffer(buffer))


def pack(*fields: tuple[int, int]) -> bytearray:
    """A C structure, from the size in bytes and the value of each field."""
    return bytearray().join(value.to_bytes(size, sys.byteorder, signed=value < 0) for size, value in fields)


def unpack(data: bytes | bytearray, offset: int, size: int) -> int:
    return int.from_bytes(data[offset : offset + size], sys.byteorder, signed=True)
