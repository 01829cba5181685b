"""Markdown, scrubbing and periods, without a run."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from depute.core import events
from depute.core.model import Usage
from depute.core.receipt import Citation
from depute.core.text import CONTROLS
from depute.runtime.redaction import redact
from depute.views.page.dossier import Dossier
from depute.views.page.periods import periods_of
from depute.views.page.prose import prose
from depute.views.page.scrubbing import Scrubber, arguments_laid_out

KINDS = {*"p ul ol li blockquote pre code strong em s br hr table thead tbody tr th td link aside".split()}  # noqa: SIM905
KINDS |= {f"h{rank}" for rank in range(1, 7)}
PIECES = [
    "[",
    "](",
    ")",
    "![",
    "<",
    ">",
    "*",
    "`",
    "```\n",
    "\n",
    "# ",
    "- ",
    "1. ",
    "|a|\n|-|\n",
    "&#x202e;",
    "~~",
]
MARKDOWN = st.lists(st.sampled_from([*PIECES, "javascript:x", "<img src=x>", "word", " "])).map("".join)


def words(nodes):
    return "".join(each if isinstance(each, str) else words(each[1:]) for each in nodes)


def elements(nodes):
    for each in nodes:
        if isinstance(each, list):
            yield each
            yield from elements(each[1:])


@given(MARKDOWN)
def test_markdown_gives_only_known_elements_and_no_controls(text):
    tree = prose(text)
    assert {each[0] for each in elements(tree)} <= KINDS
    assert not CONTROLS.search(words(tree))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("[here](javascript:alert(1))", "here (javascript:alert(1))"),
        ('![cat](a.png "Tom")', "[image: cat] (a.png Tom)"),
        ("<b onclick=x>hi</b> <!-- aside -->", "<b onclick=x>hi</b> <!-- aside -->"),
        ("[note]: do-not-merge", "[note]: do-not-merge"),
        (">" * 60 + "deep", ">" * 60 + "deep"),
        ("&#x202e;", "\\u202e"),
    ],
)
def test_what_markdown_would_hide_or_follow_is_shown(text, shown):
    assert words(prose(text)) == shown


def test_citations_are_marked_where_they_stand():
    citations = [
        Citation("a.py:1", "verified"),
        Citation("a.py:12", "unverified"),
        Citation("x = made_up()", "unverified", "quote"),
    ]
    tree = prose("a.py:1, `a.py:12` and a.py:123\n\n```\n  x = made_up()\ny\n```", citations)
    marks = [each for each in elements(tree) if each[0].endswith("verified")]
    assert marks == [["verified", "a.py:1"], ["unverified", "a.py:12"], ["unverified", "  x = made_up()"]]
    assert words(tree) == "a.py:1, a.py:12 and a.py:123  x = made_up()\ny"


@given(
    st.lists(
        st.text(st.characters(exclude_categories=()))
        | st.sampled_from(["</script>", "<!--", "\\<", "###[a]"])
    )
)
def test_data_cannot_leave_its_element(texts):
    encoded = Scrubber(()).json(texts)
    assert b"<" not in encoded
    assert b"##[" not in encoded
    for text, read in zip(texts, json.loads(encoded), strict=True):
        assert not CONTROLS.search(read)
        assert read == text or CONTROLS.search(text)


@pytest.mark.parametrize("hide", [Scrubber(()).text, redact])
@pytest.mark.parametrize(
    "text",
    [
        *(f"x_{start}{'Zq7' * 40}" for start in ("sk-proj-", "ghp_", "github_pat_", "hf_", "ABSK", "xoxb-")),
        "postgres://me:Zq7@db/x",
        "eyJhbGciOiJIUzI1NiJ9.eyJZq7.Zq7",
        "1\t-----BEGIN OPENSSH PRIVATE KEY-----\n2\tZq7\n3\t-----END OPENSSH PRIVATE KEY-----",
    ],
)
def test_a_page_and_the_log_know_the_same_credentials(hide, text):
    assert "Zq7" not in hide(text)


def test_a_side_request_ends_with_its_charge():
    reserved, usage = events.Reserved(0, 9, time=1), Usage(1, 1)
    assert Dossier([reserved, events.Charged(usage, 0, time=2)]).requests == [(1, 2)]
    assert Dossier([reserved, events.Charged(Usage(), 0, 9, time=86400)]).requests == []


def test_names_that_begin_like_keys_are_kept():
    text = "hf_hub_download_with_retries_and_backoff_v2 task-0123456789012345678901234567890123 sk-learn"
    text += ' pypi-publish-with-trusted-publishing ssh://git@host "-----BEGIN PRIVATE KEY-----" password=word'
    assert Scrubber(()).text(text) == text


@pytest.mark.parametrize("arguments", ['{"cut": "of', "[1]", "[" * 100_000])
def test_malformed_arguments_stay_as_written(arguments):
    assert arguments_laid_out(arguments) == arguments


@given(st.lists(st.tuples(st.integers(0, 10_000), st.integers(0, 300))))
def test_periods_cover_every_stretch_and_leave_out_only_pauses(pairs):
    stretches = [(began, began + length) for began, length in pairs]
    periods = periods_of(stretches)
    assert all(any(low <= began and ended <= high for low, high in periods) for began, ended in stretches)
    assert all(later[0] - earlier[1] > 2 for earlier, later in pairwise(periods))
    assert {end for period in periods for end in period} <= {end for each in stretches for end in each}
    # The pauses that are kept cannot crowd out the work.
    worked = sum(length for _, length in pairs)
    assert sum(high - low for low, high in periods) <= worked * 1.02 + 2 * len(pairs)
