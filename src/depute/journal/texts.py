"""Texts that are too long for a conversation, kept where an agent can read them."""

import asyncio
import hashlib
from pathlib import Path

from depute.core.errors import StorageError


async def keep(folder: Path, text: str, prefix: str = "") -> Path:
    """Raises `StorageError`."""

    def write() -> Path:
        data = text.encode()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = folder / f"{prefix}{hashlib.blake2b(data, digest_size=6).hexdigest()}.txt"
        path.write_bytes(data)
        return path

    try:
        return await asyncio.to_thread(write)
    except OSError as error:
        raise StorageError(f"A long text could not be saved in {folder}: {error.strerror}.") from None
