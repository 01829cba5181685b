"""One ledger for a run. A request holds its worst case under every ceiling above it before it is sent."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext

from msgspec import Struct


class Spend(Struct, frozen=True):
    usd: float = 0
    tokens: float = 0

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(self.usd + other.usd, self.tokens + other.tokens)

    def __sub__(self, other: "Spend") -> "Spend":
        return Spend(self.usd - other.usd, self.tokens - other.tokens)

    def fits(self, room: "Spend") -> bool:
        return self.usd <= room.usd and self.tokens <= room.tokens

    def within(self, room: "Spend") -> "Spend":
        return Spend(max(0, min(self.usd, room.usd)), max(0, min(self.tokens, room.tokens)))

    def times_in(self, room: "Spend") -> float:
        return min(room.tokens / self.tokens, room.usd / self.usd if self.usd > 0 else math.inf)


class Ceiling:
    """The limit of a run, or of one agent with its descendants."""

    def __init__(self, usd: float | None, tokens: int | None, spent: Spend) -> None:
        self.unspent = Spend(usd or math.inf, tokens or math.inf) - spent
        self.half = Spend(self.unspent.usd / 2, self.unspent.tokens / 2)
        self.settled = Spend()
        """What was spent under it in this process."""
        self.held = Spend()
        """By requests under way. Most of it comes back."""
        self.earmarked = Spend()
        """For the last turns of agents that have begun."""
        self.holders = 0
        self.working: set[Account] = set()
        """Those who wait for nobody, and so will settle or end."""
        self.resting: dict[Account, None] = {}
        """Those who wait for their children, in the order that they began to."""

    def raise_by(self, more: Spend) -> None:
        self.unspent += more
        self.half += Spend(more.usd / 2, more.tokens / 2)


class Purse:
    """The ceiling of a run. Several runs can share one."""

    def __init__(self, usd: float | None, tokens: int | None, spent: Spend | None = None) -> None:
        self.ceiling = Ceiling(usd, tokens, spent or Spend())
        self.changed = asyncio.Event()
        self.elsewhere = 0
        """How many agents of other runtimes draw on it, where that is known."""
        self.confirm: Callable[[], Awaitable[bool]] | None = None
        """Where other processes draw on it: whether what has just been held still fits beside theirs."""


class Account:
    """One agent's dealings with the ceilings above it."""

    def __init__(
        self,
        lineage: Sequence[str],
        ceilings: Sequence[Ceiling],
        changed: asyncio.Event,
        at_once: Callable[[], int],
    ) -> None:
        """`lineage` has the agent's id and then its ancestors'. `changed` is shared by the whole run."""
        self._lineage = lineage
        self._at_once = at_once
        self._ceilings = ceilings
        self._changed = changed
        self.earmark = Spend()
        self.queueing: Callable[[], AbstractContextManager[None]] = nullcontext
        """Is entered for each wait."""
        self.appeal: Callable[[Spend], Awaitable[bool]] | None = None
        """Asks the user to raise the run's limits, so that this much can be spent."""
        self.confirm: Callable[[], Awaitable[bool]] | None = None
        """That of the run's purse."""

    @property
    def unspent(self) -> Spend:
        return _least(each.unspent for each in self._ceilings)

    @property
    def available(self) -> Spend:
        """What is unspent, less what others keep for their last turns."""
        return _least(map(self._available_under, self._ceilings))

    @property
    def own_usd(self) -> float:
        """What is available under every ceiling but the last, which is the run's."""
        return min((self._available_under(each).usd for each in self._ceilings[:-1]), default=math.inf)

    @property
    def stake(self) -> Spend:
        """What one request should hold at most, so that a crash, which forfeits every hold, leaves half."""
        unspent, agents = self.unspent, self._at_once()
        parts = 2 * agents if agents > 1 else 1
        return Spend(unspent.usd / parts, unspent.tokens / parts)

    def shortfall(self, needed: Spend, ceiling: Ceiling) -> Spend:
        """What is lacking under one ceiling."""
        lack = needed - self._available_under(ceiling) if ceiling in self._ceilings else Spend()
        return Spend(max(0, lack.usd), max(0, lack.tokens))

    async def gets_more(self, needed: Spend) -> bool:
        """An agent's own limit is its author's, and is not put to the user."""
        if not self.appeal or needed.fits(self.available) or needed.usd > self.own_usd:
            return False
        with self.queueing():
            is_granted = await self.appeal(needed)
        self._announce()
        return is_granted

    def _available_under(self, ceiling: Ceiling) -> Spend:
        return ceiling.unspent - (ceiling.earmarked - self.earmark)

    def set_aside(self, earmark: Spend) -> None:
        for each in self._ceilings:
            each.earmarked += earmark - self.earmark
        self.earmark = earmark

    def may_get_more(self, needed: Spend) -> bool:
        """Whether only others' earmarks stand in the way, and one who has such an earmark may yet end."""
        short = [each for each in self._ceilings if not needed.fits(self._available_under(each))]
        return bool(short) and all(needed.fits(each.unspent) and each.working - {self} for each in short)

    def make_room(self, needed: Spend) -> None:
        """So many parents can be waiting that their earmarks leave nothing for the work that they wait for.

        Past half of a ceiling, they give those up. A top agent and this one's ancestors keep theirs.
        """
        for ceiling in self._ceilings:
            for other in reversed(ceiling.resting):
                if needed.fits(self._available_under(ceiling)) or ceiling.earmarked.fits(ceiling.half):
                    break
                if other._lineage[1:] and other._lineage[0] not in self._lineage:
                    other.set_aside(Spend())

    def try_to_hold(self, worst: Spend, earmark: Spend) -> bool:
        """Fails only while another request is under way, so the caller must know that it is affordable."""
        crowded = (each for each in self._ceilings if each.holders)
        if not all((worst + earmark).fits(self._available_under(each) - each.held) for each in crowded):
            return False
        self.set_aside(earmark)
        for each in self._ceilings:
            each.held += worst
            each.holders += 1
            each.working.add(self)
            each.resting.pop(self, None)
        return True

    def settle(self, held: Spend, spent: Spend) -> None:
        for each in self._ceilings:
            each.holders -= 1
            each.held = each.held - held if each.holders else Spend()
            each.unspent -= spent
            each.settled += spent
        self._announce()

    async def next_settlement(self) -> None:
        with self.queueing():
            await self._changed.wait()

    async def wait_for_more(self) -> None:
        # Those who waited for this one alone must not wait on.
        if any(each.working == {self} for each in self._ceilings):
            self._announce()
        self._stop_working()
        await self.next_settlement()

    def rest(self) -> None:
        """The agent waits for its children, so they must not wait for it."""
        self._stop_working()
        for each in self._ceilings:
            each.resting[self] = None
        self._announce()

    def close(self) -> None:
        self.set_aside(Spend())
        self.rest()
        for each in self._ceilings:
            del each.resting[self]

    def _stop_working(self) -> None:
        for each in self._ceilings:
            each.working.discard(self)

    def _announce(self) -> None:
        self._changed.set()
        self._changed.clear()


def _least(amounts: Iterable[Spend]) -> Spend:
    usd, tokens = zip(*((each.usd, each.tokens) for each in amounts), strict=True)
    return Spend(min(usd), min(tokens))
