"""The ceilings of a run, each starting from what the journals say was spent beneath it."""

import asyncio
from collections.abc import Iterable, Sized

from depute.journal.summary import Summary
from depute.loop.budget import Account, Ceiling, Spend
from depute.runtime.setup import Setup


class Ledger:
    def __init__(self, setup: Setup, summaries: Iterable[Summary], round_number: int, running: Sized) -> None:
        self._running = running
        self.round = round_number
        self._setup = setup
        self._changed = asyncio.Event()
        limits = setup.settings.limits
        self._run = Ceiling(limits.max_budget_usd, limits.max_tokens, self._spent(summaries))

    def ceiling(self, usd: float, beneath: Iterable[Summary]) -> Ceiling:
        return Ceiling(usd, None, self._spent(beneath))

    def unpriced_ceiling(self, tree: Iterable[Summary]) -> Ceiling:
        unpriced = (each for each in tree if each.bill.cost_usd is None)
        return Ceiling(None, self._setup.unpriced_tokens, self._spent(unpriced))

    def account(self, lineage: list[str], ceilings: Iterable[Ceiling]) -> Account:
        return Account(lineage, [*ceilings, self._run], self._changed, self._at_once)

    def _at_once(self) -> int:
        return min(len(self._running), self._setup.settings.limits.concurrency)

    def _spent(self, summaries: Iterable[Summary]) -> Spend:
        spent = Spend()
        for each in summaries:
            if each.round == self.round:
                spent += Spend(each.known_usd, each.bill.usage.total_tokens + each.forfeited_tokens)
                if forfeit := each.forfeit:
                    spent += Spend(forfeit.cost_usd or 0, forfeit.forfeited_tokens)
        return spent
