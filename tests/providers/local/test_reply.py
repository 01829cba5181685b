import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from depute.core.messages import Message, ToolCall, ToolSpec
from depute.providers.local import prompt
from depute.providers.local.reply import ReplyReader, is_repeat
from depute.providers.local.toolbox import present
from depute.tools.parameters import spec_of
from depute.tools.search import Grep

TOOLS = [present(ToolSpec("note", "", {})), present(spec_of(Grep))]


def read(written, step=1):
    streamed = []
    reader = ReplyReader(TOOLS, streamed.append)
    for start in range(0, len(written), step):
        reader.feed(written[start : start + step])
    text, calls = reader.finish()
    assert "".join(streamed) == text
    return text, [(call.name, call.arguments) for call in calls]


@given(
    text=st.sampled_from(["", "Looking.", "a <tool_call> in a line", "<tool", '{"name": "Ada"}']),
    notes=st.lists(st.text() | st.just("\n</tool_call>\n<tool_call>\n"), max_size=3, unique=True),
    step=st.integers(1, 9),
)
def test_what_the_prompt_shows_is_what_the_reader_reads(text, notes, step):
    calls = [("note", json.dumps({"text": note}, ensure_ascii=False)) for note in notes]
    shown = prompt.turn(Message("assistant", tuple(ToolCall("id", *call) for call in calls)), TOOLS)
    written = "\n".join(filter(None, [text, "".join(shown.parts)]))
    found_text, found_calls = read(written, step)
    assert (found_text.strip(), found_calls) == (text, calls)


@pytest.mark.parametrize(("opening", "goes_on"), [("", False), ('["', True), ("<tool_call>\n", True)])
def test_only_prose_is_stopped_for_going_round_in_circles(opening, goes_on):
    reader = ReplyReader(TOOLS, lambda _: None)
    assert reader.feed(opening + "And so on. " * 10)
    assert reader.feed("And so on. " * 100) is goes_on


def test_a_call_may_lack_its_markers():
    assert read('{"name": "note", "arguments": {"a": 1}}') == ("", [("note", '{"a": 1}')])


def test_a_cut_off_call_is_passed_on_as_written():
    assert read('<tool_call>\n{"name": "note", "arguments": {"a": "b') == ("", [("note", '{"a": "b')])


def test_fixed_arguments_are_added_to_calls_and_hidden_from_the_model():
    written = '<tool_call>\n{"name": "Grep", "arguments": {"pattern": "x"}}\n</tool_call>'
    _, [(name, arguments)] = read(f"{written}\n{written}")
    assert json.loads(arguments)["output_mode"] == "content"
    assert (
        "".join(prompt.turn(Message("assistant", (ToolCall("1", name, arguments),)), TOOLS).parts) == written
    )


def test_a_tool_of_the_users_own_is_left_alone_whatever_its_name():
    schema = {"type": "object", "properties": {"sensor": {"type": "string"}}, "required": ["sensor"]}
    tool = present(ToolSpec("Read", "Read a sensor.", schema))
    assert (tool.description, tool.schema, tool.is_ours) == ("Read a sensor.", schema, False)


@pytest.mark.parametrize(("since", "expected"), [([], True), (["Read"], True), (["Edit", "Read"], False)])
def test_a_call_is_a_repeat_until_something_may_have_changed(since, expected):
    history = tuple(Message("assistant", (ToolCall("1", name, "{}"),)) for name in ["Bash", *since])
    assert is_repeat(ToolCall("2", "Bash", "{}"), history) is expected
