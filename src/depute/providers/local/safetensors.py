"""Reads safetensors files a few rows at a time. The format's own library cannot give BF16 to numpy."""

import math
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from depute.core.errors import UsageError

_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    dtype: str
    file: Path
    offset: int

    @property
    def row_length(self) -> int:
        return math.prod(self.shape[1:])

    def rows(self, start: int, count: int) -> NDArray[np.float32]:
        """Up to `count` rows from row `start`."""
        stored = np.dtype(_STORED_AS[self.dtype])
        count = min(count, self.shape[0] - start)
        offset = self.offset + start * self.row_length * stored.itemsize
        values = np.fromfile(self.file, stored, count * self.row_length, offset=offset)
        if self.dtype == "BF16":  # the upper half of a float32
            values = (values.astype(np.uint32) << 16).view(np.float32)
        return values.astype(np.float32, copy=False).reshape(count, *self.shape[1:])


def list_tensors(file: Path) -> list[Tensor]:
    with file.open("rb") as stream:
        header_size = int.from_bytes(stream.read(8), "little")
        header = msgspec.json.decode(stream.read(min(header_size, file.stat().st_size)))
    header.pop("__metadata__", None)
    if unknown := {entry["dtype"] for entry in header.values()} - _STORED_AS.keys():
        raise UsageError(
            f"{file.name} holds {min(unknown)} weights; only BF16, F16 and F32 can be converted."
        )
    return [
        Tensor(name, tuple(entry["shape"]), entry["dtype"], file, 8 + header_size + entry["data_offsets"][0])
        for name, entry in header.items()
    ]
