"""What a transcript's rows say, with no application around them."""

import json
import sys

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from rich.cells import cell_len

from depute.core import events
from depute.core.messages import ToolResult
from depute.core.model import Usage
from depute.core.receipt import Citation, CommandRecord, Denial, Report
from depute.core.text import CONTROLS, with_input
from depute.tui.transcript.markdown import Section
from depute.tui.transcript.page import Page, Place
from depute.tui.transcript.pieces import Passage
from depute.views.board import Activity, Board, Signing
from depute.views.transcript import Asked, Call, End, Remark, Said, Shown, Told, Transcript

HOSTILE = "\x1b]8;;x\x07 \x9b2J \u202e \r\t[red]x[/] &#x202e; &#27; &#13; &#10; &Tab; \ud800 \u6f22e\u0301"
DENIAL = Denial("Bash", "c", {}, "Not that.")
REPORT = Report(
    **dict.fromkeys(("parent", "cause", "error", "output")),
    **dict.fromkeys(("citations", "commands", "changed_files", "discarded_files", "denials"), ()),
    **dict.fromkeys(("id", "agent", "model", "text", "journal"), "a"),
    **dict.fromkeys(("turns", "tokens_read", "tokens_returned"), 1),
    status="completed",
    usage=Usage(input_tokens=100),
    cost_usd=0.25,
    duration_ms=2000,
)


def page_of(*entries, width=60, agent=None, is_unfolded=False):
    transcript, board = Transcript(), Board()
    transcript.entries += entries
    board.agents = {agent.id: agent} if agent else {}
    page = Page(transcript, board)
    page.width = width
    page.catch_up(agent, 0)
    if is_unfolded:
        page.toggle_all()
    return page


def strips(page):
    return [row.strip(place.number) for place, row in page.down_from(Place(0))]


def lines(*entries, **options):
    return [strip.text.rstrip() for strip in strips(page_of(*entries, **options))]


def copied(page):
    return page.text_between(Place(0), 0, Place(10**6), None).rstrip("\n")


def finished(tool, arguments, content="", is_error=False, **effects):
    result = ToolResult("c", content, is_error)
    return Call(tool, json.dumps(arguments), "it", True, result, events.Effects(**effects))


FRAGMENTS = st.sampled_from(
    [
        *(
            "\n",
            "\n\n",
            "\r\n",
            "```",
            "```python\n",
            "~~~\n",
            "   ```\n",
            "    ",
            "# ",
            "> ",
            "- ",
            "1. ",
            "**",
        ),
        *("`", "|a|b|\n|-|-:|\n", "---\n", "[a](b)", "![a](&#x202e;)", "<div>", "word ", HOSTILE),
        *("Long words. " * 90, "x" * 1100, "|1|2222222222222222222|\n" * 45, f"- {'item ' * 20}\n" * 7),
        f"y = '{'s' * 80}'\n" * 12,
    ]
)


@settings(max_examples=60)
@given(st.lists(FRAGMENTS, min_size=4, max_size=20), st.randoms(use_true_random=False), st.integers(1, 100))
def test_however_a_reply_is_cut_its_lines_are_those_of_the_whole(fragments, random, width):
    text, transcript = "".join(fragments), Transcript()
    page = Page(transcript, Board())
    page.width = width + 20
    cuts = sorted(random.randint(0, len(text)) for _ in range(8))
    for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True):
        transcript.apply(events.TextDelta(text[start:end]))
        page.catch_up(None, 0)
        next(page.up_from(None), None)

    def looks(page):
        return [(place, row.margin, row.text) for place, row in page.down_from(Place(0))]

    assert looks(page) == looks(page_of(Said(text), width=page.width))
    assert not any(CONTROLS.search(row.text.plain) for _, row in page.down_from(Place(0)))


@settings(max_examples=15)
@example("\U0001f3fb", 3, False)
@given(st.text(max_size=20), st.sampled_from([3, 12, 80]), st.booleans())
def test_no_control_character_or_link_reaches_a_strip(noise, width, is_unfolded):
    text = f"{noise}{HOSTILE}\n{noise}"
    report = replace(REPORT, status="failed", cause="hook", error=text, changed_files=(text,))
    edit = {"file_path": text, "old_string": "", "new_string": text}
    page = page_of(
        *(kind(text) for kind in (Asked, Said, Told, Remark)),
        Said(
            f"[&#x202e;](<a&#x202e;>) <http://a/%E2%80%AE%1B> ![&#x202e;](a)\n\n|&#9;&#10;|\n|-|\n```{text}"
        ),
        Shown(text, text),
        Call(text, text, text),
        finished("Edit", edit, text),
        finished("Bash", {text: text}, text, True, command=CommandRecord(text, 1)),
        Told(text, reports=("a",)),
        End(report),
        agent=Activity(id="a", parent=None, name=text, task=text, signings=[Signing(0, 0, report)]),
        width=width,
        is_unfolded=is_unfolded,
    )
    for strip in strips(page):
        assert not CONTROLS.search(strip.text)
        assert not {"\n", "\t"} & set(strip.text)
        assert not any(segment.style.link for segment in strip)


@given(st.text("ab \u6f22\n", max_size=80), st.integers(4, 30), st.sampled_from(["words", "cells"]))
def test_wrapping_fits_and_loses_nothing(text, width, fit):
    rows = Passage(((text, ""),), fit=fit).rows(width)
    assert all(cell_len(row.text.plain.rstrip()) <= width - 2 for row in rows)
    assert "".join(row.text.plain + "\n" * (not row.runs_on) for row in rows) == text + "\n"


def test_markdown():
    source = """\
# Plan
Use List<String> in <div>, as [the docs](https://example.org/a) and <https://b.org> say.

1. one
   - deep
2. two

> quoted

| name | n |
|---|--:|
| alpha | 1 |
| b | 200 |

```python
if x:
    y()
```"""
    assert [line[2:] for line in lines(Said(source), width=52)] == [
        "Plan",
        "Use List<String> in <div>, as the docs",
        "(https://example.org/a) and https://b.org say.",
        *("", "1. one", "   - deep", "2. two", "", "\u2502 quoted", ""),
        *("name     n", "\u2500" * 5 + "  " + "\u2500" * 3, "alpha    1", "b      200", ""),
        *("  if x:", "      y()"),
    ]


def test_a_table_too_wide_for_the_screen_becomes_records():
    table = "|first column|second column|\n|-|-|\n|1|2|"
    assert lines(Said(table), width=18) == ["  first column: 1", "  second column: 2"]


@pytest.mark.parametrize(
    "source",
    [
        "```python\n" + "def f():\n    return '# *no* heading'\n\n\n" * 100 + "```\n\nAfter.",
        "1. Run:\n\n   ```\n" + "   - *code*\n     more\n" * 200 + "   ```\n2. Done",
        "".join(f"{number}. item\n   - below\n" for number in range(1, 10)) * 20,
        "## Head\n\nSome words.\n\n- a\n\n- b\n\n" * 60 + "End.",
    ],
    ids=["code", "code in a list", "list", "document"],
)
def test_the_cuts_in_a_long_reply_do_not_show(source):
    assert lines(Said(source)) == [row.strip(0).text.rstrip() for row in Section(source).rows(60)]


def test_a_copy_has_no_margins_and_no_breaks_of_the_screen():
    paragraph, code = "Many words follow. " * 300 + "End.", f"if x:\n    {'y' * 100}"
    assert copied(page_of(Said(f"{paragraph}\n\n```py\n{code}\n```"))) == f"{paragraph}\n\n{code}"
    assert copied(page_of(Shown("/x", f"a   b\n{'c' * 4000}"))) == f"/x\na   b\n{'c' * 4000}"


def test_only_what_is_in_view_is_laid_out(monkeypatch):
    laid_out, rows = [], Section.rows
    monkeypatch.setattr(
        Section, "rows", lambda self, width: laid_out.append(self.source) or rows(self, width)
    )
    next(page_of(*[Said("old")] * 5000, Said("```\n" + "code\n" * 10_000)).up_from(None))
    assert 0 < sum(map(len, laid_out)) < 2100


def test_a_long_prompt_is_folded():
    assert lines(Asked(with_input("Sum up", "a\nb"), is_waiting=True)) == [
        "> Sum up",
        "  \u2026 with 2 lines of input (^O unfolds)",
        "  waiting to be read",
    ]
    assert lines(Asked("line\n" * 30))[-1] == "  \u2026 20 more lines (^O unfolds)"
    assert len(lines(Asked("line\n" * 30), is_unfolded=True)) == 30


def test_each_state_of_a_call():
    at_work = Activity(id="a", parent=None, status="running")
    edit = {"file_path": "f", "old_string": "a\nb", "new_string": "a\nc"}
    assert lines(
        finished("Read", {}, "hidden"),
        finished("Read", {}, "No such file.", True),
        finished("Bash", {}, "1\n2\n3\n4\n5\n[Exit 2.]", True, command=CommandRecord("x", 2)),
        finished("Bash", {}, "For the model.", True, denial=DENIAL),
        finished("Edit", edit),
        Call("Bash", "{broken", "make", True),
        Call("Read", '{"file_path": "f"}'),
        agent=at_work,
    ) == [
        "\u2713 Read it",
        *("\u2717 Read it  error", "    No such file."),
        *(
            "\u2717 Bash it  exit 2",
            "    \u2026 1 more line (^O unfolds)",
            "    2",
            "    3",
            "    4",
            "    5",
        ),
        *("\u2717 Bash it  denied", "    Not that."),
        *("\u2713 Edit it", "     a", "    -b", "    +c"),
        *("\u25cf Bash make  running", "\u25cb Read f  waiting"),
    ]
    assert lines(Call("Bash", "", "make", True), End(REPORT), agent=at_work)[0].endswith("never finished")


@pytest.mark.parametrize(
    ("second_round", "news"),
    [
        (0, ["  3s \u00b7 50 tokens \u00b7 $0.500", "  Changed: again, new"]),
        (
            1,
            ["  5s \u00b7 150 tokens \u00b7 $0.750", "  Changed: again, new, old", "! Denied: 1 call (Bash)"],
        ),
    ],
)
def test_an_end_tells_only_what_is_new_in_its_round(second_round, news):
    first = replace(REPORT, changed_files=("again", "old"), denials=(DENIAL,))
    totals = {"usage": Usage(input_tokens=150), "cost_usd": 0.75, "duration_ms": 5000}
    second = replace(first, changed_files=("again", "new", "old"), **totals)
    signings = [Signing(1, 0, first), Signing(2, second_round, second)]
    agent = Activity(id="a", parent=None, status="completed", signings=signings)
    shown = lines(End(first), finished("Bash", {}, changed=("again",)), End(second), agent=agent)
    assert shown[shown.index("\u2713 Bash it") + 1 :] == news


def test_an_end_that_went_wrong():
    report = replace(REPORT, status="partial", cause="max_turns", error="It reached 2 turns.")
    doubt = Citation("a.py:3", "unverified")
    report = replace(report, overwritten_files=("mine",), discarded_files=("lost",), citations=(doubt,))
    shown = "\n".join(lines(End(report), width=200))
    for words in ("Partial: out of turns", "2 turns.", "work in: mine", "writes to: lost", "lines: a.py:3"):
        assert words in shown


def test_an_old_report_keeps_its_own_receipt():
    first = replace(REPORT, citations=(Citation("a.py:3", "unverified"),))
    signings = [Signing(1, 0, first), Signing(3, 1, replace(REPORT, status="failed", cause="refusal"))]
    child = Activity(id="a", parent=None, name="scout", task="look", status="failed", signings=signings)
    old, new = lines(
        Told("", reports=("a",), time=2), Told("", reports=("a",), time=4), agent=child, width=99
    )
    assert old.startswith("\u2713 scout look  completed \u00b7 1 unverified citation \u00b7 2s")
    assert new.startswith("\u2717 scout look  failed: the model refused")


@pytest.mark.slow
@pytest.mark.parametrize(
    "source", ["*" * 950 + "a\na" + "*" * 950, "|a" * 400 + "|\n" + "|-" * 400 + "|\n" + "|\n" * 150]
)
def test_markdown_that_is_too_intricate_shows_as_written(source):
    assert copied(page_of(Said(source))) == source.rstrip()


@pytest.mark.slow
def test_arguments_of_any_depth_are_shown():
    for depth in range(sys.getrecursionlimit() - 150, sys.getrecursionlimit()):
        arguments = f'{{"command": {"[" * depth}{"]" * depth}}}'
        assert "[[[" in lines(Call("Bash", arguments), is_unfolded=True)[2]


def test_an_edit_with_raw_line_breaks_shows_its_change():
    arguments = '{"file_path": "a", "old_string": "one\ntwo", "new_string": "one\nthree"}'
    shown = lines(replace(finished("Edit", {}), arguments=arguments))
    assert [each.strip() for each in shown[1:]] == ["one", "-two", "+three"]


def test_no_line_of_a_value_passes_for_another_argument():
    shown = lines(finished("mcp__notes__add", {"text": "one\npath: fake", "path": "real"}), is_unfolded=True)
    assert shown[1:] == ["    text:", "      one", "      path: fake", "    path: real"]
