"""Whatever a model says, the diagram has only the syntax that code wrote."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from depute.workflows.explore import as_mermaid
from depute.workflows.explore.overview import Link, Part

LABEL = r'"(?:[\w ./-]|#\d+;)+"'
STATEMENT = re.compile(rf"  n\d+(?:\[{LABEL}\]|\(\[{LABEL}\]\)| -->(?:\|{LABEL}\|)? n\d+)")
PIECES = [
    '"]',
    "\n",
    "```",
    "%%{init}%%",
    "<img src=x>",
    "end",
    "direction TB",
    "#35;",
    "|",
    "é",
    " ",
    "\x1b",
]
words = st.lists(st.sampled_from(PIECES), max_size=3).map("".join) | st.text(max_size=6)


@settings(max_examples=50)
@given(st.lists(words, max_size=3), st.lists(st.builds(Link, words, words, words), max_size=3))
def test_model_text_is_only_ever_a_label(names, links):
    first, *lines = as_mermaid([Part(name, "", "") for name in names], links).split("\n")
    assert first == "flowchart LR"
    assert all(STATEMENT.fullmatch(line) and "direction " not in line for line in lines)


def test_links_find_their_parts_however_those_are_spelt():
    parts = [Part("Job queue", "", ""), Part("src/my_app.py", "", "src/my_app.py:1")]
    links = [Link("`job  Queue`", "SQLite", "writes (often)"), Link("src/my_app.py:1", "Job queue", "")]
    assert as_mermaid(parts, links * 2).split("\n  ")[1:] == [
        'n1["Job queue"]',
        'n2["src/my_app.py"]',
        'n3(["SQLite"])',
        'n1 -->|"writes #40;often#41;"| n3',
        "n2 --> n1",
    ]


def test_a_large_diagram_keeps_within_mermaid_s_limits_and_says_so():
    names = [f"{number}" + "\U0010ffff" * 99 for number in range(50)]
    links = [Link(source, target, source) for source in names for target in names]
    diagram = as_mermaid([Part(name, "", "") for name in names], links)
    assert len(diagram) < 50_000
    assert diagram.endswith('"Not drawn: 10 parts and 2,420 links"]')
