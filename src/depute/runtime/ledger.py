"""The ceilings of a run, each starting from what the journals say was spent beneath it."""

import asyncio
from collections.abc import Iterable, Sequence, Sized
from functools import partial

from depute.core.model import Model
from depute.delegation.node import Node
from depute.journal.summary import Summary
from depute.loop.budget import Account, Ceiling, Purse, Spend
from depute.runtime.options import Attendant
from depute.runtime.setup import Setup


class Ledger:
    def __init__(self, setup: Setup, summaries: Sequence[Summary], round_number: int, running: Sized) -> None:
        self._running = running
        self.round = round_number
        self._setup = setup
        self._own: dict[str, Ceiling] = {}
        unpriced = (each for each in summaries if each.bill.cost_usd is None)
        self._unpriced = Ceiling(None, setup.unpriced_tokens, self._spent(unpriced))
        limits = setup.settings.limits
        own = Purse(limits.max_budget_usd, limits.max_tokens, self._spent(summaries))
        self._purse = setup.stage.purse if setup.stage else own
        if setup.host:
            self._purse, self._unpriced = setup.host.purse, setup.host.unpriced
        self._appealing = asyncio.Lock()
        self.may_appeal = True
        """False from the user's no until their next prompt, so that agents can close in peace."""

    @property
    def unspent(self) -> Spend:
        return self._purse.ceiling.unspent

    def open_account(self, node: Node, model: Model) -> Account:
        lineage = list(node.lineage())
        ceilings = [ceiling for each in lineage if (ceiling := self._own_ceiling(each))]
        if model.info.price is None:
            ceilings.append(self._unpriced)
        ceilings.append(self._purse.ceiling)
        account = Account([each.id for each in lineage], ceilings, self._purse.changed, self._at_once)
        account.confirm = self._purse.confirm
        if attendant := self._setup.options.get("attendant"):
            account.appeal = partial(self._appeal, attendant, account)
        return account

    async def _appeal(self, attendant: Attendant, account: Account, needed: Spend) -> bool:
        """One question serves all who wait. It offers each limit that is reached over again."""
        limits = self._setup.settings.limits
        offers = {
            self._purse.ceiling: Spend(limits.max_budget_usd or 0, limits.max_tokens or 0),
            self._unpriced: Spend(0, self._setup.unpriced_tokens),
        }
        async with self._appealing:
            rises = {each: _rise(account.shortfall(needed, each), offer) for each, offer in offers.items()}
            more = Spend(
                max(each.usd for each in rises.values()), max(each.tokens for each in rises.values())
            )
            if more != Spend() and not (self.may_appeal and await attendant.may_spend(more)):
                self.may_appeal = False
                return False
            for ceiling, rise in rises.items():
                ceiling.raise_by(rise)
        return True

    def _own_ceiling(self, node: Node) -> Ceiling | None:
        if node.id not in self._own and (usd := node.summary.field("max_budget_usd")):
            self._own[node.id] = Ceiling(usd, None, self._spent(each.summary for each in node.subtree()))
        return self._own.get(node.id)

    def _at_once(self) -> int:
        return min(len(self._running), self._setup.settings.limits.concurrency) + self._purse.elsewhere

    def _spent(self, summaries: Iterable[Summary]) -> Spend:
        spent = Spend()
        for each in summaries:
            if each.round == self.round:
                spent += Spend(each.known_usd, each.bill.usage.total_tokens + each.forfeited_tokens)
                if forfeit := each.forfeit:
                    spent += Spend(forfeit.cost_usd or 0, forfeit.forfeited_tokens)
        return spent


def _rise(lack: Spend, offer: Spend) -> Spend:
    return Spend(lack.usd and max(offer.usd, lack.usd), lack.tokens and max(offer.tokens, lack.tokens))
