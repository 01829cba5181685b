import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from depute.core.errors import UsageError
from depute.core.text import CONTROLS
from depute.tui.composer import history_file
from depute.tui.composer.drafts import MAX_PASTED_BYTES, Draft, fold
from depute.tui.composer.history import History
from depute.tui.composer.history_file import append_history, read_history
from tests.support.trees import until


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state" / "history" / "project.jsonl"


def texts(path):
    return [each.text for each in read_history(path)]


@given(st.lists(st.text() | st.sampled_from(["x\n" * 50, "[Paste 1: 50 lines]", "\x1b[2J"]), max_size=5))
def test_pastes_keep_their_text_and_show_no_control(pasted):
    pastes = {}
    draft = Draft("|".join([fold(each, pastes) for each in pasted]), pastes)
    assert draft.text == "|".join(pasted).replace("\r\n", "\n").replace("\r", "\n")
    assert not CONTROLS.search(draft.shown)


def test_the_limit_counts_every_paste_of_a_draft():
    draft = Draft.of("x" * (MAX_PASTED_BYTES - 1))
    draft.check_room_for("y")
    with pytest.raises(UsageError, match="over 10 MB"):
        draft.check_room_for("yz")


def test_it_is_private_and_versioned(path):
    append_history(path, Draft("one\ntwo"))
    assert path.read_text() == '{"version":1,"text":"one\\ntwo"}\n'
    modes = [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent, path.parent.parent)]
    assert modes == [0o600, 0o700, 0o700]


def test_torn_later_and_hostile_lines_cost_no_other(path):
    append_history(path, Draft("first"))
    with path.open("ab") as file:
        file.write(b'{"version":2,"text":"later"}\n\xff\n{"version":1,"text":"\\u001b[2J"}\n{"version":1,"te')
    append_history(path, Draft("last"))
    assert texts(path) == ["first", "\x1b[2J", "last"]
    assert "\x1b" not in read_history(path)[1].shown


def test_writers_share_a_bounded_file(path, monkeypatch):
    monkeypatch.setattr(history_file, "MAX_FILE_BYTES", 3000)

    def write(name):
        for number in range(100):
            append_history(path, Draft(f"{name} {number}"))

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, "ab"))
    assert 1400 < path.stat().st_size <= 3000
    for name in "ab":
        numbers = [int(each[2:]) for each in texts(path) if each[0] == name]
        assert numbers == list(range(100 - len(numbers), 100))


async def test_a_walk_keeps_the_draft_and_skips_repeats(path):
    for text in ("one", "two", "one"):
        append_history(path, Draft(text))
    history, seen, current = History(path, pytest.fail), [], Draft("draft")
    for back in (1, 1, 1, -1, -1, -1):
        current = await history.step(back, current) or current
        seen.append(current.shown)
    assert seen == ["one", "two", "two", "one", "draft", "draft"]


async def test_sending_an_old_prompt_keeps_the_draft(path):
    append_history(path, Draft("old"))
    history = History(path, pytest.fail)
    history.add(await history.step(1, Draft("draft")))
    await until(lambda: texts(path) == ["old", "draft", "old"])


async def test_a_folder_that_cannot_be_written_is_mentioned(path):
    path.parent.parent.write_text("a file is in the way")
    warnings = []
    history = History(path, warnings.append)
    history.add(Draft("one"))
    await until(lambda: warnings)
    assert "History is not saved" in warnings[0]
    assert await history.step(1, Draft()) == Draft("one")
