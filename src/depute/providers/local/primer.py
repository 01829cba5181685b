"""Keeps on disk what the engine made of a system prompt, since reading one takes most of a short run."""

import asyncio
import contextlib
import hashlib
import secrets
from pathlib import Path

from depute.core.errors import ModelError
from depute.providers.local.engine import Engine

_KEPT_BYTES = 1 << 30
# A prompt ends with what changes from run to run, such as the folder and the date. So a state is filed
# under the prompt's start, and the engine goes on from wherever the two part.
_IDENTIFYING_CHARACTERS = 400


class Primer:
    def __init__(self, engine: Engine, folder: Path, model_file: Path) -> None:
        self._engine = engine
        self._folder = folder
        self._model_file = model_file
        self._primed: set[str] = set()

    async def prime(self, tools: str, system: str, tokens: list[int]) -> int:
        """Has the engine read `tokens`, from disk if it can. Returns how many it had to work through."""
        identity = tools + system[:_IDENTIFYING_CHARACTERS]
        if identity in self._primed:
            return 0
        self._primed.add(identity)
        # The states only save time, so a full disk or a damaged one must not fail the request.
        with contextlib.suppress(OSError, ModelError):
            state = await asyncio.to_thread(self._file_for, identity)
            with contextlib.suppress(ModelError):
                await self._engine.state("restore", state.name)
            fresh = await self._engine.read(tokens)
            if fresh > 1:  # the engine always works through the last token
                await self._save(state)
            return fresh
        return 0

    def _file_for(self, identity: str) -> Path:
        model = self._model_file.stat()
        key = repr((self._model_file, model.st_size, model.st_mtime_ns, identity))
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
