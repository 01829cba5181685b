"""Spans of compaction, side requests, skills and interruptions."""

import asyncio

import pytest

import depute
from depute.core import events
from depute.testing import Price, ScriptedModel
from tests.context.test_skills import write_skill
from tests.runtime.test_chat import answered, chatting, once_set
from tests.support.hooks import set_hooks
from tests.support.trees import Cast, hand, run_tree, until
from tests.views.pages import READ, rewrite

pytestmark = pytest.mark.slow

PRICE = Price(1, 1)


def cost(collector, start):
    return sum(span.facts["depute.cost_usd"] for span in collector.named(start))


def assert_all_is_counted(collector, spent):
    assert cost(collector, "chat") == pytest.approx(spent)
    assert cost(collector, "invoke_agent") == pytest.approx(spent)


async def test_a_compaction_is_paid_for_in_a_span_of_its_own(collector):
    async with chatting(ScriptedModel([READ, "It is 42.", "Notes."], price=PRICE)) as chat:
        await answered(chat, "What is the limit?")
        await chat.compact("")
    assert [span.events for span in collector.named("invoke_agent")] == [[], ["depute.compacted"]]
    assert [span.has_failed for span in collector.named("chat")] == [False] * 3
    assert_all_is_counted(collector, chat.stored.summaries()[0].whole_bill.cost_usd)


def test_a_side_request_counts_for_its_agent(collector, home):
    set_hooks(home, {"PreToolUse": [{"hooks": [{"type": "prompt", "prompt": "Is it fine?"}]}]})
    (report,), _ = run_tree(ScriptedModel([READ, '{"ok": true}', "Done."], price=PRICE))
    chats = collector.named("chat")
    assert sorted("gen_ai.response.finish_reasons" in span.facts for span in chats) == [False, True, True]
    assert not any(span.has_failed for span in collector.spans)
    assert_all_is_counted(collector, report.cost_usd)


def test_the_users_skill_has_a_span_and_no_content(collector, home):
    write_skill(home, fields="allowed-tools: Bash(echo:*)", body="Ship !`echo private`.")
    run_tree(ScriptedModel(["Done."]), "/deploy private")
    (skill,), (chat,) = collector.named("execute_tool Skill"), collector.named("chat")
    assert (skill.has_failed, skill.parent, skill.end <= chat.start) == (False, chat.parent, True)
    assert b"private" not in collector.data


def test_a_request_that_a_crash_cut_off_is_counted_on_resuming(collector):
    parts = {"main": [READ, "Done."]}
    (report,), _ = run_tree(Cast(parts, price=PRICE), session_id="crashed")

    def to_first_request(history):
        return history[: 1 + [type(each) for each in history].index(events.Reserved)]

    rewrite(report.journal, to_first_request)
    collector.spans.clear()

    async def resume():
        async with depute.Runtime(model=Cast(parts, price=PRICE), resume="crashed") as runtime:
            return await runtime.resume()[0]

    assert_all_is_counted(collector, asyncio.run(resume()).cost_usd)
    failures = [span.facts["error.type"] for span in collector.spans if span.has_failed]
    assert (len(collector.named("chat")), failures) == (3, ["interrupted"])


async def test_a_child_outlasts_its_interrupted_parent_in_the_same_trace(collector):
    finish = asyncio.Event()
    model = Cast({"main": [hand("aside", "Explore"), "Started."], "aside": [once_set(finish, READ), "Done."]})
    async with chatting(model) as chat:
        await chat.say("main go", None)
        await until(lambda: len(model.of("main")) == 2 and model.of("aside"))
        chat.interrupt()
        await until(lambda: chat.reports)
        finish.set()
        await until(lambda: not chat.is_at_work)
    assert [span.facts["depute.status"] for span in collector.named("invoke_agent main")] == ["cancelled"]
    path = "invoke_agent main > execute_tool Agent > invoke_agent Explore > execute_tool Read"
    assert path in collector.paths()
