import asyncio
from contextlib import suppress

from depute.providers.failures import AttemptError, Kind
from depute.providers.limiter import Limiter
from tests.support.clients import ask, speaking
from tests.support.servers import Fail, ModelServer


async def burst(limiter, count, failure=None):
    """The most that ran at once, out of `count` that started together."""
    running = peak = 0

    async def attempt():
        nonlocal running, peak
        with suppress(AttemptError):
            async with limiter.place():
                running += 1
                peak = max(peak, running)
                await asyncio.sleep(0)
                running -= 1
                if failure:
                    raise failure

    await asyncio.gather(*(attempt() for _ in range(count)))
    return peak


def throttled(retry_after=None):
    return AttemptError(Kind.THROTTLED, "", retry_after)


async def test_a_burst_of_refusals_halves_the_width_once_and_replies_regain_it():
    limiter = Limiter(300)
    assert await burst(limiter, 16, throttled()) == 16
    assert await burst(limiter, 16, AttemptError(Kind.TRANSIENT, "")) == 8
    await burst(limiter, 32)
    assert await burst(limiter, 16) == 16


async def test_retry_after_holds_back_other_requests_and_cancelling_frees_the_queue():
    limiter = Limiter(300)
    await burst(limiter, 1, throttled(0.2))
    first, second = (asyncio.create_task(burst(limiter, 1)) for _ in range(2))
    for _ in range(20):
        await asyncio.sleep(0)
    assert first.cancel()
    assert await second == 1


async def test_a_fan_out_gets_through_a_server_with_room_for_few(quick_retries):
    busy = 0

    async def crowded(_):
        nonlocal busy
        if busy >= 4:
            return Fail(429, headers={"retry-after-ms": "5"})
        busy += 1
        await asyncio.sleep(0.01)
        busy -= 1
        return "ok"

    with ModelServer(crowded) as server:
        async with speaking("anthropic", server.url) as model:
            replies = await asyncio.gather(*(ask(model) for _ in range(64)))
    assert [reply.text for reply in replies] == ["ok"] * 64
    # Without narrowing, each round would turn away all but four: about 500 requests.
    assert len(server.requests) < 250


async def test_nothing_caps_the_requests_in_flight():
    everyone = asyncio.Barrier(150)

    async def together(_):
        await asyncio.wait_for(everyone.wait(), 30)
        return "ok"

    with ModelServer(together) as server:
        async with speaking("chat", server.url) as model:
            await asyncio.gather(*(ask(model) for _ in range(150)))
    assert server.peak == 150
