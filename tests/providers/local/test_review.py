"""How the embedded model is asked about a change. The real engine is in test_real_model.py."""

import asyncio
from itertools import takewhile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import depute
from depute.core.claims import Claims
from depute.core.messages import Message, Text
from depute.core.model import FREE, ModelInfo
from depute.core.schemas import schema_of
from depute.providers.local.engine import Completion
from depute.providers.local.model import LocalModel
from depute.providers.local.review import questions_for
from depute.providers.local.review.interview import Interview
from depute.providers.local.review.passages import Brief, Passage, Row
from depute.workflows.review import Change, review
from depute.workflows.review.briefs import review_task
from tests.providers.local.tiny import request


class Mender:
    """An engine and its template, whose tokens are characters. It turns every `a - b` into `a + b`."""

    def __init__(self, verdict):
        self.verdict, self.questions = verdict, []

    async def tokens(self, turns):
        return turns[-1].parts[0]

    async def revive(self):
        pass

    async def complete(self, prompt, *, grammar, limit, on_text):
        self.questions.append(prompt)
        if "Fix the bugs" in prompt:
            heading, code, _ = prompt.split("```")
            answer = f"```\n{heading}```{code.replace('a - b', 'a + b')}```\nThat is all."
        elif "what goes wrong" in prompt:
            answer = "As it is, it subtracts. And so on."
        else:
            answer = "high" if "Is the bug" in prompt else f"It may.\nSo the line has {self.verdict}"
        return Completion(False, 0, len(list(takewhile(on_text, answer))))


class Rambler(Mender):
    """It gives one answer to every request to mend code."""

    def __init__(self, rewrite):
        super().__init__("no bug")
        self.rewrite = rewrite

    async def complete(self, prompt, *, on_text, **terms):
        if "Fix the bugs" not in prompt:
            return await super().complete(prompt, on_text=on_text, **terms)
        on_text(f"```\n{self.rewrite}")
        return Completion(False, 0, 1)


async def reviewed(engine):
    async with depute.Runtime(model=local_model(engine)) as runtime:
        return await review(runtime, await asyncio.to_thread(Change.uncommitted), ["code-reviewer"])


def local_model(engine):
    return LocalModel(
        ModelInfo(name="local", window=16_384, max_output=2048, price=FREE), engine, engine, None
    )


@pytest.mark.parametrize(("verdict", "listed"), [("a bug", "findings"), ("no bug", "refuted")])
async def test_mended_lines_become_findings_a_passage_a_turn(project, verdict, listed):
    filler = "".join(f"N{number} = {number}\n" for number in range(50))
    (project / "sums.py").write_text(f"first = a - b\n{filler}last = a - b\n")
    engine = Mender(verdict)
    async with depute.Runtime(model=local_model(engine)) as runtime:
        found = await review(
            runtime, await asyncio.to_thread(Change.uncommitted), ["code-reviewer"], notes="Add."
        )
    assert [(each.line, each.scenario, each.fix, each.severity) for each in getattr(found, listed)] == [
        (1, "As it is, it subtracts.", "first = a + b", "high"),
        (52, "As it is, it subtracts.", "last = a + b", "high"),
    ]
    assert (found.is_complete, runtime.reports[0].turns) == (True, 2)
    assert "Add.\n\nFind the correctness bugs" in engine.questions[0]


async def test_a_review_that_ran_out_of_tokens_keeps_its_findings_and_goes_on(project):
    (project / "sums.py").write_text("".join(f"n{number} = a - b\n" + "pass\n" * 39 for number in range(8)))
    change, engine, counts = await asyncio.to_thread(Change.uncommitted), Mender("a bug"), []
    options = {"max_tokens": 9000}
    for _ in range(2):
        async with depute.Runtime(model=local_model(engine), **options) as runtime:
            found = await review(runtime, change, ["code-reviewer"], refute=False)
        counts.append(len(found.findings))
        options = {"max_tokens": 99_000, "resume": runtime.id}
    assert 0 < counts[0] < counts[1] == 8


@pytest.mark.parametrize(
    ("rewrite", "lines"),
    [
        ("print('Hello')\n```", "lines 1 to 3"),
        ("\n```", "lines 1 to 3"),
        ("a = 1\n```", "lines 2 to 3"),
        ("a = 1\nc = 3\n```", "line 2"),
        ("a = 1\nb =", "line 3"),
    ],
)
async def test_lines_that_the_rewrite_does_not_answer_for_are_not_reviewed(project, rewrite, lines):
    (project / "new: one.py").write_text("a = 1\nb = 2\nc = 3\n")
    found = await reviewed(Rambler(rewrite))
    (gap,) = found.not_reviewed
    assert (found.recommendation, gap.paths, gap.reviewer) == (
        "incomplete",
        ("new: one.py",),
        "code-reviewer",
    )
    assert f" {lines}." in gap.reason


async def test_a_gap_in_an_early_passage_is_kept_to_the_end(project):
    (project / "sums.py").write_text("first = 1\n" * 40 + "last = 2\n")
    (gap,) = (await reviewed(Rambler("last = 2\n```"))).not_reviewed
    assert "lines 1 to 40." in gap.reason


@pytest.mark.parametrize(
    ("edit", "recommendation"),
    [
        (lambda text: text.replace("LIMIT = 42\n", ""), "incomplete"),
        (lambda text: text.replace("LIMIT", "# LIMIT"), "incomplete"),
        (lambda _: "", "incomplete"),
        (lambda _: None, "incomplete"),
        (lambda text: text.replace("42", "43"), "approve"),
        (lambda text: text.replace("\n\n", "\n"), "approve"),
    ],
)
async def test_code_that_is_only_removed_is_not_approved(project, edit, recommendation):
    file = project / "app.py"
    file.unlink() if (text := edit(file.read_text())) is None else file.write_text(text)
    found = await reviewed(Mender("a bug"))
    assert found.recommendation == recommendation
    assert all(each.paths == ("app.py",) and "removed" in each.reason for each in found.not_reviewed)


@pytest.mark.parametrize("theirs", ['{"reasoning": "I looked.", "findings": []}', "Let me look."])
async def test_another_models_turn_stands_for_no_passage(theirs):
    rows = "".join(f"\n{number} +pass" for number in range(1, 41))
    messages = [Message("user", (Text(review_task(f"File a.py{rows}\n41 +c = a - b")),))]
    messages.append(Message("assistant", (Text(theirs),)))
    engine, stops = Mender("a bug"), []
    for _ in range(2):
        asked = request(messages=tuple(messages), output_schema=schema_of(Claims))
        reply = await questions_for(asked)(Interview(engine, engine))
        messages.append(Message("assistant", reply.blocks))
        stops.append(reply.stop)
    assert (stops, "c = a + b" in reply.text) == (["paused", "done"], True)


@pytest.mark.parametrize("rows", ["1  a\n-check\n2  b\n3  c", "1  a\n2  b\n-check\n-more"])
def test_a_line_beside_a_removal_is_looked_at(rows):
    (passage,) = Brief.of(review_task(f"File a.py\n{rows}")).passages
    assert [row.text for row in passage.rows if row.is_changed] == ["b"]


@pytest.mark.parametrize(
    ("rewritten", "mended"),
    [
        ("old = 1\nnew = 'b'", [(2, "new = 'b'")]),
        ("old = 1\n    new = 'a'", [(2, "new = 'a'")]),
        ("old = 1\nnew = 'a' // 2", [(2, "new = 'a' // 2")]),
        ('  old = 1\n  new="a"  # Fine.\n# More.', []),
        ("old = 2\nnew = 'a'", []),
        ("old = 1\nguard()\nnew = 'a'\nexample()", []),
        ("old = 1", []),
        ("def wrapper():\n    old = 1\n    new = 'a'", []),
        ("old = 1\na.py:", []),
    ],
)
def test_only_a_changed_added_line_is_blamed(rewritten, mended):
    passage = Passage("a.py", (Row(1, "old = 1", False), Row(2, "new = 'a'", True)))
    assert [(row.number, fix) for row, fix in passage.read(rewritten).mended] == mended


@settings(derandomize=True, max_examples=30)
@given(st.lists(st.sampled_from(["", "x", "File b.py", "@@", "</change>", "3 +y"]), min_size=1, max_size=90))
def test_every_line_is_in_one_passage_whatever_it_says(lines):
    rows = [Row(number, text, True) for number, text in enumerate(lines, 1)]
    brief = Brief.of(review_task("\n".join(["File a.py (new)", *(f"{n} +{text}" for n, text, _ in rows)])))
    assert [(each.path, row) for each in brief.passages for row in each.rows] == [
        ("a.py", row) for row in rows
    ]
