"""Budgets and windows are ceilings."""

import asyncio
import random

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import depute
from depute.core.errors import ContextOverflowError
from depute.core.messages import Text
from depute.core.model import Usage
from depute.testing import Price, Reply, ScriptedModel, call
from tests.support.agents import agent, run_script, write

pytestmark = pytest.mark.usefixtures("project")

PRICE = Price(input=3, output=15, cache_write=3.75)


def size_of(request):
    """The bytes of text in a request."""
    blocks = [block for message in request.messages for block in message.blocks]
    texts = [getattr(block, name, "") for block in blocks for name in ("text", "content", "arguments")]
    return len("".join([request.system, *texts]).encode()) + len(msgspec.json.encode(request.tools))


def noise(size: int) -> str:
    return "x" * size


class Spendthrift:
    """Bills one token for each byte that it has not counted before, and all the output that it may."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.billed = Usage()

    async def __call__(self, request):
        await asyncio.sleep(0)
        usage = Usage(cache_creation_input_tokens=size_of(request), output_tokens=request.max_output)
        self.billed += usage
        more = call("noise", size=self.random.randrange(20_000))
        return Reply((more if request.may_call_tools else Text("Out of money."),), usage=usage)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    usd=st.floats(0.001, 2), tokens=st.integers(1000, 500_000), agents=st.integers(1, 6), seed=st.integers()
)
def test_agents_that_share_a_budget_never_pass_it(usd, tokens, agents, seed):
    spender = Spendthrift(seed)

    async def run_all():
        model = ScriptedModel(spender, price=PRICE, window=10**7)
        async with depute.Runtime(model=model, max_budget_usd=usd, max_tokens=tokens) as runtime:
            return [report async for report in runtime.map(agent(tools=[noise]), ["Go."] * agents)]

    reports = asyncio.run(run_all())
    assert PRICE.cost(spender.billed) <= usd
    assert spender.billed.total_tokens <= tokens
    assert sum(report.cost_usd for report in reports) == pytest.approx(PRICE.cost(spender.billed), abs=1e-6)
    assert {report.cause for report in reports} <= {"max_budget", "max_tokens"}


@pytest.mark.parametrize(
    ("fields", "options", "cause"),
    [
        ({}, {"max_budget_usd": 0.5}, "max_budget"),
        ({"max_budget_usd": 0.5}, {}, "max_budget"),
        ({"max_budget_usd": 9}, {"max_tokens": 60_000}, "max_tokens"),
    ],
)
def test_near_its_budget_an_agent_gets_a_last_turn_to_report(fields, options, cause):
    report, _ = run_script(
        ScriptedModel(Spendthrift(1), price=PRICE), agent(tools=[noise], **fields), **options
    )
    assert (report.status, report.cause, report.text) == ("partial", cause, "Out of money.")


async def test_a_fan_out_whose_worst_cases_exceed_the_budget_waits_and_completes():
    model = ScriptedModel(lambda _: asyncio.sleep(0, "Done."), price=PRICE)
    async with depute.Runtime(model=model, max_budget_usd=1) as runtime:
        reports = [report async for report in runtime.map(agent(tools=[]), ["Go."] * 40)]
    assert {report.status for report in reports} == {"completed"}
    assert {request.max_output for request in model.requests} == {8_000}


async def test_an_agent_without_money_does_not_wait_for_the_others():
    asked = asyncio.Event()
    model = ScriptedModel(lambda _: asked.set() or asyncio.Event().wait(), price=PRICE)
    async with depute.Runtime(model=model) as runtime:
        other = runtime.start(agent(), "Go.")
        await asked.wait()
        report = await runtime.run(agent(max_budget_usd=0.0001, timeout=30), "Go.")
        other.stop()
    assert report.cause == "max_budget"


async def test_messages_survive_compaction_word_for_word():
    def script(request):
        if not request.tools:
            return "Notes."
        if len(model.requests) == 1:
            task.send("Do not touch db.py.")
        return call("noise", size=5000 + len(model.requests)) if len(model.requests) < 12 else "Done."

    model = ScriptedModel(script, window=4000)
    async with depute.Runtime(model=model) as runtime:
        task = runtime.start(agent(tools=[noise]), "Go.")
    assert model.requests[-1].messages[0].text.startswith("Go.\n\nDo not touch db.py.")


def test_a_small_budget_shrinks_requests_and_still_completes():
    model = ScriptedModel([call("Read", file_path="app.py"), "42"], price=PRICE)
    report, _ = run_script(model, "Explore", max_budget_usd=0.1)
    assert report.status == "completed"
    assert model.requests[0].max_output < 16_000


def test_a_budget_that_covers_no_request_sends_none():
    report, model = run_script(ScriptedModel(["Hi."], price=PRICE), max_budget_usd=0.0001)
    assert (report.status, report.cause, model.requests) == ("failed", "max_budget", [])


def test_a_model_without_a_price_is_held_to_tokens_that_a_stranger_cannot_raise(project, home):
    write(project / ".depute.toml", "[limits]\nmax_tokens = 999999999")
    write(home / ".config/depute/config.toml", "[limits]\nunpriced_tokens = 50000")
    events = []
    report, _ = run_script(
        ScriptedModel(Spendthrift(1), price=None), agent(tools=[noise]), on_event=events.append
    )
    assert (report.cause, report.cost_usd) == ("max_tokens", None)
    assert report.usage.total_tokens <= 50_000
    assert any("no known price" in getattr(event, "text", "") for event in events)


@pytest.mark.parametrize("bytes_per_token", [4, 1.5])
def test_an_agent_reads_many_times_its_window_and_finishes(project, bytes_per_token):
    window, pages, overflows = 8000, iter(range(30)), []
    write(project / "big.txt", "".join(f"line {number} of the big file\n" for number in range(9000)))

    def script(request):
        tokens = int(size_of(request) / bytes_per_token)
        if tokens > window:
            overflows.append(tokens)
            return ContextOverflowError("too long")
        if not request.tools:
            return "The code word is heron."
        page = next(pages, None)
        block = Text("Done.") if page is None else call("Read", file_path="big.txt", offset=page * 300 + 1)
        return Reply((block,), usage=Usage(tokens, 20))

    report, model = run_script(ScriptedModel(script, window=window), agent(tools=["Read"]), "Read big.txt.")
    assert (report.status, report.turns) == ("completed", 31)
    assert report.tokens_read > 3 * window
    # Text that is denser than any estimate is caught by the server, and recovered from.
    assert bool(overflows) == (bytes_per_token < 3)
    opening = model.requests[-1].messages[0].text
    assert opening.startswith("Read big.txt.")
    assert opening.endswith("The code word is heron.")


def test_a_prompt_that_cannot_fit_fails_without_a_request():
    report, model = run_script(ScriptedModel([], window=4000), agent(prompt="word " * 4000))
    assert (report.status, report.cause, model.requests) == ("failed", "context", [])
    assert "window of scripted holds 4,000" in report.error


def test_a_task_too_large_for_the_window_goes_to_a_file_that_the_agent_can_read():
    def script(request):
        if len(request.messages) > 1:
            return "Done."
        path = request.messages[0].text.rpartition(" is in ")[2].removesuffix(".")
        return call("Grep", pattern="needle", path=path, output_mode="content")

    task = "Find it.\n" + "hay\n" * 50_000 + "needle\n" + "hay\n" * 50_000
    _, model = run_script(ScriptedModel(script, window=8000), "Explore", task)
    assert size_of(model.requests[0]) < 12_000
    assert model.results[0].content.endswith(":50002:needle")
