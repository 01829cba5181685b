from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from depute.providers.failures import AttemptError
from depute.providers.sse import EventParser

lines = st.binary(max_size=12).map(lambda line: line.translate(None, b"\r\n"))


def parse(chunks):
    parser = EventParser()
    return [event for chunk in chunks for event in parser.feed(chunk)] + parser.close()


@given(
    events=st.lists(st.lists(lines, min_size=1, max_size=3), max_size=5),
    line_end=st.sampled_from([b"\n", b"\r\n", b"\r"]),
    opening=st.sampled_from([b"", b"\xef\xbb\xbf"]),
    cuts=st.lists(st.integers(0, 200)),
)
def test_any_chunking_gives_the_same_events(events, line_end, opening, cuts):
    framed = [[*(b"data: " + line for line in event), b": note", b"event: name", b""] for event in events]
    data = opening + b"".join(line + line_end for event in framed for line in event)
    expected = [b"\n".join(event) for event in events]
    assert parse(data[start:end] for start, end in pairwise([0, *sorted(cuts), len(data)])) == expected
    assert parse(bytes([byte]) for byte in data) == expected


def test_the_space_and_the_last_blank_line_are_optional():
    assert parse([b"data:a\n\ndata:  b"]) == [b"a", b" b"]


def test_a_huge_line_in_small_pieces():
    assert parse([b"data: ", *[b"x" * 100] * 100_000, b"\n\n"]) == [b"x" * 10_000_000]


def test_a_stream_without_end_is_dropped():
    parser = EventParser(limit=100)
    parser.feed(b"x" * 100)
    with pytest.raises(AttemptError):
        parser.feed(b"x")
