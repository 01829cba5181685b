"""Several workers' pools on one folder."""

import asyncio
import json
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from depute.cluster.worker.pooling import Pool
from depute.core.settings import Limits
from depute.loop.budget import Account, Spend

LIMITS = Limits(max_tokens=100)


async def hold(pool, tokens):
    """The account, if the request may be sent."""
    account, worst = Account(["agent"], [pool.purse.ceiling], pool.purse.changed, int), Spend(0, tokens)
    if not (worst.fits(account.available) and account.try_to_hold(worst, Spend())):
        return None
    if await pool.purse.confirm():
        return account
    account.settle(worst, Spend())
    account.close()
    return None


@settings(max_examples=40)
@given(st.lists(st.lists(st.tuples(st.integers(1, 60), st.floats(0, 1)), max_size=6), min_size=2, max_size=4))
def test_workers_that_spend_at_once_never_pass_the_ceiling(plans):
    async def spend(folder, plan):
        pool, spent = Pool(folder, LIMITS, 100), 0
        for worst, share in plan:
            if account := await hold(pool, worst):
                await asyncio.sleep(0.001)
                account.settle(Spend(0, worst), Spend(0, int(worst * share)))
                account.close()
                spent += int(worst * share)
        await pool.aclose()
        return spent

    async def main(folder):
        spent = sum(await asyncio.gather(*(spend(folder, plan) for plan in plans)))
        later = Pool(folder, LIMITS, 100)
        await later.exchange()
        await later.aclose()
        assert 0 <= later.purse.ceiling.unspent.tokens == 100 - spent

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder)))


def test_a_silent_workers_request_counts_in_full_until_it_speaks_again(tmp_path):
    async def main():
        silent, other = Pool(tmp_path, LIMITS, 100), Pool(tmp_path, LIMITS, 100)
        account = await hold(silent, 70)
        (file,) = tmp_path.iterdir()
        assert not await hold(other, 40)
        assert other.purse.ceiling.unspent.tokens == 100

        file.write_text(json.dumps(json.loads(file.read_text()) | {"good_until": 0}))
        await other.exchange()
        assert (other.purse.ceiling.unspent.tokens, other.purse.ceiling.holders) == (30, 0)

        account.settle(Spend(0, 70), Spend(0, 10))
        await silent.aclose()
        await other.aclose()
        assert other.purse.ceiling.unspent.tokens == 90

    asyncio.run(main())
