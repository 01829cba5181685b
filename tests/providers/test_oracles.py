"""The same bytes must give the same message here as in the official SDKs."""

import asyncio
import json

import anthropic
import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depute.core.messages import Opaque
from depute.core.model import Usage
from tests.support import streams
from tests.support.clients import Watch, ask, speaking
from tests.support.servers import KEY, Call, ModelServer, Raw, Received, Say

HELLO = [{"role": "user", "content": "Hello"}]

words = st.text(max_size=40)
counts = st.integers(1, 10**6)
arguments = st.dictionaries(
    words, st.one_of(words, st.integers(-99, 99), st.lists(words, max_size=2)), max_size=3
)
says = st.builds(
    Say,
    text=words,
    calls=st.lists(st.builds(Call, st.sampled_from(["Read", "Grep"]), arguments, st.none()), max_size=3),
    thinking=st.none() | words,
    usage=st.builds(Usage, counts, counts, counts, counts),
    piece=st.integers(3, 30),
)


def from_anthropic(client):
    with client.messages.stream(model="m", max_tokens=9, messages=HELLO) as stream:
        message = stream.get_final_message()
    return (
        "".join(block.text for block in message.content if block.type == "text"),
        [(block.id, block.name, block.input) for block in message.content if block.type == "tool_use"],
        [block.to_dict() for block in message.content if block.type == "thinking"],
        Usage(*(getattr(message.usage, name) for name in Usage.__struct_fields__)),
    )


def split(prompt, output, details):
    cached = details.cached_tokens, details.cache_write_tokens
    return Usage(prompt - sum(cached), output, *cached)


def from_chat(client):
    with client.chat.completions.stream(model="m", messages=HELLO) as stream:
        completion = stream.get_final_completion()
    message, usage = completion.choices[0].message, completion.usage
    thought = getattr(message, "reasoning_content", None)
    return (
        message.content or "",
        [
            (call.id, call.function.name, json.loads(call.function.arguments))
            for call in message.tool_calls or ()
        ],
        [{"reasoning_content": thought}] if thought else [],
        split(usage.prompt_tokens, usage.completion_tokens, usage.prompt_tokens_details),
    )


def from_responses(client):
    with client.responses.stream(model="m", input=HELLO) as stream:
        response = stream.get_final_response()
    calls = [item for item in response.output if item.type == "function_call"]
    return (
        response.output_text,
        [(call.call_id, call.name, json.loads(call.arguments)) for call in calls],
        [item.to_dict() for item in response.output if item.type == "reasoning"],
        split(response.usage.input_tokens, response.usage.output_tokens, response.usage.input_tokens_details),
    )


async def from_depute(protocol, url):
    watch = Watch()
    async with speaking(protocol, url) as model:
        reply = await ask(model, watch=watch)
    assert watch.accepted == 1
    assert "".join(watch.deltas).strip() == reply.text
    return (
        "".join(watch.deltas),
        [(call.id, call.name, json.loads(call.arguments)) for call in reply.calls],
        [block.data for block in reply.blocks if isinstance(block, Opaque)],
        reply.usage,
    )


@pytest.mark.parametrize(
    ("protocol", "oracle"),
    [("anthropic", from_anthropic), ("chat", from_chat), ("responses", from_responses)],
)
def test_any_reply_in_any_chunks_reads_as_the_sdk_reads_it(protocol, oracle):
    body = {"model": "m", "messages": HELLO, "include": ["x"], "stream_options": {"include_usage": True}}
    served = []

    @settings(max_examples=25)
    @given(says, st.integers(7, 2000), st.sampled_from([b"\n", b"\r\n"]))
    def check(say, size, line_end):
        events = streams.events(say, Received(protocol, "", {}, body, 0))
        data = b"".join(map(streams.frame, events)).replace(b"\n", line_end)
        served.append(Raw([data[start : start + size] for start in range(0, len(data), size)]))
        assert asyncio.run(from_depute(protocol, server.url)) == oracle(client)

    with ModelServer(lambda _: served[-1]) as server:
        sdk, base = (anthropic.Anthropic, "") if protocol == "anthropic" else (openai.OpenAI, "/v1")
        with sdk(base_url=server.url + base, api_key=KEY, max_retries=0) as client:
            check()
