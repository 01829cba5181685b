from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from textual import events

from depute.testing import ScriptedModel
from depute.tui.composer.keyboard import KeyboardParser
from tests.support.tui import at_the_terminal

UP, DOWN, LEFT = "\x1b[A", "\x1b[B", "\x1b[D"


def pasted(text):
    return f"\x1b[200~{text}\x1b[201~"


def send(user, data):
    """As one burst from a terminal."""
    for event in KeyboardParser().feed(data):
        user.app.post_message(event)


async def holds(user, text):
    await user.until(lambda: user.app.workbench.composer.text == text)


async def hears(user, text):
    await user.until(lambda: any(each.messages[-1].text == text for each in user.model.requests))
    await user.rests()


def agreeable():
    return at_the_terminal(ScriptedModel(lambda _: "Yes."))


@given(
    st.lists(st.sampled_from(["a", "\r", "\x1b", "\x1b[31m", "\x1b[200~", "[20"])),
    st.sets(st.integers(1, 60)),
)
def test_a_paste_is_never_keys_however_it_is_cut(parts, cuts):
    data, parser = f"x{pasted(''.join(parts))}y", KeyboardParser()
    ends = [0, *sorted(each for each in cuts if each < len(data)), len(data)]
    read = [event for start, end in pairwise(ends) for event in parser.feed(data[start:end])]
    assert [each.text if isinstance(each, events.Paste) else each.key for each in read] == [
        "x",
        "".join(parts),
        "y",
    ]


async def test_a_burst_keeps_its_order_and_its_new_lines(project):
    async with agreeable() as user:
        send(user, f"acx\x7f{LEFT}b\x05\n2\x1b\r3\x1b[13;2u4\\\r5\rnext")
        await hears(user, "abc\n2\n3\n4\n5")
        await holds(user, "next")


async def test_completing_files_agents_and_commands(project):
    (project / "my notes").mkdir()
    (project / "my notes/[red]a.txt").touch()
    async with agreeable() as user:
        send(user, "see @my")
        await user.sees('@"my notes/"')
        send(user, f"\t{DOWN}")
        await holds(user, 'see @"my notes/')
        send(user, "[\r@agent-explo\t")
        await holds(user, 'see @"my notes/[red]a.txt" @agent-Explore ')
        (project / "fresh.py").touch()
        send(user, "\x15@frsh")
        await user.sees("@fresh.py")
        await user.press("escape")
        await user.until(lambda: "@fresh.py" not in user.screen)
        send(user, "\x15/hel")
        await user.sees("Tab takes")
        send(user, "\r")
        await holds(user, "/help ")
        send(user, "\x7f")
        await user.sees("Tab takes")
        send(user, "\r")
        await holds(user, "")
        assert not user.model.requests


@pytest.mark.slow
async def test_pastes(project):
    async with agreeable() as user:
        send(user, pasted("a\r\n\tb\r") + pasted("\x1b[2J\rc") + pasted("line\n" * 9000) + "\x7f!")
        await holds(user, "a\n\tb\n[Paste 1: 2 lines]!")
        send(user, pasted("x" * 11_000_000))
        await user.sees("Not pasted", "over 10 MB")
        assert not user.model.requests
        send(user, "\r")
        await hears(user, "a\n\tb\n\x1b[2J\nc!")
        send(user, UP)
        await user.sees("[Paste 1: 2 lines]!")
        assert "\x1b" not in user.screen


@pytest.mark.slow
async def test_readline_keys_and_growing(project):
    async with agreeable() as user:
        composer = user.app.workbench.composer
        send(user, "one two three\x17\x01\x19 \x04\x06\x0b")
        await holds(user, "three n")
        assert composer.outer_size.height == 3
        send(user, "\n" * 30)
        await user.until(lambda: composer.outer_size.height == 8)
        await user.press("ctrl+c")
        await holds(user, "")
        await user.press("ctrl+d")
        await user.sees("Again to leave")


@pytest.mark.slow
async def test_history_outlasts_the_app_and_can_be_searched(project):
    async with agreeable() as user:
        for text in ("mend the parser", "two\nlines"):
            send(user, f"{text}\r")
            await hears(user, text)
        send(user, "unsent")
        await holds(user, "unsent")
    async with agreeable() as user:
        send(user, f"draft{UP}")
        await holds(user, "unsent")
        send(user, UP * 3)
        await holds(user, "mend the parser")
        send(user, DOWN * 3)
        await holds(user, "draft")
        send(user, "\x12zz")
        await user.sees("nothing found")
        await user.press("escape")
        await holds(user, "draft")
        send(user, "\x12PARS\r")
        await holds(user, "mend the parser")
        send(user, UP)
        await holds(user, "draft")
        assert not user.model.requests


@pytest.mark.slow
async def test_what_could_not_be_sent_comes_back(project):
    async with agreeable() as user:
        (project / ".depute.toml").write_text("not toml")
        send(user, "first\r")
        await user.sees("not valid TOML")
        await holds(user, "first")
        send(user, "\rsecond")
        await user.sees("Up brings it back")
        await holds(user, "second")
        send(user, UP)
        await holds(user, "first")


@pytest.mark.slow
async def test_a_terminal_with_no_room_is_outlived(project):
    async with at_the_terminal({}) as user:
        for size in (2, 9), (1, 1), (80, 24):
            await user.pilot.resize_terminal(*size)
            await user.pilot.pause()
        await user.sees("Ask anything")
