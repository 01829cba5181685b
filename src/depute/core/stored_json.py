"""Small JSON files that carry the version of their format."""

import json
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from depute.core.errors import StorageError
from depute.core.replacing import replace_file

_T = TypeVar("_T")


def save_json(path: Path, value: msgspec.Struct, version: int) -> None:
    replace_file(path, as_json(value, version), 0o600, durable=False)


def as_json(value: msgspec.Struct, version: int) -> bytes:
    # The standard library's JSON keeps a path that is not UTF-8.
    return json.dumps({"version": version, **msgspec.to_builtins(value)}).encode()


def load_json(path: Path, kind: type[_T], version: int) -> _T:
    """Raises `StorageError`, or `OSError`."""
    try:
        fields = msgspec.convert(json.loads(path.read_bytes()), dict[str, Any])
        if fields.get("version") != version:
            raise StorageError(f"{path} has a later format. Upgrade depute to read it.")
        return msgspec.convert(fields, kind)
    except (ValueError, RecursionError) as error:
        raise StorageError(f"{path} is damaged: {error}.") from None
