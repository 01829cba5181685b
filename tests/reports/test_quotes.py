import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from depute.core.receipt import Citation
from depute.reports import evidence
from depute.reports.citations import Sight, check_citations

SOURCE = """\
LIMIT = 42
RETRIES: int = 3

def ship(order: Order, express: bool = False) -> Parcel:
    if order.weight > LIMIT:
        raise TooHeavy("Split the order first")
    return pack(
        order,
        express=express,
    )
"""
PREFIXES = {"Read": "{}\t", "Grep": "shop.py:{}:", "context": "shop.py-{}-", "diff": "+", "cat": ""}


def shown(text, prefix=PREFIXES["Read"]):
    lines = (prefix.format(number) + line for number, line in enumerate(text.split("\n"), 1))
    return Sight("Read", "shop.py", "\n".join(lines))


def quotes(report, sight=None, written=(), cwd=Path("/project")):
    citations = check_citations(report, [sight or shown(SOURCE)], written, cwd)
    return [(each.ref, each.verdict) for each in citations if each.kind == "quote"]


def block(code, lead="In shop.py:", info="python"):
    return f"{lead}\n```{info}\n{code}\n```\n"


@pytest.mark.parametrize(
    "form",
    [
        block("{}", "`shop.py:1`"),
        block("{}", "The current code:"),
        block("{}", "Off-by-one in `shop.py:1`:"),
        block("{}", "**Critical** src/shop.py:1"),
        block("{}", "Defined at shop.py:1:"),
        block("{}", "**shop.py:1** is too low. The line is:"),
        block("{}", "", 'python title="shop.py"'),
        block("# shop.py\n{}", ""),
        block("{}\n# After\nLIMIT = 50"),
        block(" {}\n+EXTRA = 1", "I suggest this for shop.py:", "diff"),
        "1. In shop.py:\n   ~~~\n   {}\n   ~~~",
        "`shop.py:1` sets `{}`.",
        "- **shop.py:1**: `{}`",
        "It has `{}` (shop.py:1).",
    ],
)
def test_code_that_is_presented_as_existing_is_checked(form):
    assert quotes(form.format("LIMIT = 42")) == [("LIMIT = 42", "verified")]
    assert quotes(form.format("LIMIT = 99")) == [("LIMIT = 99", "unverified")]


@pytest.mark.parametrize(
    "report",
    [
        block("LIMIT = 99", "Here is one way:"),
        block("LIMIT = 99", "shop.py:1 should be:"),
        block("LIMIT = 99", "shop.py:1 is too low. Raise it:"),
        block("LIMIT = 99", "In shop.py:1, use a higher limit:"),
        block("LIMIT = 99", "## Step 2\n`shop.py`:"),
        block("# shop.py\nLIMIT = 99", "# Plan\n## The limit"),
        block("LIMIT = 99", "At shop.py:1, lift the limit:"),
        block("LIMIT = 99", "Critical: lift the limit in shop.py:1:"),
        block("LIMIT = 99", "Bug in shop.py:1, and the patch:"),
        block("LIMIT = 99", "ship() in shop.py:4 may be written more simply as:"),
        block("LIMIT = 99", "shop.py:1 is a magic number, so prefer:"),
        block("ship(heavy)", "ship at shop.py:4 is invoked like so:"),
        block("LIMIT = 99", "Handle error in shop.py:1:"),
        block("LIMIT = 99", "One option for shop.py:1:"),
        block("LIMIT = 99", "After (shop.py:1):"),
        block("ship(heavy)", "To reproduce the fault in shop.py:5:"),
        block("pytest shop.py", info="bash"),
        block("if heavy then refuse", "shop.py:5, in pseudo-code:"),
        block("ship\n  -> pack", info=""),
        block("+LIMIT = 99", info="diff"),
        "shop.py:5 fails when `n == 0`.",
        "It fails with `weight = 0` (shop.py:5).",
        "shop.py:5: `limit=0` turns it off.",
        "shop.py:4 defines `ship()`, and `Order.total` (shop.py:5) calls `pack(order)`.",
        "Add `LIMIT = 99` at shop.py:1.",
    ],
)
def test_other_code_is_left_alone(report):
    assert quotes(report) == []


@pytest.mark.parametrize("prefix", PREFIXES.values(), ids=PREFIXES)
@pytest.mark.parametrize(
    "code",
    [
        "LIMIT=42  # too low",
        "1: LIMIT = 42\n2 | RETRIES: int = 3",
        "RETRIES = 3",
        "def ship(order, express=False):\n    ...\n    # and so on",
        "return pack(order, express=express)",
        "return pack(order, ...)",
        "raise TooHeavy(\n    'Split the order first'\n)",
        'raise TooHeavy("Split the ord…")',
    ],
)
def test_a_tidied_quote_is_verified(code, prefix):
    assert quotes(block(code), shown(SOURCE, prefix)) == [(code.split("\n")[0], "verified")]


@pytest.mark.parametrize(
    "line",
    [
        "LIMIT = 4",
        "MIT = 42",
        "RETRIES = 30",
        "if order.weight >= LIMIT:  # heavy",
        "def ship(order, express=True):",
        "return pack(parcel, ...)",
    ],
)
def test_each_altered_line_is_named(line):
    report = block(f"LIMIT = 42\n    {line}\nrefund()")
    assert quotes(report) == [(line, "unverified"), ("refund()", "unverified")]


def test_code_that_the_agent_wrote_counts_as_seen(tmp_path):
    (tmp_path / "new.py").write_text("LIMIT = 99\n")
    assert quotes(block("LIMIT = 99"), written=["new.py"], cwd=tmp_path) == [("LIMIT = 99", "verified")]


def test_a_quote_in_json_is_named_as_it_stands_there():
    report = json.dumps({"findings": [{"body": block('raise TooHeavy("No")')}]})
    assert quotes(report) == [(r"raise TooHeavy(\"No\")", "unverified")]
    assert quotes(report, Sight("", "", report))[0][1] == "verified"


def test_a_quote_beyond_the_search_budget_gets_no_verdict(monkeypatch):
    monkeypatch.setattr(evidence, "_SEARCH_BUDGET", 0)
    assert quotes(block("LIMIT = 99") + block("LIMIT = 42")) == [("LIMIT = 42", "verified")]


FRAGMENTS = ["a.py", ":1", "-2-", "12", "x = 1", "...", "def f(", "@@ -1 +1 @@", *"\n\t\r \\\"'#+-/()[]{},\0"]
PIECES = st.sampled_from(FRAGMENTS) | st.text(st.characters(exclude_characters="`"), max_size=3)
CODE = st.lists(PIECES, max_size=40).map("".join)
MARKDOWN = st.lists(PIECES | st.sampled_from(["`", "\n```\n", "a.py:1", "\ud800"]), max_size=40).map("".join)


@given(CODE, st.sampled_from(list(PREFIXES.values())), st.slices(10))
def test_any_run_of_lines_that_was_shown_is_verified(text, prefix, run):
    code = "\n".join(["start()", *text.split("\n")[run.start : run.stop]])
    found = quotes(block(code), shown(f"start()\n{text}", prefix))
    assert found in ([("start()", "verified")], []), "A block that looks like a diagram is left alone."


@given(MARKDOWN, st.builds(Sight, st.sampled_from(["", "Read", "Grep", "Bash"]), MARKDOWN, MARKDOWN))
def test_any_text_can_be_checked(report, sight):
    for each in check_citations(report, [sight], [], Path("/project")):
        assert isinstance(each, Citation)
        assert each.ref in report
