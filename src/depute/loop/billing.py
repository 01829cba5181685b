"""What a request could cost, and charging each attempt at one."""

import time

from msgspec import Struct
from msgspec.structs import replace

from depute.core.events import Charged, Recorder, Reserved, Retrying, TextDelta
from depute.core.model import FREE, CacheTtl, Price, Usage
from depute.core.receipt import OWN_BUDGET_IS_SPENT
from depute.loop.budget import Account, Spend
from depute.loop.outcome import Ending, OutOfBudgetError


class Tariff(Struct, frozen=True):
    price: Price | None
    ttl: CacheTtl
    fee: float = 0
    """For each request."""

    def cost(self, usage: Usage) -> Spend:
        return Spend((self.price or FREE).cost(usage, self.ttl) + self.fee, usage.total_tokens)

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


def require(needed: Spend, account: Account) -> None:
    if needed.usd > account.own_usd:
        raise OutOfBudgetError(Ending("max_budget", OWN_BUDGET_IS_SPENT))
    if needed.usd > account.available.usd:
        raise OutOfBudgetError(
            Ending("max_budget", "The budget cannot cover more work. Raise --max-budget-usd.")
        )
    if needed.tokens > account.available.tokens:
        raise OutOfBudgetError(
            Ending("max_tokens", "The token limit cannot cover more work. Raise --max-tokens.")
        )


class Quote(Struct, frozen=True, kw_only=True):
    """The sizes that a request could have."""

    prompt: int
    least: int
    wanted: int
    earmark: Spend
    """What must be left afterwards."""


class Meter:
    """Watches one request, and holds its worst case in the budget for as long as an attempt is under way."""

    def __init__(self, account: Account, tariff: Tariff, recorder: Recorder, quote: Quote) -> None:
        self._account = account
        self._tariff = tariff
        self._recorder = recorder
        self._quote = quote
        self._held: Spend | None = None
        self._billed = False
        self._sent = time.monotonic()
        self.has_forfeited = False
        self.streamed: list[str] = []

    async def reserve(self) -> int:
        """The output that the request may have. Waits while others hold the room, or may give some back."""
        account, quote, had = self._account, self._quote, self._account.earmark
        while True:
            # Too many agents that had begun, each keeping enough to report, could leave none enough to work.
            hoped_for = quote.least if account.earmark.tokens else self._affordable(account.unspent)
            if account.may_get_more(self._worst(hoped_for) + quote.earmark):
                await account.wait_for_more()
                continue
            account.make_room(self._worst(hoped_for) + quote.earmark)
            if await account.gets_more(needed := self._worst(quote.least) + quote.earmark):
                continue
            require(needed, account)
            output = self._affordable(account.available)
            if not account.try_to_hold(worst := self._worst(output), quote.earmark):
                await account.next_settlement()
                continue
            self._held, self._billed = worst, False
            if not account.confirm or await account.confirm():
                break
            self.settle(None)
            account.set_aside(had)
            await account.next_settlement()
        self._quote = replace(quote, least=output, wanted=output)  # Another attempt is the same request.
        return output

    async def sending(self) -> None:
        assert self._held
        self._recorder.emit(Reserved(self._in_usd(self._held), int(self._held.tokens)))
        await self._recorder.flush()
        self._sent = time.monotonic()

    def _worst(self, output: int) -> Spend:
        return self._tariff.worst_case(self._quote.prompt, output)

    def _affordable(self, room: Spend) -> int:
        quote = self._quote
        most = self._tariff.affordable_output(quote.prompt, room - quote.earmark)
        return int(max(quote.least, min(quote.wanted, most)))

    def _in_usd(self, spend: Spend) -> float | None:
        return spend.usd if self._tariff.price else None

    def began(self) -> None:
        self._billed = True

    def text(self, delta: str) -> None:
        self.streamed.append(delta)
        self._recorder.emit(TextDelta(delta))

    async def retrying(self, attempt: int, delay: float, reason: str) -> None:
        self.streamed.clear()
        if self._billed:
            self.settle(None)
            self.has_forfeited = True
        self._recorder.emit(Retrying(attempt, delay, reason))
        if self._held is None:
            await self.reserve()

    def settle(self, usage: Usage | None) -> None:
        """A billed attempt that reported no usage is charged all that was held for it."""
        held, self._held = self._held, None
        if held is None:
            return
        spent = self._tariff.cost(usage) if usage else held if self._billed else Spend()
        self._account.settle(held, spent)
        if usage or self._billed:
            forfeited, took = 0 if usage else int(held.tokens), time.monotonic() - self._sent
            self._recorder.emit(Charged(usage or Usage(), self._in_usd(spent), forfeited, round(took * 1000)))
