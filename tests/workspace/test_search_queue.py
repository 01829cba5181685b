import asyncio
import os

import pytest

from depute.core.errors import ToolError
from depute.workspace.search_queue import SearchQueue
from tests.support.trees import until


def shell(script):
    return ["/bin/sh", "-c", script]


def held(name):
    """Says its process id, and goes on when the test lets it."""
    return shell(f"echo $$ >> {name}.began; until [ -e {name}.go ]; do sleep 0.01; done; cat text")


@pytest.fixture
def ask(tmp_path):
    queue = SearchQueue(1)
    (tmp_path / "text").write_text("old")
    return lambda command: asyncio.create_task(queue.run(command, tmp_path, {"PATH": os.defpath}))


async def began(path):
    await until(lambda: path.exists() and path.read_text().endswith("\n"))
    return [int(line) for line in path.read_text().split()]


async def test_those_who_wait_for_the_same_search_share_it(ask, tmp_path):
    (tmp_path / "a.go").touch()
    answers = await asyncio.gather(*(ask(held("a")) for _ in range(5)), ask(shell("printf other")))
    assert answers == [(b"old", True)] * 5 + [(b"other", True)]
    assert len(await began(tmp_path / "a.began")) == 1


async def test_a_search_that_has_begun_does_not_answer_one_who_asks_later(ask, tmp_path):
    command = shell("cat text; echo $$ >> began; until [ -e go ]; do sleep 0.01; done")
    early = ask(command)
    await began(tmp_path / "began")
    (tmp_path / "text").write_text("new")
    late = ask(command)
    await asyncio.sleep(0)
    (tmp_path / "go").touch()
    assert [await early, await late] == [(b"old", True), (b"new", True)]


async def test_a_search_lasts_as_long_as_anyone_wants_it(ask, tmp_path):
    first, second = ask(held("a")), ask(held("a"))
    [pid] = await began(tmp_path / "a.began")
    first.cancel()
    await asyncio.wait([first])
    os.kill(pid, 0)
    second.cancel()
    await asyncio.wait([second])
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


async def test_a_search_that_was_given_up_in_the_queue_can_be_asked_for_again(ask, tmp_path):
    ahead, given_up = ask(held("a")), ask(shell("cat text"))
    await began(tmp_path / "a.began")
    given_up.cancel()
    again = ask(shell("cat text"))
    (tmp_path / "a.go").touch()
    assert [await ahead, await again] == [(b"old", True)] * 2


async def test_each_who_shares_a_search_hears_of_its_failure(ask):
    asked = [ask(shell("echo no such type >&2; exit 2")) for _ in range(2)]
    for each in asked:
        with pytest.raises(ToolError, match="no such type"):
            await each


async def test_giving_up_a_search_just_as_it_ends_logs_nothing(ask, caplog):
    for steps in range(300):
        search = ask(["/bin/true"])
        for _ in range(steps % 12):
            await asyncio.sleep(0)
        search.cancel()
        await asyncio.wait([search])
    assert caplog.messages == []
