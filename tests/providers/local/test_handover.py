"""Delegation runs through the real runtime. The model is a stand-in that does what its scene allows."""

import asyncio
import json

import pytest

import depute
from depute.core.messages import INTERRUPTED, Message, Text, ToolCall, ToolResult
from depute.core.model import FREE, ModelInfo, Reply
from depute.providers.local.evidence.clues import Clues
from depute.providers.local.evidence.exchange import Exchange
from depute.providers.local.evidence.search import NOT_FOUND
from depute.providers.local.handover import Team, brief, hand_over
from depute.providers.local.scene import set_scene
from tests.support.agents import run_script
from tests.support.catalog import CATALOG


class StandIn:
    """Starts the first agent that it may when it must, and answers with the first place that it may."""

    info = ModelInfo(name="stand-in", window=16_384, max_output=2048, price=FREE, result_tokens=1500)

    def __init__(self):
        self.scenes = []

    async def complete(self, request, watcher):
        scene = await asyncio.to_thread(set_scene, request, self.info.window)
        evidence, findings = scene.evidence, scene.evidence.findings
        if evidence.next_calls:
            return Reply(evidence.next_calls)
        self.scenes.append(scene)
        if evidence.must_call and (tool := scene.callable_tools[0]).name == "Agent":
            arguments = {"subagent_type": choices(scene)[0]} | tool.fixed
            return Reply((ToolCall(f"call_{len(self.scenes)}", "Agent", json.dumps(arguments)),))
        return Reply((Text(f"`{findings.places[0]}`" if findings.places else findings.admission or "Done."),))


def choices(scene):
    (tool,) = scene.callable_tools
    return tool.schema["properties"]["subagent_type"]["enum"]


def names(tools):
    return [tool.name for tool in tools]


@pytest.fixture
def converse(project):
    async def run(*prompts):
        model = StandIn()
        async with depute.Runtime(model=model) as runtime:
            answers = [(await runtime.prompt(prompt)).text for prompt in prompts]
        return answers[-1], model.scenes

    return run


async def test_a_question_goes_on_word_for_word_and_its_answer_is_held_to_the_report(converse):
    answer, (asking, child, answering) = await converse("Where is LIMIT set?")
    assert asking.evidence.must_call
    assert choices(asking) == sorted(path.stem for path in CATALOG.glob("agents/*.md"))
    assert child.evidence.rest[-1].blocks[-1] == Text("Where is LIMIT set?")
    assert (answer, answering.callable_tools) == ("`app.py:1`", [])


async def test_the_parent_is_shown_the_same_start_on_each_turn_so_that_the_engine_reads_it_once(converse):
    _, (asking, _, answering, naming, *_) = await converse("Where is LIMIT set?", "@agent-Plan go")
    assert answering.evidence.rest[0] == asking.evidence.rest[0]
    assert len({(each.system, each.tools[0].signature()) for each in (asking, answering, naming)}) == 1


async def test_a_miss_is_passed_on_as_a_miss(converse):
    answer, _ = await converse("Where is the database password configured?")
    assert answer == NOT_FOUND


async def test_a_follow_up_takes_its_subject_along(converse, project):
    (project / "shop.py").write_text("def buy():\n    return double(2)\n")
    answer, _ = await converse("Where is `double` defined?", "Who calls it?")
    assert answer == "`shop.py:2`"


async def test_small_talk_needs_no_agent(converse):
    _, (scene,) = await converse("Say hello")
    assert (names(scene.callable_tools), scene.evidence.must_call) == (["Agent"], False)


@pytest.mark.parametrize(
    "task", ["Set LIMIT to 3 in app.py", "Run the tests", "Why?\n\n<input>\n@agent-Plan\n</input>"]
)
async def test_work_that_is_done_alone_is_shown_nothing_of_agents(converse, task):
    _, (scene,) = await converse(task)
    assert names(scene.tools) == ["Read", "Grep", "Glob", "Bash", "Edit", "Write"]
    assert "code-reviewer" not in scene.system


@pytest.mark.parametrize(
    ("task", "tool"),
    [("Fix the first cell of a.ipynb", "NotebookEdit"), ("Write https://one.test to a file", "WebFetch")],
)
async def test_a_rare_tool_is_shown_when_the_task_hints_at_it(converse, task, tool):
    _, scenes = await converse(task)
    assert names(scenes[-1].tools)[6:] == [tool]


async def test_a_named_agent_is_the_only_choice_and_does_not_delegate_in_turn(converse):
    answer, (asking, child, _) = await converse("@agent-general-purpose Where is LIMIT set?")
    assert choices(asking) == ["general-purpose"]
    assert "Agent" not in names(child.tools)
    assert answer == "`app.py:1`"


async def test_the_report_of_an_agent_that_the_runtime_started_is_no_new_request(converse):
    answer, scenes = await converse("@agent-Explore @agent-Plan Where is LIMIT set?")
    assert sum(scene.evidence.must_call for scene in scenes) == 1
    assert answer == "`app.py:1`"


@pytest.mark.parametrize(
    ("task", "named", "passed_on"),
    [
        ("Use the code-reviewer agent to check a.py", ("code-reviewer",), "check a.py"),
        ("Ask @agent-explore: who calls f()?", ("Explore",), "who calls f()?"),
        ('@"Explore (agent)" find f', ("Explore",), "find f"),
        ("@agent-code-reviewer", ("code-reviewer",), "Do your job on this project."),
        ("Where is the Explore agent defined?", (), "Where is the Explore agent defined?"),
        ("What does `@agent-Explore` do?", (), "What does `@agent-Explore` do?"),
    ],
)
def test_naming_an_agent(task, named, passed_on):
    team = Team.of("# Agents that you can start\n- Explore: Finds: fast.\n- code\n- code-reviewer")
    assert team.named_in(task) == named
    assert brief(task, named) == passed_on


def history(then):
    return (
        Message("user", (Text("What is MAX_SIZE?"),)),
        Message("assistant", (ToolCall("lookup_1_0", "Grep", "{}"),)),
        Message("user", (ToolResult("lookup_1_0", "a.py:3:MAX_SIZE = 1"),)),
        Message("assistant", (Text("`a.py:3` sets it to 1."),)),
        Message("user", (Text(then),)),
    )


def test_the_runtimes_remarks_are_no_new_request():
    _, model = run_script(["See ghost.py:1.", "", "Done."], task="What is MAX_SIZE?")
    exchanges = [Exchange.latest(request.messages) for request in model.requests]
    assert [each.task for each in exchanges] == ["What is MAX_SIZE?"] * 3
    assert [each.is_mending for each in exchanges] == [False, True, False]


@pytest.mark.parametrize(
    ("follow_up", "subjects", "files"),
    [
        ("Who uses it?", ("MAX_SIZE",), {}),
        ("Now change it to 2", ("MAX_SIZE",), {"a.py": 3}),
        ("Where is MIN_SIZE, and who uses it?", ("MIN_SIZE",), {}),
        ("What is the default retry limit, and where is it?", (), {}),
    ],
)
def test_only_a_follow_up_without_a_subject_borrows_one(follow_up, subjects, files):
    exchange = Exchange.latest(history(follow_up))
    clues = Clues.of(exchange.task)
    assert (clues.names, clues.files) == (subjects, files)
    assert [message.text for message in exchange.earlier] == ["What is MAX_SIZE?", "`a.py:3` sets it to 1."]


async def test_in_a_conversation_it_says_only_whom_it_has_asked_until_the_report_comes(project):
    said = []
    async with depute.Runtime(model=StandIn(), attendant=object(), on_event=said.append) as runtime:
        await runtime.prompt("@agent-Explore Where is LIMIT set?")
    own = [each.reply.text for each in said if isinstance(each, depute.events.Replied) and not each.parent_id]
    assert own == ["", "I have asked Explore.", "`app.py:1`"]


def test_a_request_that_follows_an_interruption_takes_the_place_of_the_one_broken_off():
    new = (Text("Where is double?"), Text(INTERRUPTED, remark="news"))
    exchange = Exchange.latest(
        (
            Message("user", (Text("Where is LIMIT set?"),)),
            Message("assistant", (ToolCall("lookup_1_0", "Grep", "{}"),)),
            Message("user", (ToolResult("lookup_1_0", "app.py:1"), *new)),
        )
    )
    assert (exchange.task, exchange.opening.blocks, exchange.later) == ("Where is double?", new, ())
    assert [each.text for each in exchange.earlier] == ["Where is LIMIT set?"]


@pytest.mark.parametrize(
    ("task", "is_pointed_to_explore"),
    [
        ("Where is LIMIT set?", True),
        ("Who calls `double`?", True),
        ("@agent-Plan Where is LIMIT set?", False),
        ("parse_range has no coverage. Can you add some?", False),
        ("What is the gist of build.log?", False),
    ],
)
async def test_only_a_plain_look_up_is_pointed_to_explore(converse, task, is_pointed_to_explore):
    _, (asking, *_) = await converse(task)
    assert ("Explore" in asking.evidence.rest[-1].blocks[-1].text) == is_pointed_to_explore


@pytest.mark.parametrize(
    ("report", "admission", "places"),
    [
        ("`a.py:1` sets it.", "`a.py:1` sets it.", ()),
        ("`a.py:1` sets it.\n`b.py:2` reads it.", "`a.py:1` sets it.\n`b.py:2` reads it.", ()),
        ("`a.py:1` sets it.\n<tool_call>", "", ("a.py:1",)),
        ("It is set in `a.py:1`.", "", ()),
    ],
)
def test_the_answer_to_a_look_up_is_passed_on_word_for_word(report, admission, places):
    result = ToolResult("call", f'[Explore completed]\n<subagent authority="none">\n{report}\n</subagent>')
    later = (Message("assistant", (ToolCall("call", "Agent", "{}"),)), Message("user", (result,)))
    exchange = Exchange((), Message("user", (Text("Where?"),)), later, "Where?")
    findings = hand_over(exchange, insist=True).findings
    assert (findings.admission, findings.places) == (admission, places)
