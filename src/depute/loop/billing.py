"""What a request could cost, and charging each attempt at one."""

from collections.abc import Callable

from msgspec import Struct

from depute.core.events import Charged, Recorder, Retrying, TextDelta
from depute.core.model import FREE, CacheTtl, Price, Usage
from depute.loop.budget import Budget, Spend
from depute.loop.outcome import Ending, OutOfBudgetError


class Tariff(Struct, frozen=True):
    price: Price | None
    ttl: CacheTtl

    def cost(self, usage: Usage) -> Spend:
        return Spend((self.price or FREE).cost(usage, self.ttl), usage.total_tokens)

    def worst_case(self, prompt: int, output: int) -> Spend:
        """No part of the prompt is in a cache, and all of it may be written to one."""
        usages = (Usage(prompt, output), Usage(output_tokens=output, cache_creation_input_tokens=prompt))
        return max(map(self.cost, usages), key=lambda spend: spend.usd)

    def affordable_output(self, prompt: int, room: Spend) -> float:
        base = self.worst_case(prompt, 0)
        return (self.worst_case(prompt, 1) - base).times_in(room - base) - 1  # One less, for rounding.

    def affordable_growth(self, prompt: int, output: int, room: Spend) -> float:
        base = self.worst_case(prompt, output)
        return (self.worst_case(prompt + 1, output) - base).times_in(room - base)


def require(needed: Spend, unspent: Spend) -> None:
    if needed.usd > unspent.usd:
        raise OutOfBudgetError(
            Ending("max_budget", "The budget cannot cover more work. Raise --max-budget-usd.")
        )
    if needed.tokens > unspent.tokens:
        raise OutOfBudgetError(
            Ending("max_tokens", "The token limit cannot cover more work. Raise --max-tokens.")
        )


class Meter:
    """Watches one request, and holds its worst case in the budget for as long as an attempt is under way."""

    def __init__(self, budget: Budget, tariff: Tariff, recorder: Recorder) -> None:
        self._budget = budget
        self._tariff = tariff
        self._recorder = recorder
        self._held: Spend | None = None
        self._billed = False
        self.streamed: list[str] = []

    async def reserve(self, prompt: int, choose_output: Callable[[Spend], int]) -> int:
        """Waits while other requests hold the room. `choose_output` sizes the reply to what is unspent."""
        while True:
            output = choose_output(self._budget.unspent)
            if await self._hold(self._tariff.worst_case(prompt, output)):
                return output

    async def _hold(self, worst: Spend) -> bool:
        """False once it has waited, since there may then be less left."""
        require(worst, self._budget.unspent)
        if self._budget.try_to_hold(worst):
            self._held, self._billed = worst, False
            return True
        await self._budget.next_settlement()
        return False

    def began(self) -> None:
        self._billed = True

    def text(self, delta: str) -> None:
        self.streamed.append(delta)
        self._recorder.emit(TextDelta(delta))

    async def retrying(self, attempt: int, delay: float, reason: str) -> None:
        self.streamed.clear()
        if self._billed and (worst := self._held):
            self.settle(None)
            while not await self._hold(worst):
                continue
        self._recorder.emit(Retrying(attempt, delay, reason))

    def settle(self, usage: Usage | None) -> None:
        """A billed attempt that reported no usage is charged all that was held for it."""
        held, self._held = self._held, None
        if held is None:
            return
        spent = self._tariff.cost(usage) if usage else held if self._billed else Spend()
        self._budget.settle(held, spent)
        if usage or self._billed:
            cost = spent.usd if self._tariff.price else None
            self._recorder.emit(Charged(usage or Usage(), cost, 0 if usage else int(held.tokens)))
