"""Streams as imperfect servers send them."""

import json

import pytest

from depute.core.errors import ModelError
from depute.core.messages import Message, ToolCall, ToolResult
from depute.core.model import Usage
from tests.support.clients import PROTOCOLS, Watch, answered, ask, opened, speaking, user
from tests.support.servers import Call, ModelServer, Raw, Say
from tests.support.streams import chunk, frame


def stream(*events):
    return Raw([frame(event) for event in events])


def part(name=None, arguments="", **fields):
    return chunk({"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]})


async def reply_to(protocol, scripted, watch=None):
    with ModelServer([scripted]) as server:
        async with speaking(protocol, server.url, retry_seconds=0) as model:
            return await ask(model, watch=watch)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("stop", ["done", "cut_off", "refused"])
async def test_the_stop_and_a_malformed_call_arrive_as_they_were(protocol, stop):
    reply = await reply_to(protocol, Say(calls=[Call("Read", '{"file_path": "a')], stop=stop))
    assert (reply.stop, reply.calls[0].arguments) == (stop, '{"file_path": "a')


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_missing_and_reused_ids_are_replaced(protocol):
    calls = [Call("Read", "", id=call_id) for call_id in ("a", "a", "")]
    with ModelServer([Say(calls=calls)] * 2) as server:
        async with speaking(protocol, server.url) as model:
            first = await ask(model)
            second = await ask(model, user("Hello"), *answered(first))
    assert first.calls[0].id == "a"
    assert len({call.id for call in first.calls + second.calls} - {""}) == 6
    assert {call.arguments for call in first.calls} == {"{}"}


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_split_surrogates_are_joined_and_lone_ones_replaced(protocol):
    watch = Watch()
    reply = await reply_to(protocol, Say("a\ud83d\ude00b\ud83d", thinking="\udc00", piece=2), watch)
    assert reply.text == "a😀b\ufffd"
    assert "".join(watch.deltas).encode().startswith(b"a")


async def test_bytes_that_are_not_utf8_and_a_stream_without_done():
    data = frame(chunk({"content": "caf#"}, "stop")).replace(b"#", b"\xe9").strip()
    assert (await reply_to("chat", Raw([data], "application/json"))).text == "caf\ufffd"


async def test_a_call_of_several_megabytes_in_one_event():
    call = Call("Write", {"content": "x" * 5_000_000})
    assert (await reply_to("responses", Say(calls=[call], piece=10**7))).calls[0].arguments == call.json


@pytest.mark.parametrize(
    "parts",
    [
        pytest.param([part("A", '{"n":1}'), part("A", '{"n":2}')], id="no index or id"),
        pytest.param(
            [part("A", '{"n":1}', index=0, id="x"), part("A", '{"n":2}', index=0, id="y")], id="one index"
        ),
        pytest.param([part("A", {"n": 1}, index=0), part("A", {"n": 2}, index=1)], id="objects"),
        pytest.param(
            [
                part("A", '{"n"', index=0, id="x"),
                part("A", ":1}", index=0, id="x"),
                part("A", '{"n":2}', index=1),
            ],
            id="name repeated",
        ),
        pytest.param(
            [
                part("A", id="x"),
                part("A", id="y"),
                part(None, '{"n":1}', id="x"),
                part(None, '{"n":2}', id="y"),
            ],
            id="interleaved by id",
        ),
    ],
)
async def test_chat_calls_are_told_apart(parts):
    reply = await reply_to("chat", stream(*parts, chunk({}, "stop"), "[DONE]"))
    assert [(call.name, json.loads(call.arguments)) for call in reply.calls] == [
        ("A", {"n": 1}),
        ("A", {"n": 2}),
    ]


async def test_gemini_gets_its_signature_back_and_its_thinking_is_counted():
    signed = {"google": {"thought_signature": "sig"}}
    counts = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 50}
    first = stream(part("Read", "{}", id=""), part(extra_content=signed), chunk({}, "stop", usage=counts))
    foreign = Message("assistant", (ToolCall("f", "Read", "{}"),)), Message("user", (ToolResult("f", "x"),))
    with ModelServer([first, "ok"]) as server:
        async with opened("gemini:gemini-3.8-flash", server.environ("gemini")) as model:
            reply = await ask(model)
            await ask(model, user("Hello"), *answered(reply), *foreign, effort="max")
    assert reply.usage == Usage(10, 40)
    last = server.requests[-1]
    own, other = (item["tool_calls"][0]["extra_content"] for item in last.items if "tool_calls" in item)
    assert (own, other["google"]["thought_signature"]) == (signed, "skip_thought_signature_validator")
    assert last.body["reasoning_effort"] == "high"


async def test_openrouter_gets_whole_reasoning_blocks_back():
    text = {"type": "reasoning.text", "index": 0}
    sealed = [{"type": "reasoning.encrypted", "index": 0, "data": data} for data in "ab"]
    fragments = [
        text | {"text": "Let", "signature": ""},
        text | {"text": " me"},
        text | {"signature": "s"},
        *sealed,
    ]
    events = [chunk({"reasoning": "mirror", "reasoning_details": [fragment]}) for fragment in fragments]
    first = Raw([b": OPENROUTER PROCESSING\n\n", *stream(*events, part("Read", "{}"), "[DONE]").chunks])
    with ModelServer([first, "ok"]) as server:
        async with opened("openrouter", server.environ("openrouter")) as model:
            await ask(model, user("Hello"), *answered(await ask(model)))
    last = server.requests[-1]
    assert last.items[2]["reasoning_details"] == [text | {"text": "Let me", "signature": "s"}, *sealed]
    assert "cache_control" in last.body


async def test_anthropic_skips_unknown_events_and_keeps_only_thinking_that_can_go_back():
    redacted = {"type": "redacted_thinking", "data": "sealed"}
    reply = await reply_to(
        "anthropic",
        stream(
            {"type": "novelty", "delta": "x"},
            {"type": "content_block_start", "index": 0, "content_block": redacted},
            {
                "type": "content_block_start",
                "index": 1,
                "content_block": {"type": "thinking", "thinking": "H"},
            },
            {"type": "message_delta", "delta": {"stop_reason": "model_context_window_exceeded"}},
            {"type": "message_stop"},
        ),
    )
    assert ([block.data for block in reply.blocks], reply.stop, reply.usage) == (
        [redacted],
        "window_full",
        None,
    )


@pytest.mark.parametrize(
    ("protocol", "event"),
    [
        ("anthropic", {"type": "error", "error": {"type": "api_error", "message": "It broke"}}),
        ("chat", chunk({}, "error", error={"code": 502, "message": "It broke"})),
        ("chat", {"object": "error", "message": "It broke"}),
        ("chat", [{"error": {"message": "It broke"}}]),
        ("chat", "It broke"),
        ("chat", {"choices": "It broke"}),
        ("responses", {"type": "error", "code": "server_error", "message": "It broke"}),
        ("responses", {"type": "response.failed", "response": {"error": {"message": "It broke"}}}),
    ],
)
async def test_an_error_after_http_200_fails_the_attempt(protocol, event):
    with pytest.raises(ModelError, match="It broke"):
        await reply_to(protocol, stream(event))


async def test_thinking_that_a_server_leaves_in_the_text_is_no_part_of_the_reply():
    reply = await reply_to("chat", Say("<think>\nLet me see.\n</think>\n\nUse a <think></think> tag."))
    assert reply.text == "Use a <think></think> tag."
