"""Reaching the budget asks whether to go on."""

import pytest

from depute.core.messages import Text
from depute.core.model import Usage
from depute.loop.budget import Spend
from depute.testing import Price, Reply, call
from depute.tui.approvals.turning_points import about_budget
from tests.support.questions import answer, asked, labels, quicken
from tests.support.trees import Cast, hand
from tests.support.tui import at_the_terminal

slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def _without_the_pause(monkeypatch):
    quicken(monkeypatch)


def toil(request):
    """Two cents a turn, for ever."""
    search = call("Glob", pattern=f"*{len(request.messages)}")
    return Reply((Text("So far, so good."), search), usage=Usage(input_tokens=4000, output_tokens=200))


def priced(parts):
    return Cast(parts, price=Price(input=0, output=100))


def spent(user):
    return user.session.feed.board.bill.cost_usd


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (Spend(25), "$25.00 more"),
        (Spend(0, 5000), "5,000 tokens more"),
        (Spend(0.004, 9), "$0.0040 and 9 tok"),
    ],
)
def test_the_offer_names_each_limit_that_is_reached(more, words):
    assert f"Go on with {words}" in labels(about_budget(more))[0]


@slow
async def test_yes_goes_on_to_the_next_limit_and_no_ends_within_it(project):
    async with at_the_terminal(priced({"main": [toil]}), max_budget_usd=0.5) as user:
        await user.say("main go")
        await asked(user, "reached its budget", "Go on with $0.50 more")
        assert spent(user) <= 0.5
        await answer(user, "Go on")
        await asked(user, "reached its budget")
        await answer(user, "Stop")
        await user.rests("partial")
        assert 0.5 < spent(user) <= 1
        assert (user.session.feed.main.receipt.cause, len(user.session.questions)) == ("max_budget", 0)


@slow
async def test_many_agents_put_one_question(project):
    parts = {"main": [[hand("work", "Explore")] * 5, "Done."], "work": [toil]}
    async with at_the_terminal(priced(parts), max_budget_usd=2) as user:
        put, may_spend = [], user.session.questions.may_spend
        user.session.questions.may_spend = lambda more: put.append(more) or may_spend(more)
        await user.say("main go")
        await asked(user, "reached its budget")
        await answer(user, "Go on")
        await asked(user, "reached its budget")
        await answer(user, "Stop")
        await user.until(lambda: not any(each.is_at_work for each in user.session.feed.board))
        assert put == [Spend(2), Spend(2)]
        assert 2 < spent(user) <= 4
        assert [each.status for each in user.session.feed.main.children] == ["partial"] * 5


@slow
async def test_a_model_with_no_price_puts_one_question_about_its_tokens(project):
    async with at_the_terminal(Cast({"main": [toil]}, price=None), max_tokens=30_000) as user:
        await user.say("main go")
        await asked(user, "Go on with 30,000 tokens more")
        requests = len(user.model.requests)
        await answer(user, "Go on")
        await asked(user, "Go on with 30,000 tokens more")
        assert len(user.model.requests) > requests
