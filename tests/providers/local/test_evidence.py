"""The look-ups run through the real loop, gate and tools. The model just reports what it would be shown."""

import asyncio

import pytest

import depute
from depute.core.messages import Message, Text, ToolCall, ToolResult
from depute.core.model import FREE, ModelInfo, Reply
from depute.providers.local.evidence import gather
from depute.providers.local.evidence.clues import Clues

ALL = frozenset({"Read", "Grep", "Glob", "Bash", "Edit"})
FILES = {
    "README.md": "The default limit on retries is MAX_RETRIES = 99. Call send_parcel(box).\n",
    "tests/test_post.py": "MAX_RETRIES = 1\n\n\ndef test_send():\n    send_parcel(None)\n",
    "shop/post.py": (
        "MAX_RETRIES = 4\n"
        "MAX_WEIGHT = 20\n"
        "CARRIERS = [\n"
        '    "pigeon",\n'
        "]\n"
        "def send_parcel(box):\n"
        '    """Hands a wrapped box to the courier."""\n'
        "    return MAX_RETRIES\n"
    ),
    "shop/orders.py": (
        "from shop.post import send_parcel\n"
        "# send_parcel() is slow\n"
        "class Order:\n"
        + "".join(f"    def step_with_a_long_name_{number}(self): ...\n" for number in range(150))
        + "    def ship(self):\n"
        "        def log(): ...\n"
        "        if self.paid:\n"
        "            send_parcel(self.box)\n"
    ),
    "shop/site.py": "TIMEOUT = 30\ndef login(user): ...\n",
    "web/package.json": '{\n  "version": "2.1.0"\n}\n',
    "web/cart.ts": "export const maxCartItems: number = 12;\n",
}


class Reporter:
    info = ModelInfo(name="reporter", window=16_384, max_output=2048, price=FREE, result_tokens=1500)

    async def complete(self, request, watcher):
        tools = frozenset(tool.name for tool in request.tools)
        self.evidence = await asyncio.to_thread(gather, request.messages, tools, 5000)
        return Reply(self.evidence.next_calls or (Text("Done."),))


@pytest.fixture
def look_up(project):
    for name, text in FILES.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text)

    def run(task, tools=("Read", "Grep", "Glob"), **options):
        model = Reporter()
        agent = depute.Agent(name="finder", description="Finds.", prompt="Find it.", tools=list(tools))
        assert depute.run(agent, task, model=model, **options).text == "Done."
        return model.evidence

    return run


@pytest.mark.parametrize(
    ("task", "place", "shown"),
    [
        ("Where is send_parcel defined?", "shop/post.py:6", "def send_parcel(box):"),
        ("What is MAX_RETRIES?", "shop/post.py:1", "MAX_RETRIES = 4"),
        ("What is the value of `CARRIERS`?", "shop/post.py:3", "pigeon"),
        ("What is the limit on retries?", "shop/post.py:1", "MAX_RETRIES = 4"),
        ("How many items fit in a cart?", "web/cart.ts:1", "= 12"),
        ("Which function hands boxes to a courier?", "shop/post.py:6", "function `send_parcel`"),
        ("What is the default request timeout?", "shop/site.py:1", "TIMEOUT = 30"),
        ("Where is the login handled?", "shop/site.py:2", "def login"),
        ("Where is the version set?", "web/package.json:2", "2.1.0"),
        ("Who calls send_parcel?", "shop/orders.py:157", "in function `ship`"),
    ],
)
def test_a_question_is_shown_its_answer_and_no_rival(look_up, task, place, shown):
    evidence = look_up(task)
    assert evidence.findings.places == (place,)
    assert shown in evidence.findings.text
    assert evidence.rest == (Message("user", (Text(evidence.findings.text), Text(task))),)


def test_both_halves_of_a_question_are_looked_up(look_up):
    places = look_up("Where is send_parcel defined, and who calls it?").findings.places
    assert places == ("shop/post.py:6", "shop/orders.py:157")


@pytest.mark.parametrize("task", ["What is the weight of the moon?", "How should we test send_parcel?"])
def test_only_a_plain_look_up_that_found_its_mark_binds_the_answer(look_up, task):
    findings = look_up(task).findings
    assert findings.text
    assert not findings.places


@pytest.mark.parametrize(
    ("task", "admission"),
    [
        ("Where is the database password configured?", "I did not find it in the source."),
        (
            "Where is the weight of the moon?",
            "I did not find it in the source. The nearest lines are `shop/post.py:2` (MAX_WEIGHT).",
        ),
        (
            "Where is the timeout of the Redis pool?",
            "I did not find it in the source. The nearest lines are `shop/site.py:1` (TIMEOUT).",
        ),
        ("What is the capital of France?", ""),
        ("Which line has the typo?\n```\nprnt(1)\n```", ""),
        ("Translate this line into French: good morning", ""),
    ],
)
def test_a_look_up_that_missed_can_only_say_so(look_up, task, admission):
    assert look_up(task).findings.admission == admission


def test_a_missing_name_is_said_to_be_missing(look_up):
    assert "no trace of lose_parcel" in look_up("Where is lose_parcel?").findings.text


def test_a_named_file_is_found_and_read_before_a_change(look_up):
    evidence = look_up("Change the weight in post.py to 25.", tools=("Read", "Glob", "Edit"))
    assert evidence.findings.text.startswith("Contents of shop/post.py:\n1\tMAX_RETRIES = 4")
    assert evidence.must_call


def test_a_file_that_the_gate_denies_is_not_shown(look_up):
    evidence = look_up("Summarise shop/post.py", disallowed_tools=["Read(shop/**)"])
    assert not evidence.findings.text


def opening(task):
    return (Message("user", (Text("Context."), Text(task))),)


def answered(task, content, *extra, is_error=False):
    calls = gather(opening(task), ALL, 5000).next_calls
    results = tuple(ToolResult(call.id, content, is_error) for call in calls)
    return (*opening(task), Message("assistant", calls), Message("user", (*results, *extra)))


def test_a_diff_is_shown_with_its_line_numbers():
    diff = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -7,2 +9,2 @@\n kept\n-old\n+new"
    text = gather(answered("Review my changes", diff), ALL, 5000).findings.text
    assert text.endswith("File a.py\n9  kept\n-old\n10 +new")


def test_look_ups_stop_when_they_fill_their_room_and_what_the_runtime_said_is_kept():
    history = answered("Who calls a_b?", "x.py:9:    a_b()", Text("Report now."))
    assert gather(history, ALL, 5000).next_calls
    evidence = gather(history, ALL, 1)
    assert (evidence.next_calls, evidence.findings.places) == ((), ("x.py:9",))
    assert evidence.rest[0].blocks[-1] == Text("Report now.")


def test_an_answer_that_is_mended_stays_on_the_places_that_were_found():
    doubted = (
        Message("assistant", (Text("`x.py:9`"),)),
        Message("user", (Text("Mend it.", remark="unverified"),)),
    )
    evidence = gather((*answered("Who calls a_b?", "x.py:9:a_b()"), *doubted), ALL, 5000)
    assert (evidence.findings.places, evidence.must_answer) == (("x.py:9",), True)


def test_a_failed_search_is_not_taken_for_an_empty_one():
    assert not gather(answered("Who calls a_b?", "Denied.", is_error=True), ALL, 5000).findings.text


def test_another_models_history_is_left_as_it_is():
    history = (
        *opening("Who calls a_b?"),
        Message("assistant", (ToolCall("1", "Grep", "{}"),)),
        Message("user", (ToolResult("1", "x.py:1:a_b()"),)),
    )
    evidence = gather(history, ALL, 5000)
    assert (evidence.next_calls, evidence.rest) == ((), history)


@pytest.mark.parametrize(
    ("task", "tools"),
    [
        ("Who calls a_b in x.py?", frozenset({"Bash"})),
        ("Say hello.", ALL),
        ("Summarise https://example.com/a_page.html", ALL),
        ("Review this diff\n\ndiff --git a/a_b.py b/a_b.py\n@@ -1 +1 @@\n+x", ALL),
    ],
)
def test_nothing_is_looked_up_without_a_clue_and_a_tool_for_it(task, tools):
    assert not gather(opening(task), tools, 5000).next_calls


def test_clues():
    clues = Clues.of("Does Pool.get_conn in src/pool.py:40 close URLs, e.g. with `reset` or flush()?")
    assert clues.files == {"src/pool.py": 40}
    assert clues.names == ("get_conn", "reset", "flush")
    assert clues.keywords == ("pool", "clos", "url")
