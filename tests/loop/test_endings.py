"""Statuses are true, and limits hold, whatever the model does."""

import asyncio
import threading
from itertools import count, pairwise

import pytest

from depute.core.messages import Text, ToolCall
from depute.testing import ModelError, Reply, ScriptedModel, call
from tests.support.agents import agent, run_script, write_agent

pytestmark = pytest.mark.usefixtures("project")

READ = call("Read", file_path="app.py")


def ending(report):
    return report.status, report.cause, report.text


def busy(closing="All done, happy to help!"):
    """Never finishes by itself, and never repeats a call."""
    numbers = count(1)
    return lambda request: (
        call("Read", file_path="app.py", limit=next(numbers)) if request.may_call_tools else closing
    )


def test_a_polite_closing_message_does_not_hide_the_turn_limit():
    report, model = run_script(busy(), agent(max_turns=2))
    assert ending(report) == ("partial", "max_turns", "All done, happy to help!")
    assert (report.turns, [request.may_call_tools for request in model.requests]) == (2, [True, True, False])


def test_a_task_that_fits_its_turns_exactly_completes():
    assert ending(run_script([READ, "42"], agent(max_turns=2))[0]) == ("completed", None, "42")


def test_calls_in_the_closing_turn_do_not_run(project):
    script = [READ, call("Write", file_path="late.txt", content="x")]
    report, _ = run_script(script, agent(max_turns=1), permission_mode="acceptEdits")
    assert (report.cause, (project / "late.txt").exists()) == ("max_turns", False)


@pytest.mark.parametrize(
    ("options", "turns"), [({}, 200), ({"trust": True}, 203), ({"trust": True, "max_turns": 3}, 3)]
)
def test_only_a_trusted_file_raises_the_turn_limit_and_never_past_the_flag(project, options, turns):
    write_agent(project, "a", "tools: Read\nmaxTurns: 203")
    assert run_script(busy(), "a", **options)[0].turns == turns


def test_the_same_call_is_named_at_the_third_and_stopped_at_the_sixth():
    report, model = run_script(lambda request: READ if request.may_call_tools else "Stuck.")
    assert (*ending(report), report.turns) == ("partial", "loop", "Stuck.", 6)
    assert ["same call" in request.messages[-1].text for request in model.requests[:4]] == [False] * 3 + [
        True
    ]


def test_the_same_call_with_new_results_is_no_loop():
    numbers = count()

    def poll() -> int:
        return next(numbers)

    assert run_script([*[call("poll")] * 8, "Done."], agent(tools=[poll]))[0].status == "completed"


def test_a_repeated_check_beside_new_work_is_no_loop():
    script = [[call("Write", file_path=f"{number}.txt", content="x"), READ] for number in range(8)]
    assert run_script([*script, "Done."], permission_mode="acceptEdits")[0].status == "completed"


def test_a_function_that_hangs_does_not_hold_up_the_timeout():
    release = threading.Event()

    def hang() -> None:
        release.wait()

    try:
        assert run_script([call("hang")], agent(tools=[hang], timeout=0.3))[0].cause == "timeout"
    finally:
        release.set()


def test_a_timeout_keeps_the_text_so_far():
    async def script(request):
        return ["Found half.", READ] if len(request.messages) == 1 else await asyncio.Event().wait()

    assert ending(run_script(script, agent(tools=["Read"], timeout=0.5))[0]) == (
        "partial",
        "timeout",
        "Found half.",
    )


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ([["Found half.", READ], ModelError("down")], ("partial", "model_error", "Found half.")),
        ([ModelError("down")], ("failed", "model_error", "")),
        ([["Found half.", READ], [], ""], ("partial", "no_report", "Found half.")),
        ([[], []], ("failed", "no_report", "")),
        ([[], "Here."], ("completed", None, "Here.")),
        ([Reply((Text("No."),), "refused")], ("failed", "refusal", "No.")),
        ([Reply((Text("Wait."),), "paused"), "Here."], ("completed", None, "Here.")),
        ([Reply((Text("The lim"),), "cut_off"), "it is 42."], ("completed", None, "The limit is 42.")),
        ([Reply((Text("a"),), "cut_off")] * 4, ("partial", "cut_off", "aaaa")),
        ([ZeroDivisionError("oops")], ("failed", "internal_error", "")),
    ],
)
def test_how_an_agent_ends(script, expected):
    assert ending(run_script(script)[0]) == expected


CALL_AS_JSON = '{"name": "Read", "arguments": {"file_path": "app.py"}}'


@pytest.mark.parametrize(
    "text",
    [
        CALL_AS_JSON,
        f"I will read it.\n```json\n{CALL_AS_JSON}\n```",
        f"<tool_call>\n{CALL_AS_JSON}\n</tool_call>",
        f"<tool_call>\n{CALL_AS_JSON}\n</tool_call>\nLet me wait for the result.",
        '<tool_call>{"name": "read_file", "arguments": {}}</tool_call>',
        '{"arguments": {"file_path": "app.py"}, "name": "read"}',
        '[TOOL_CALLS]Read[ARGS]{"file_path": "app.py"}',
        f"[TOOL_CALLS][\n{CALL_AS_JSON}\n]",
        '{"type": "function", "name": "Read", "parameters": {"file_path": "app.py"}}',
        "<function=Read>\n<parameter=file_path>app.py</parameter>\n</function>",
        '<invoke name="Read"><parameter name="file_path">app.py</parameter></invoke>',
    ],
)
def test_a_call_written_as_text_is_neither_run_nor_a_report(text):
    report, model = run_script([text] * 3)
    assert (ending(report), model.results) == (("partial", "no_report", text), [])
    assert "tool call as text" in report.error
    assert ending(run_script([text, "", READ, "Here."])[0]) == ("completed", None, "Here.")
    report, _ = run_script([text] * 3, output={"type": "object"})
    assert (report.cause, report.output) == ("no_report", None)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (f"The log holds {CALL_AS_JSON}, which is a call.", {}),
        ('{"name": "get_weather", "arguments": {}}', {}),
        (f"The template is:\n```\n<tool_call>\n{CALL_AS_JSON}\n</tool_call>\n```", {}),
        (f'{{"calls": [{CALL_AS_JSON}]}}', {"output": {"type": "object"}}),
    ],
)
def test_a_report_may_hold_what_looks_like_a_call(text, options):
    assert run_script([text], **options)[0].status == "completed"


def test_a_cut_off_call_does_not_run_and_the_next_reply_has_more_room(project):
    calls = tuple(call("Write", file_path=name, content="x") for name in ("whole.txt", "cut.txt"))
    report, model = run_script([Reply(calls, "cut_off"), "Done."], permission_mode="acceptEdits")
    assert report.changed_files == ("whole.txt",)
    assert "cut off" in model.results[1].content
    assert [request.max_output for request in model.requests] == [16_000, 32_000]


@pytest.mark.parametrize(
    ("bad", "complaint"),
    [
        (ToolCall("", "Read", '{"file_path": "app'), "not valid JSON"),
        (ToolCall("", "Read", '{"file_path": "\\ud800"}'), "not valid JSON"),
        (ToolCall("", "Read", '["app.py"]'), "must be a JSON object"),
        (call("Read", path="app.py"), "Read takes file_path, offset, limit"),
        (call("Read", file_path="a\0b"), "file_path"),
        (call("Read", file_path="app.py", offset=-1), "offset"),
        (call("Teleport"), "You have no tool 'Teleport'"),
    ],
)
def test_a_bad_call_goes_back_as_an_error_beside_the_good_ones(bad, complaint):
    report, model = run_script([[bad, READ], "Done."])
    assert [result.is_error for result in model.results] == [True, False]
    assert complaint in model.results[0].content
    assert report.status == "completed"


def test_independent_calls_run_together_and_answer_in_order():
    everyone = asyncio.Barrier(3)

    async def meet(name: str) -> str:
        await asyncio.wait_for(everyone.wait(), 10)
        return name

    _, model = run_script([[call("meet", name=name) for name in "abc"], "Done."], agent(tools=[meet]))
    assert [result.content for result in model.results] == ["a", "b", "c"]


def test_a_change_waits_for_the_calls_before_it_and_holds_back_those_after():
    edit = call("Edit", file_path="app.py", old_string="42", new_string="43")
    _, model = run_script([[READ, edit, READ], "Done."], permission_mode="acceptEdits")
    assert ["= 42" in result.content for result in model.results[::2]] == [True, False]


def test_each_request_extends_the_one_before():
    script = [READ, [call("Nope"), READ], [], Reply((Text("a"),), "cut_off"), READ, READ, READ, "Done."]
    requests = run_script(ScriptedModel(script), agent(max_turns=7))[1].requests
    for earlier, later in pairwise(requests):
        blocks = [
            [block for message in each.messages for block in message.blocks] for each in (earlier, later)
        ]
        assert blocks[1][: len(blocks[0])] == blocks[0]
        assert (later.system, later.tools) == (earlier.system, earlier.tools)
    assert len(requests) == 8


@pytest.mark.parametrize("second", ["word " * 900, "Shortened, see above."], ids=["long", "short"])
def test_a_long_report_gets_one_request_to_shorten_and_the_whole_stays_on_disk(second):
    report, model = run_script(["word " * 900, second], agent(max_report_tokens=200))
    assert (len(model.requests), report.status) == (2, "completed")
    assert report.tokens_returned <= 200
    with open(report.text.partition(" is in ")[2].removesuffix(".]")) as whole:
        assert whole.read() == ("word " * 900).strip()
