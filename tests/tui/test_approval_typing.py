"""No key that was meant for something else answers a question. The clock moves only when a test moves it."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from textual.events import Key, Paste

from depute.core.tools import Approval, Runs
from tests.support.questions import asked, panel_of
from tests.support.tui import at_the_terminal

slow = pytest.mark.slow


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr("depute.tui.approvals.latch.monotonic", lambda: clock.now)
    return clock


@asynccontextmanager
async def seated():
    async with at_the_terminal({"main": ["Hello."]}) as user:
        user.composer, user.rings = user.app.workbench.composer, []
        user.app.bell = lambda: user.rings.append(True)
        yield user


async def put(user, command="touch a"):
    call = Approval(agent="a", tool="Bash", arguments={"command": command}, reason="r", access=Runs(command))
    before = len(user.session.questions)
    answer = asyncio.create_task(user.session.questions.approve(call))
    await user.until(lambda: len(user.session.questions) > before)
    await asked(user)
    return answer


async def test_a_question_waits_while_the_user_types(project, clock):
    async with seated() as user:
        await user.type("main ye")
        answer = await put(user)
        await user.sees("Tab to answer")
        clock.now += 5
        await user.say("s 1")
        await user.rests()
        assert (user.model.requests[0].messages[0].text.split("\n")[0], answer.done()) == (
            "main yes 1",
            False,
        )
        await user.press("tab", "enter")
        assert not answer.done(), "Tab and Enter in one breath"
        clock.now += 1
        await user.press("enter")
        assert await answer is True
        await user.until(lambda: user.composer.has_focus)


@slow
async def test_a_sentence_that_was_just_beginning_goes_to_the_composer(project, clock):
    async with seated() as user:
        answer = await put(user)
        assert user.app.focused is panel_of(user)
        clock.now += 5
        for letter in "yes 1 always no":
            user.app.post_message(Key("space" if letter == " " else letter, letter))
        await user.until(lambda: user.composer.text == "yes 1 always no")
        await user.press("tab")
        user.app.post_message(Paste("\ny\n"))
        await user.until(lambda: user.composer.text.startswith("yes 1 always no\ny"))
        assert not answer.done()


@slow
@pytest.mark.parametrize(("key", "said"), [("enter", True), ("escape", False)])
async def test_a_held_key_answers_one_question(project, clock, key, said):
    async with seated() as user:
        first, second = await put(user), await put(user, "touch b")
        await user.press("enter")
        assert not first.done(), "it has only just appeared"
        clock.now += 1
        await user.press(key)
        assert await first is said
        for pause in (0.05, 0.6, *[0.1] * 6):
            clock.now += pause
            await user.press(key)
        assert (second.done(), user.rings) == (False, [True])
        clock.now += 1
        await user.press(key)
        assert await second is said


@slow
async def test_an_answer_to_a_withdrawn_question_does_not_reach_the_next(project, clock):
    async with seated() as user:
        first, second = await put(user), await put(user, "touch b")
        clock.now += 5
        first.cancel()
        await user.press("enter")
        await asked(user, "touch b")
        assert not second.done()


@slow
async def test_a_reason_is_kept_when_its_question_goes(project, clock):
    async with seated() as user:
        first, second = await put(user), await put(user, "touch b")
        clock.now += 5
        await user.press(*["right"] * 3, "enter")
        await user.type("use the ")
        first.cancel()
        await asked(user, "touch b")
        await user.type("other")
        await user.until(lambda: user.composer.text == "use the other")
        assert not second.done()


@slow
async def test_esc_doubled_past_the_last_question_interrupts_nobody(project, clock):
    async with seated() as user:
        interrupts = []

        async def interrupt():
            interrupts.append(clock.now)

        user.session.interrupt = interrupt
        answer = await put(user)
        clock.now += 5
        await user.press("escape")
        assert await answer is False
        await user.until(lambda: user.composer.has_focus)
        for pause in (0.05, 0.6, 0.2, 0.2, 1):
            clock.now += pause
            await user.press("escape")
        await user.until(lambda: interrupts)
        assert interrupts == [clock.now]
