"""One budget for a run on many workers.

Each worker keeps a file of what it has spent and what it holds. It writes its own before it reads the
others', so of two that reach for the last of the money, at least one sees the other and steps back.
"""

import asyncio
import os
import random
import time
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from depute.cluster.papers import VERSION
from depute.core.batching import Batched
from depute.core.calling import to_the_end
from depute.core.errors import StorageError
from depute.core.settings import Limits
from depute.core.stored_json import load_json, save_json
from depute.loop.budget import Account, Ceiling, Purse, Spend

_EXCHANGE_SECONDS = 0.5
_ROUNDING = Spend(1e-9, 0)


class _Share(Struct, frozen=True):
    spent: Spend = Spend()
    held: Spend = Spend()
    earmarked: Spend = Spend()
    holders: int = 0
    working: int = 0

    def __add__(self, other: "_Share") -> "_Share":
        return _Share(
            self.spent + other.spent,
            self.held + other.held,
            self.earmarked + other.earmarked,
            self.holders + other.holders,
            self.working + other.working,
        )


class _Claim(Struct, frozen=True):
    shares: tuple[_Share, _Share]
    """Under the run's ceiling, and under the one for models without a price."""
    good_until: float
    """After this, its requests count as paid in full, and nobody waits for its agents."""
    is_final: bool = False

    def standing(self) -> tuple[_Share, ...]:
        is_current = time.time() < self.good_until
        return self.shares if is_current else tuple(_Share(each.spent + each.held) for each in self.shares)


class _Joint:
    """A ceiling with the other workers' shares counted in."""

    def __init__(self, ceiling: Ceiling) -> None:
        self.ceiling = ceiling
        self.others = _Share()
        self._stand_in = Account((), (), asyncio.Event(), int)

    @property
    def own(self) -> _Share:
        ceiling, others = self.ceiling, self.others
        holders = ceiling.holders - others.holders
        return _Share(
            ceiling.settled,
            ceiling.held - others.held if holders else Spend(),
            ceiling.earmarked - others.earmarked,
            holders,
            len(ceiling.working) - bool(others.working),
        )

    @property
    def is_overdrawn(self) -> bool:
        ceiling = self.ceiling
        return bool(self.own.holders) and not (ceiling.held + ceiling.earmarked).fits(
            ceiling.unspent + _ROUNDING
        )

    def learn(self, others: _Share) -> None:
        ceiling, own = self.ceiling, self.own
        ceiling.unspent -= others.spent - self.others.spent
        ceiling.held, ceiling.holders = own.held + others.held, own.holders + others.holders
        ceiling.earmarked = own.earmarked + others.earmarked
        (ceiling.working.add if others.working else ceiling.working.discard)(self._stand_in)
        self.others = others


class Pool:
    def __init__(self, folder: Path, limits: Limits, unpriced_tokens: int) -> None:
        self.purse = Purse(limits.max_budget_usd, limits.max_tokens)
        self.purse.confirm = self._confirm
        self.unpriced = Ceiling(None, unpriced_tokens, Spend())
        self.parts = 0
        """How many draw on it here."""
        self._joints = _Joint(self.purse.ceiling), _Joint(self.unpriced)
        self._file = folder / f"{os.urandom(6).hex()}.json"
        self._patience = limits.heartbeat_seconds
        self._final: dict[str, _Claim] = {}
        self._is_closing = False
        self.exchange = Batched(self._exchange)
        """Raises `StorageError`."""
        self._beating = asyncio.create_task(self._beat())

    async def aclose(self) -> None:
        self._is_closing = True
        self._beating.cancel()
        with suppress(StorageError):
            await self.exchange()

    async def _confirm(self) -> bool:
        await self.exchange()
        return not any(each.is_overdrawn for each in self._joints)

    async def _beat(self) -> None:
        while True:
            # At odd times, or two that stepped back for each other would meet again.
            await asyncio.sleep(_EXCHANGE_SECONDS * random.uniform(0.5, 1.5))
            if self.parts:
                with suppress(StorageError):
                    await self.exchange()
                self.purse.changed.set()
                self.purse.changed.clear()

    async def _exchange(self) -> None:
        priced, unpriced = self._joints
        own = _Claim((priced.own, unpriced.own), time.time() + self._patience, self._is_closing)
        try:
            others = [each.standing() for each in await to_the_end(self._write_and_read, own)]
        except OSError as error:
            raise StorageError(
                f"The run's budget cannot be kept in {self._file}: {error.strerror}."
            ) from None
        for place, joint in enumerate(self._joints):
            joint.learn(sum((each[place] for each in others), _Share()))
        self.purse.elsewhere = max(self.parts - 1, 0) + priced.others.working

    def _write_and_read(self, own: _Claim) -> list[_Claim]:
        if own.is_final and not self._file.exists():  # Another run may have a deleted one's name by now.
            return []
        folder = self._file.parent
        folder.mkdir(exist_ok=True)  # Never the run's own, which may have been deleted.
        save_json(self._file, own, VERSION)
        names = (each for each in os.listdir(folder) if each != self._file.name and not each.startswith("."))
        claims = {name: self._final.get(name) or load_json(folder / name, _Claim, VERSION) for name in names}
        self._final = {name: claim for name, claim in claims.items() if claim.is_final}
        return list(claims.values())
