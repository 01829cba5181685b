"""What a workflow's own code works out, once in its run."""

import asyncio
from collections.abc import Callable
from typing import Any

import msgspec

from depute.core.calling import call, to_the_end
from depute.core.errors import StorageError, UsageError
from depute.journal.runs import Run
from depute.journal.steps import StoredStep, load_step, save_step


class Notebook:
    def __init__(self, run: Run, prepare: Callable[[], None]) -> None:
        """`prepare` makes the run's folder, and blocks."""
        self._run = run
        self._prepare = prepare
        self._locks: dict[str, asyncio.Lock] = {}

    async def once(
        self, key: str, work: Callable[[], Any], kind: Any, stands: Callable[[Any], bool] = lambda _: True
    ) -> Any:
        """A stored result that no longer `stands` is replaced."""
        async with self._locks.setdefault(checked_key(key), asyncio.Lock()):
            step = await asyncio.to_thread(load_step, self._run, key)
            if step and stands(stored := await _value_of(step, kind)):
                return stored
            # The first run gets what a resumed one would, so a wrong type shows at once.
            return await _value_of(await to_the_end(self._save, key, await call(work)), kind)

    def _save(self, key: str, value: Any) -> StoredStep:
        try:
            step = StoredStep(key, msgspec.to_builtins(value, str_keys=True))
            self._prepare()
            save_step(self._run, step)
        except TypeError as error:
            raise UsageError(f"The result of the step {key!r} cannot be stored as JSON: {error}.") from None
        except OSError as error:
            raise StorageError(f"The step {key!r} cannot be stored: {error.strerror}.") from None
        return step


def checked_key(key: str) -> str:
    if not isinstance(key, str) or not key:
        raise UsageError(f"A step's key is a string that is not empty, not {key!r}.")
    return key


async def _value_of(step: StoredStep, kind: Any) -> Any:
    try:
        return await asyncio.to_thread(msgspec.convert, step.value, kind, str_keys=True)
    except msgspec.ValidationError as error:
        raise UsageError(f"The result of the step {step.key!r} is not of its type: {error}.") from None
