"""Replies in each protocol and framing, damaged and split."""

import json
from random import Random

import msgspec
import pytest

from depute.core.messages import Message, Text, ToolSpec
from depute.core.model import Price, Reply, Request, Usage
from depute.loop.stray_calls import holds_a_call
from depute.providers.clouds.aws import FrameParser
from depute.providers.failures import AttemptError, Kind, from_response
from depute.providers.known import Quirks
from depute.providers.local.reply import ReplyReader
from depute.providers.local.toolbox import present
from depute.providers.sse import EventParser
from depute.providers.wire.anthropic import Messages
from depute.providers.wire.base import settle
from depute.providers.wire.chat import ChatCompletions
from depute.providers.wire.responses import Responses
from tests.support import clouds, streams
from tests.support.fuzzing import (
    JSON_VALUES,
    SURROGATES,
    fuzzed,
    grows_linearly,
    mutated,
    pieces,
    pumped,
    reordered,
    retyped,
    shown,
)
from tests.support.script import Call, Received, Say

ADAPTERS = {"anthropic": Messages, "bedrock": Messages, "chat": ChatCompletions, "responses": Responses}
PROTOCOLS = pytest.mark.parametrize("protocol", ADAPTERS)
BODY = {"model": "m", "messages": [], "input": [], "include": ["x"], "stream_options": {"include_usage": 1}}
CALLS = [Call("Read", {"file_path": "\xe9.py"}, "a"), Call("Grep", {}, "b")]
SAYS = [
    Say("It is 42 \U0001f600.", piece=8),
    Say("Looking.", CALLS, thinking="Hm."),
    Say("Found.", found={"https://a.test": "A"}, stop="cut_off"),
]
FAILURE = {"type": "error", "error": {"type": "overloaded_error", "code": 529, "message": "Overloaded"}}
WORDS = ("data: ", "\n\n", "\r\n", "[DONE]", "\\ud83d", "\\u0000", "null", "1e999", "NaN", '{"a":', "<think>")


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


def events_of(chance, protocol):
    request = Received(protocol.replace("bedrock", "anthropic"), "", {}, BODY, 400)
    return streams.events(chance.choice(SAYS), request)


def framed(protocol, events):
    if protocol == "bedrock":
        return b"".join(clouds.wrapped(json.dumps(each).encode()) for each in events)
    return "".join(f"data: {each if each == '[DONE]' else json.dumps(each)}\n\n" for each in events).encode()


def damaged(chance, protocol):
    events = events_of(chance, protocol)
    if chance.random() < 0.1:
        events.insert(chance.randrange(len(events)), retyped(chance, FAILURE))
    if chance.random() < 0.3:
        events = reordered(chance, events)
    for _ in range(chance.choice([0, 1, 1, 2])):
        index = chance.randrange(len(events))
        events[index] = retyped(chance, events[index], (*JSON_VALUES, nested(600)))
    data = framed(protocol, events)
    if chance.random() < 0.3:
        data = mutated(chance, data.decode("latin-1"), WORDS).encode("latin-1", "replace")
    return data


def read(protocol, chunks):
    """The reply and the text that was shown, as `Connection.stream` gets them, or the kind of failure."""
    parser, texts = FrameParser() if protocol == "bedrock" else EventParser(), []
    reader = ADAPTERS[protocol].reader(Quirks(), texts.append)
    try:
        for chunk in chunks:
            if not reader.finished:
                reader.read(parser.feed(chunk))
        reader.read(parser.close())
        return reader.reply(), "".join(texts)
    except AttemptError as error:
        return error.kind, ""


@PROTOCOLS
@fuzzed()
def test_a_damaged_stream_reads_alike_wherever_it_is_split(protocol, chance):
    stream = shown(damaged(chance, protocol))
    assert repr(read(protocol, pieces(chance, stream))) == repr(read(protocol, [stream]))


@PROTOCOLS
@fuzzed()
def test_a_damaged_stream_fails_or_gives_a_reply_to_store_bill_and_send_back(protocol, chance):
    reply, texts = read(protocol, [shown(damaged(chance, protocol))])
    if not isinstance(reply, Reply):
        return
    adapter, reply = ADAPTERS[protocol]("m", 1), settle(reply, ())
    assert msgspec.json.decode(msgspec.json.encode([reply, texts]), type=tuple[Reply, str]) == (reply, texts)
    if reply.usage:
        assert min(msgspec.structs.astuple(reply.usage)) >= 0
        assert Price(1, 1).cost(reply.usage) < float("inf")
    adapter.findings(reply)
    said = Message("user", (Text("Go."),))
    history = (said, Message("assistant", reply.blocks), said)
    request = Request(system="", tools=(), messages=history, max_output=9)
    assert json.loads(adapter.body(request, Quirks(cache_marks=True)))["model"] == "m"


@PROTOCOLS
@fuzzed()
def test_a_stream_that_is_cut_short_never_passes_for_less_than_was_said(protocol, chance):
    stream = framed(protocol, events_of(chance, protocol))
    (whole, _), (cut, _) = (read(protocol, [stream[:end]]) for end in (None, chance.randrange(len(stream))))
    assert not isinstance(cut, Reply) or (cut.blocks, cut.stop) == (whole.blocks, whole.stop)


@fuzzed()
def test_any_error_page_gives_a_failure_that_can_be_stored(chance):
    body = shown(mutated(chance, json.dumps(retyped(chance, FAILURE)), WORDS))
    headers = {"retry-after": mutated(chance, chance.choice(["2", "Mon, 04 Jan 2027 03:41:38 GMT"]), WORDS)}
    failure = from_response(chance.choice([200, 302, 400, 404, 429, 500]), headers, body.encode())
    assert failure.detail.encode()
    assert failure.retry_after is None or failure.retry_after >= 0


@pytest.mark.timed
@PROTOCOLS
@fuzzed(0.1)
def test_the_work_grows_linearly_when_an_event_repeats(protocol, chance):
    events = events_of(chance, protocol)
    index = chance.randrange(len(events))
    repeated = chance.choice([events[index], retyped(chance, events[index], JSON_VALUES[:5])])
    run = (framed(protocol, each).decode("latin-1") for each in (events[:index], [repeated], events[index:]))
    assert grows_linearly(lambda text: read(protocol, [text.encode("latin-1")]), *run, size=2_000_000)


WRITTEN_CALLS = (
    'Looking.\n<tool_call>\n{"name": "note", "arguments": {"text": "a"}}\n</tool_call>\n',
    '{"name": "note", "arguments": {"text": ["a", 1]}}',
    'It has:\n```json\n[\n{"name": "note", "parameters": {}}]\n```',
)
CALL_WORDS = (*WORDS, "<tool_call>", "\n<tool_call>\n", "</tool_call>", "\n```\n", "\n~~~", "\n{", "[" * 3000)


def calls_in(chunks):
    texts = []
    reader = ReplyReader([present(ToolSpec("note", "", {}))], texts.append)
    for chunk in chunks:
        reader.feed(chunk)
    text, calls = reader.finish()
    assert "".join(texts) == text
    return text, [(call.name, call.arguments) for call in calls]


@fuzzed()
def test_calls_in_text_read_alike_wherever_it_is_split(chance):
    text = shown(mutated(chance, chance.choice(WRITTEN_CALLS), CALL_WORDS))
    assert calls_in(pieces(chance, text)) == calls_in([text])


@fuzzed()
def test_a_call_that_is_quoted_in_a_fence_before_a_sentence_is_no_stray_call(chance):
    text = shown(mutated(chance, chance.choice(WRITTEN_CALLS), CALL_WORDS + SURROGATES))
    quoted = text.replace("~~~", "")
    assert holds_a_call(f"<tool_call>\n{text}", ["note"])
    assert not holds_a_call(f"It says:\n~~~\n{quoted}\n~~~\nThat is all.", ["note"])


@pytest.mark.timed
@fuzzed(0.5)
def test_the_work_on_calls_in_text_grows_linearly(chance):
    run = pumped(chance, chance.choice(WRITTEN_CALLS), CALL_WORDS)
    assert grows_linearly(lambda text: (holds_a_call(text, ["note"]), calls_in([text])), *run)


def test_the_frames_before_a_broken_one_count():
    stream = framed("bedrock", events_of(Random(1), "bedrock"))
    assert read("bedrock", [stream + b"\xff" * 20]) == read("bedrock", [stream])
    assert read("bedrock", [b"\xff" * 20 + stream]) == (Kind.BROKEN, "")


def test_a_blank_reason_for_finishing_is_none():
    stream = framed("chat", [streams.chunk({"content": "It is"}, " ")])
    assert read("chat", [stream]) == (Kind.BROKEN, "")


@pytest.mark.parametrize(
    ("count", "is_kept"), [(-1, False), (10**400, False), (10**7, True)], ids=["negative", "huge", "large"]
)
def test_counts_that_cannot_be_true_are_dropped(count, is_kept):
    assert settle(Reply((), usage=Usage(9, count)), ()).usage == (Usage(9, count) if is_kept else None)


def test_a_call_in_text_that_nests_too_deeply_is_passed_on_as_malformed():
    arguments = '{"text": ' + "[" * 5000
    assert calls_in(['{"name": "note", "arguments": ' + arguments]) == ("", [("note", arguments)])
