"""Keeps on disk what the engine made of a system prompt, since reading one takes most of a short run."""

import asyncio
import contextlib
import hashlib
import secrets
from pathlib import Path

from depute.core.errors import ModelError
from depute.providers.local.engine import Engine

_KEPT_BYTES = 1 << 30


class Primer:
    """Saved states only save time, so a damaged one or a full disk never fails a request."""

    def __init__(self, engine: Engine, folder: Path, model_file: Path) -> None:
        self._engine = engine
        self._folder = folder
        self._model_file = model_file
        self._primed: set[Path] = set()

    async def prime(self, tokens: list[int]) -> int:
        """Gets the engine past `tokens`, from disk if it can. Returns how many it had to read instead."""
        state = await asyncio.to_thread(self._file_for, tokens)
        if state in self._primed or not tokens:
            return 0
        if self._primed:
            # A new prompt makes the engine put the last conversation aside. A restore would overwrite it.
            await self._engine.read(tokens[:1])
        self._primed.add(state)
        with contextlib.suppress(ModelError):
            await self._engine.state("restore", state.name)
            return 0
        count = await self._engine.read(tokens)
        with contextlib.suppress(ModelError, OSError):
            await self._save(state)
        return count

    def _file_for(self, tokens: list[int]) -> Path:
        version = self._model_file.stat().st_mtime_ns if self._model_file.exists() else None
        key = repr((self._model_file, version, tokens))
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.state"

    async def _save(self, state: Path) -> None:
        draft = state.with_name(f"{secrets.token_hex(8)}.draft")
        try:
            await self._engine.state("save", draft.name)
            await asyncio.to_thread(draft.replace, state)
        finally:
            await asyncio.to_thread(self._tidy, draft)

    def _tidy(self, draft: Path) -> None:
        draft.unlink(missing_ok=True)
        kept = 0
        for file in sorted(self._folder.iterdir(), key=lambda file: file.stat().st_mtime, reverse=True):
            kept += file.stat().st_size
            if kept > _KEPT_BYTES:
                file.unlink()
