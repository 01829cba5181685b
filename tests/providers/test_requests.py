"""What goes on the wire, judged by a server that refuses what the real ones refuse."""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depute.core.errors import ModelError
from depute.core.messages import Message, Opaque, Text, ToolCall, ToolResult
from tests.support.clients import PROTOCOLS, answered, ask, opened, speaking, user
from tests.support.servers import Call, Fail, ModelServer, Say

READ_APP = Call("Read", {"file_path": "app.py"})

texts = st.sampled_from(["", " \n", "plain", "lone \udc80 half", "\0é😀"])
arguments = st.sampled_from(
    ["", "{}", '{"a": 1}', '{"a": "cut', "[1]", "null", '{"a": "\\ud800"}', "[" * 5000]
)
foreign = st.builds(Opaque, st.just("other"), st.just({"type": "mystery"}))
calls = st.tuples(st.sampled_from(["Read", "functions.Read", ""]), arguments, texts, st.booleans())
turns = st.tuples(st.lists(st.builds(Text, texts) | foreign, max_size=2), st.lists(calls, max_size=2), texts)


def history(opening, turns):
    yield user(opening)
    for number, (said, calls, note) in enumerate(turns):
        ids = [f"functions.Read:{'long' * 20 * index}{number}" for index in range(len(calls))]
        made = [ToolCall(call_id, *call[:2]) for call_id, call in zip(ids, calls, strict=True)]
        results = [ToolResult(call_id, *call[2:]) for call_id, call in zip(ids, calls, strict=True)]
        yield Message("assistant", (*said, *made))
        yield Message("user", (*results, Text(note)))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_any_history_is_accepted(protocol):
    async def send(messages, system):
        async with speaking(protocol, server.url) as model:
            return await ask(model, *messages, system=system, max_output=1)

    @settings(max_examples=50)
    @given(texts, st.lists(turns, max_size=3))
    def check(opening, turns):
        assert asyncio.run(send(list(history(opening, turns)), opening)).text == "fine"

    with ModelServer(lambda _: "fine") as server:
        check()


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_long_conversation_replays_its_thinking_on_one_connection(protocol):
    replies = [Say("Looking.", [READ_APP, READ_APP], thinking=""), Say(thinking="Hm.", stop="cut_off")]
    replies += [Say(calls=[Call("Read", '{"file')], thinking="Now.", stop="cut_off"), Say(calls=[READ_APP])]
    messages = [user("Start")]
    with ModelServer(replies * 4) as server:
        async with speaking(protocol, server.url) as model:
            for turn in range(16):
                messages += answered(await ask(model, *messages), f"result {turn}")
    last = server.requests[-1]
    assert last.results == [f"result {turn}" for turn in range(15) for _ in replies[turn % 4].calls]
    assert ("sealed:" if protocol == "responses" else "Now.") in json.dumps(last.body)
    assert len(server.peers) == 1


async def test_conversations_that_share_an_opening_do_not_mix():
    shared = [user("Start"), *[Message("assistant", (Text("Yes"),)), user("More")] * 10]
    with ModelServer(lambda request: request.prompts[-1]) as server:
        async with speaking("chat", server.url) as model:
            for ending in ("one", "two"):
                assert (await ask(model, *shared[:-1], user(ending))).text == ending


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_the_server_refuses_an_unanswered_call(protocol):
    with ModelServer([READ_APP, "unreached"]) as server:
        async with speaking(protocol, server.url) as model:
            called, _ = answered(await ask(model))
            with pytest.raises(ModelError, match="refused the request"):
                await ask(model, user("Hello"), called, user("Never mind"))


async def test_the_server_refuses_a_changed_history_under_a_signature():
    with ModelServer([Say("Hi", thinking="Hm"), "unreached"]) as server:
        async with speaking("anthropic", server.url) as model:
            later = answered(await ask(model))
            with pytest.raises(ModelError, match="different conversation"):
                await ask(model, user("Hello"), *later, system="Changed.")


async def test_cache_marks_cover_the_prefix_and_where_the_last_request_ended():
    messages = [user("Start")]
    with ModelServer([Say(calls=[READ_APP] * 15)] * 4) as server:
        async with speaking("anthropic", server.url) as model:
            for _ in range(4):
                messages += answered(await ask(model, *messages, cache_ttl="1h"))
    body = server.requests[-1].body
    ends = [body["tools"][-1], body["system"][-1], *(body["messages"][at]["content"][-1] for at in (-3, -1))]
    assert [end["cache_control"] for end in ends] == [{"type": "ephemeral", "ttl": "1h"}] * 4


@pytest.mark.parametrize(
    ("name", "wanted", "effort", "thinks"),
    [
        ("claude-opus-5-5", "xhigh", "xhigh", True),
        ("claude-opus-5-5", None, None, True),
        ("claude-sonnet-4-6", "xhigh", "high", True),
        ("claude-opus-4-5", "max", "high", False),
        ("claude-haiku-4-5", "low", None, False),
    ],
)
async def test_effort_falls_to_a_level_that_the_claude_model_has(name, wanted, effort, thinks):
    with ModelServer(["ok"]) as server:
        async with opened(name, server.environ()) as model:
            await ask(model, effort=wanted)
    body = server.requests[0].body
    assert (body.get("output_config", {}).get("effort"), "thinking" in body) == (effort, thinks)


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_asking_for_text_alone_keeps_the_tools(protocol):
    with ModelServer(["ok"]) as server:
        async with speaking(protocol, server.url) as model:
            await ask(model, may_call_tools=False)
    [sent] = server.requests
    assert (sent.system, sent.tools) == ("Be brief.", ["Read"])
    assert sent.body["tool_choice"] in ("none", {"type": "none"})


async def test_ollama_has_no_tool_choice_so_it_gets_no_tools():
    with ModelServer(["ok"]) as server:
        async with opened("ollama:m", server.environ("ollama")) as model:
            await ask(model, may_call_tools=False)
    assert server.requests[0].tools == []


async def test_what_a_server_refuses_is_left_out_from_then_on():
    def picky(request):
        if "max_tokens" in request.body:
            return Fail(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if request.body["reasoning_effort"] in ("max", "xhigh"):
            return Fail(400, "Unsupported value: 'reasoning_effort' does not support that with this model.")
        return Fail(422, "Extra inputs: stream_options") if "stream_options" in request.body else "ok"

    with ModelServer(picky) as server:
        async with speaking("chat", server.url) as model:
            first = await ask(model, effort="max")
            await ask(model, effort="max")
    assert first.usage is None
    assert len(server.requests) == 6
    assert server.requests[-1].body["reasoning_effort"] == "high"


async def test_a_concession_that_did_not_help_is_forgotten():
    with ModelServer([Fail(400, "bad tool_choice")] * 2 + ["ok"]) as server:
        async with speaking("chat", server.url) as model:
            with pytest.raises(ModelError, match="bad tool_choice"):
                await ask(model, may_call_tools=False)
            await ask(model, may_call_tools=False)
    assert server.requests[-1].body["tool_choice"] == "none"


async def test_responses_stores_nothing_and_drops_reasoning_that_it_cannot_replay():
    refusal = Fail(400, "Encrypted content is not supported with this model.")
    with ModelServer([refusal, Say("Looking.", [READ_APP], thinking=""), "ok"]) as server:
        async with speaking("responses", server.url) as model:
            await ask(model, user("Hello"), *answered(await ask(model)))
    last = server.requests[-1]
    assert last.body["store"] is False
    assert last.items[1]["phase"] == "commentary"
    assert not any("id" in item for item in last.items)
