"""The fold of events into a transcript."""

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from depute.core import events
from depute.core.messages import Text, ToolCall, ToolResult
from depute.core.model import Reply
from depute.views.transcript import Asked, Remark, Said, Transcript

STEPS = [
    events.TextDelta("word"),
    events.Replied(Reply((Text("words"), ToolCall("call", "Read", "{}")))),
    events.ToolStarted("call", "Read", "a"),
    events.ToolFinished(ToolResult("call", "text")),
    events.Received("message"),
    events.Prompted("message", from_caller=True, about="message"),
    events.TurnedAway("no"),
    events.Retrying(1, 1.0, "busy"),
    events.Notice("mind"),
]


def folded(*history):
    transcript = Transcript()
    for event in history:
        transcript.apply(event)
    return transcript.entries


@given(st.permutations(range(5)))
def test_each_call_gets_its_own_result_in_whatever_order_they_end(order):
    reply = Reply(tuple(ToolCall(str(number), "Read", str(number)) for number in range(5)))
    results = (events.ToolFinished(ToolResult(str(number), str(number))) for number in order)
    calls = folded(events.Replied(reply), *results)
    assert [(each.arguments, each.result.content) for each in calls] == [(str(n), str(n)) for n in range(5)]


def test_a_retry_takes_back_what_was_streamed():
    entries = folded(STEPS[0], STEPS[7], STEPS[0], events.Replied(Reply((Text("whole"),))))
    assert [type(each) for each in entries] == [Said, Remark, Said]
    assert [(each.text, each.is_streaming) for each in entries[::2]] == [("", False), ("whole", False)]


def test_a_message_appears_once_and_waits_until_it_is_read():
    entries = folded(STEPS[4], STEPS[4], STEPS[5])
    assert [(type(each), each.is_waiting) for each in entries] == [(Asked, False), (Asked, True)]


def test_a_notice_is_given_once():
    assert [each.text for each in folded(STEPS[8], STEPS[8])] == ["mind"]


@given(st.lists(st.sampled_from(STEPS)))
def test_a_view_that_redraws_only_what_is_new_or_changed_stays_true(history):
    transcript, drawn = Transcript(), {}
    for event in history:
        transcript.apply(event)
        for place in {*transcript.changed, *range(len(drawn), len(transcript.entries))}:
            drawn[place] = msgspec.to_builtins(transcript.entries[place])
        transcript.changed.clear()
        assert drawn == dict(enumerate(msgspec.to_builtins(transcript.entries)))
