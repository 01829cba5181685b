import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depute.core.messages import Message, Text, ToolCall, ToolResult, ToolSpec
from depute.providers.local import prompt
from depute.providers.local.toolbox import present
from tests.providers.local import tiny

SMOLLM3_LIKE = "{# /system_override #}" + tiny.OWN_TEMPLATE
TRICKS = [*tiny.CONTROL_TOKENS, *tiny.ADDED_TOKENS, "\ue0000\ue001", "{{ x }}", "/think", "\n", "<", ">", "é"]
texts = st.lists(st.sampled_from(TRICKS) | st.text(max_size=3), min_size=1, max_size=6).map("".join)


@pytest.fixture(scope="module", params=[tiny.OWN_TEMPLATE, SMOLLM3_LIKE], ids=["theirs", "ours"])
def tokenize(request, make_gguf, tmp_path_factory):
    with asyncio.Runner() as runner:
        model = runner.run(tiny.load(make_gguf(template=request.param), tmp_path_factory.mktemp("cache")))

        def run(text):
            tools = [present(ToolSpec("tool", text, {}))]
            messages = [
                Message("user", (Text(text),)),
                Message("assistant", (Text(text), ToolCall("1", "tool", f"{text}!"))),
                Message("user", (ToolResult("1", text),)),
            ]
            turns = [prompt.system_turn(text, tools), *(prompt.turn(each, tools) for each in messages)]
            return runner.run(model._template.tokens(turns))

        run.is_ours = request.param == SMOLLM3_LIKE
        run.specials = specials(run("plain"))
        yield run
        runner.run(model.aclose())


def specials(tokens):
    return [token for token in tokens if token >= tiny.FIRST_SPECIAL]


@settings(max_examples=15)
@given(text=texts)
def test_outside_text_arrives_unchanged_and_never_as_a_special_token(tokenize, text):
    tokens = tokenize(text)
    assert specials(tokens) == tokenize.specials
    assert tiny.spell(tokens).count(text) >= 5


def test_every_special_token_at_once_stays_text(tokenize):
    assert specials(tokenize("".join(TRICKS) + "\ud800")) == tokenize.specials


def test_the_layout(tokenize):
    spelt = tiny.spell(tokenize("X"))
    call = 'X\n<tool_call>\n{"name": "tool", "arguments": X!}\n</tool_call><|im_end|>'
    result = "<tool_response>\nX\n</tool_response><|im_end|>"
    if tokenize.is_ours:
        assistant = "<|im_start|>assistant\n<think>\n\n</think>\n"
        assert spelt.endswith(f"{assistant}{call}\n<|im_start|>user\n{result}\n{assistant}")
    else:
        assert spelt.endswith(f"ASSISTANT: {call}<|im_start|>USER: {result}<|im_start|>ASSISTANT: ")
    assert tiny.VOCABULARY.index("<tool_call>") in tokenize.specials
