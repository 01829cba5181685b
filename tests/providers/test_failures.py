"""Retries, and the one message that ends a request."""

import asyncio
import time
from email.utils import formatdate

import pytest

from depute.core.errors import ContextOverflowError, ModelError
from depute.providers.failures import AttemptError, Kind, from_response
from depute.providers.retries import Backoff
from tests.support.clients import PROTOCOLS, Watch, ask, opened, speaking, user
from tests.support.servers import KEY, Fail, ModelServer, Raw, Say, dead_address
from tests.support.streams import events, frame

LONG = "A reply that takes several pieces to stream. " * 9

pytestmark = pytest.mark.usefixtures("quick_retries")


async def failure(opening, *messages, watch=None):
    async with opening as model:
        with pytest.raises(ModelError) as caught:
            await ask(model, *messages, watch=watch)
    return caught.value


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_passing_faults_are_retried_and_only_accepted_attempts_count(protocol):
    faults = [Say(LONG, fault=fault) for fault in ("cut", "end", "overloaded")]
    watch = Watch()
    with ModelServer([Fail(429), Fail(529), Fail(500), *faults, "whole"]) as server:
        async with speaking(protocol, server.url) as model:
            reply = await ask(model, watch=watch)
    assert (reply.text, watch.deltas, watch.accepted) == ("whole", ["whole"], 4)
    assert [attempt for attempt, _, _ in watch.retries] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_stream_that_goes_silent_fails_after_bounded_retries(protocol):
    with ModelServer(lambda _: Say(LONG, fault="stall")) as server:
        watch = Watch()
        error = await failure(speaking(protocol, server.url, stall_seconds=0.03), watch=watch)
    assert "4 attempts (the server stalled" in str(error)
    assert len(watch.retries) == 3


async def test_a_silent_stream_does_not_hold_up_its_siblings():
    with ModelServer(
        lambda request: Say(LONG, fault="stall" if request.prompts == ["0"] else None)
    ) as server:
        async with speaking("anthropic", server.url) as model:
            silent, *siblings = (asyncio.create_task(ask(model, user(str(number)))) for number in range(4))
            assert [reply.text for reply in await asyncio.gather(*siblings)] == [LONG.strip()] * 3
            assert silent.cancel()


@pytest.mark.parametrize("protocol", ["anthropic", "chat"])
@pytest.mark.parametrize("reply", [Say(LONG, fault="pings"), Say(delay=60)], ids=["pings", "no answer"])
async def test_nothing_holds_a_request_open_for_ever(protocol, reply):
    with ModelServer([reply]) as server:
        error = await failure(speaking(protocol, server.url, stall_seconds=0.03, retry_seconds=0))
    assert "stalled" in str(error)


async def test_the_first_token_may_take_longer_than_a_stall():
    with ModelServer([Say("late", delay=0.4)]) as server:
        async with speaking("chat", server.url, stall_seconds=0.3, retry_seconds=0) as model:
            assert (await ask(model)).text == "late"


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_silence_is_a_stall_in_the_text_but_not_in_the_thinking(protocol):
    def pausing_after(word, request):
        frames = [frame(event) for event in events(Say("Answer", thinking="Ponder"), request)]
        place = next((at for at, data in enumerate(frames, 1) if word in data), 2)
        return Raw([*frames[:place], 0.45, *frames[place:]])

    words, watch = iter([b"Answer", b"Ponder"]), Watch()
    with ModelServer(lambda request: pausing_after(next(words), request)) as server:
        async with speaking(protocol, server.url, stall_seconds=0.2) as model:
            assert (await ask(model, watch=watch)).text == "Answer"
    assert len(watch.retries) == 1


async def test_retries_end_when_their_time_is_up():
    with ModelServer(lambda _: Fail(500, "Down")) as server:
        error = await failure(speaking("chat", server.url, retry_seconds=0.1))
    assert f"{len(server.requests)} attempts (HTTP 500: Down)" in str(error)


async def test_a_wait_longer_than_the_retries_fails_at_once_and_blocks_nobody():
    with ModelServer([Fail(429, headers={"retry-after": "3600"}), "ok"]) as server:
        async with speaking("chat", server.url) as model:
            with pytest.raises(ModelError, match="Try again in 3600 s"):
                await ask(model)
            assert (await ask(model)).text == "ok"


async def test_a_watcher_can_end_the_retries():
    class Broke(Watch):
        async def retrying(self, attempt, delay, reason):
            raise ModelError("no budget")

    with ModelServer([Fail(500), "unreached"]) as server:
        assert str(await failure(speaking("chat", server.url), watch=Broke())) == "no budget"


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_wrong_key_an_unknown_model_and_an_overflow_each_say_so_at_once(protocol):
    with ModelServer(key=KEY, models=["m"], window=500) as server:
        wrong_key = str(await failure(speaking(protocol, server.url, key="sk-mistyped-0000")))
        unknown = str(await failure(speaking(protocol, server.url, key=KEY, model="typo")))
        keyless = str(await failure(speaking(protocol, server.url)))
        overflow = await failure(speaking(protocol, server.url, key=KEY), user("word " * 500))
    assert "refused the key in OWN_KEY" in wrong_key
    assert "mistyped" not in wrong_key
    assert "does not serve the model 'typo'" in unknown
    assert "Set providers.own.key_variable" in keyless
    assert isinstance(overflow, ContextOverflowError)
    assert len(server.requests) == 4


async def test_a_servers_words_are_shown_short_clean_and_without_the_key():
    watch = Watch()
    noise = f"<html>\x1b[2J{KEY}\n{'x ' * 100_000}</html>"
    with ModelServer([Fail(502, body=noise), Fail(400, noise)]) as server:
        error = await failure(speaking("chat", server.url, key=KEY), watch=watch)
    for shown in (str(error), watch.retries[0][2]):
        assert len(shown) < 600
        assert shown.isprintable()
        assert KEY not in shown


async def test_a_server_that_was_never_there_is_named_after_one_retry():
    watch = Watch()
    with dead_address() as url:
        error = str(await failure(opened("openai:m", {"OPENAI_BASE_URL": url}), watch=watch))
    assert f"Cannot reach openai at {url}/v1 (Connection refused)" in error
    assert "OPENAI_BASE_URL" in error
    assert (len(watch.retries), watch.accepted) == (1, 0)


async def test_a_server_that_goes_away_is_waited_for():
    class Counting(Watch):
        async def retrying(self, attempt, delay, reason):
            if attempt == 6:
                raise ModelError("still waiting")

    server = ModelServer(["ok"]).__enter__()
    async with speaking("chat", server.url) as model:
        await ask(model)
        server.__exit__()
        with pytest.raises(ModelError, match="still waiting"):
            await ask(model, watch=Counting())


async def test_an_address_that_is_not_a_model_server():
    with ModelServer([Raw([b"<html>Sign in</html>"], "text/html")]) as server:
        page = await failure(speaking("chat", server.url))
        route = await failure(speaking("chat", f"{server.url}/wrong"))
        secure = await failure(speaking("chat", server.url.replace("http", "https")))
    assert "Sign in" in str(page)
    assert "Check providers.own.base_url" in str(route)
    assert "http://" in str(secure)


async def test_a_redirect_is_not_followed():
    with ModelServer(["ok"]) as elsewhere:
        moved = Fail(307, headers={"location": f"{elsewhere.url}/v1/messages"})
        with ModelServer([moved]) as server:
            error = await failure(speaking("anthropic", server.url, key=KEY))
    assert elsewhere.url in str(error)
    assert elsewhere.requests == []


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (400, '[{"error": {"message": "API key not valid. Please pass a valid API key."}}]', Kind.WRONG_KEY),
        (400, "x/y is not a valid model ID", Kind.WRONG_MODEL),
        (404, "models/gemini-9 is not found for API version v1main", Kind.WRONG_MODEL),
        (400, "The input token count (9) exceeds the maximum number of tokens allowed (8)", Kind.OVERFLOW),
        (400, "request (9 tokens) exceeds the available context size (8 tokens)", Kind.OVERFLOW),
        (400, "input length and `max_tokens` exceed context limit", Kind.OVERFLOW),
        (500, "Context size has been exceeded.", Kind.OVERFLOW),
        (413, "", Kind.OVERFLOW),
        (429, '{"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}', Kind.REFUSED),
        (429, '{"error": {"code": "insufficient_quota"}}', Kind.REFUSED),
        (429, "Rate limit reached; reduce the length of the messages", Kind.THROTTLED),
        (500, "tools param requires --jinja flag", Kind.REFUSED),
        (408, "", Kind.TRANSIENT),
        (402, "Insufficient credits", Kind.REFUSED),
    ],
)
def test_each_servers_way_of_saying_it(status, body, kind):
    assert from_response(status, {}, body.encode()).kind is kind


def test_the_servers_advice_on_retrying_wins():
    assert from_response(500, {"x-should-retry": "false"}, b"").kind is Kind.REFUSED
    assert from_response(400, {"x-should-retry": "true"}, b"").kind is Kind.TRANSIENT


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after": "7"}, b"", 7),
        ({"retry-after": "7", "retry-after-ms": "250"}, b"", 0.25),
        ({"retry-after": "-1"}, b"", 0),
        ({"retry-after": "nan"}, b"", None),
        ({"retry-after": "soon"}, b"", None),
        ({"retry-after": formatdate(1030, usegmt=True)}, b"", 30),
        ({}, b'[{"error": {"details": [{"retryDelay": "37s"}]}}]', 37),
    ],
)
def test_every_form_of_retry_after(headers, body, seconds, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1000)
    assert from_response(429, headers, body).retry_after == seconds


def test_delays_grow_to_a_ceiling_with_jitter_and_never_undercut_the_server():
    backoff = Backoff(300)
    delays = [backoff.delay(AttemptError(Kind.TRANSIENT, ""), now=0) for _ in range(40)]
    assert delays[:14] == sorted(delays[:14])
    assert max(delays) <= 30
    assert len(set(delays[-10:])) == 10
    assert 60 <= backoff.delay(AttemptError(Kind.THROTTLED, "", retry_after=60), now=0) <= 63
    assert backoff.delay(AttemptError(Kind.TRANSIENT, ""), now=299) == 1
    assert backoff.delay(AttemptError(Kind.TRANSIENT, ""), now=300) is None
