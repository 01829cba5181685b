"""The live tree."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from depute.tui.agents.census import Census, lineage
from depute.tui.agents.outline import Outline
from depute.views.board import Activity, Board
from tests.support.agents import write_agent
from tests.support.trees import forever, hand
from tests.support.tui import at_the_terminal
from tests.support.tui_agents import HOSTILE, SPELT_OUT, Gate, is_inert, point_at, stands, tree_of
from tests.support.writers import create, sh

STATUSES = st.sampled_from(["queued", "running", "completed", "failed"])


def board_of(parents):
    """Each number chooses an earlier agent, or none."""
    board = Board()
    for number, choice in enumerate(parents):
        parent = choice % (number + 1) - 1
        board._add(Activity(id=str(number), parent=str(parent) if parent >= 0 else None))
    return board


def test_guides_join_each_agent_to_its_parent():
    board = board_of([0, 1, 2, 1, 4, 2, 0])
    outline = Outline(board.tops, lambda agent: agent.children)
    drawn = [outline.guides(each) + each.id for each in outline.rows]
    assert drawn == ["0", "├ 1", "│ ├ 2", "│ └ 5", "└ 3", "  └ 4", "6"]


@given(
    st.lists(st.integers(0, 30), min_size=1, max_size=30),
    st.lists(st.tuples(st.integers(0, 30), STATUSES), max_size=60),
    st.integers(1, 8),
)
def test_the_census_agrees_with_a_count_and_shows_whoever_asks(parents, changes, room):
    board = board_of(parents)
    census, agents = Census(board), list(board)
    for number, status in changes:
        (agent := agents[number % len(agents)]).status = status
        census.note([agent.id])
    assert sorted(census.counts.elements()) == sorted(each.status for each in agents)
    shown = census.foremost({agents[-1].id}, room, only_lately=False)
    ids = [each.id for each in Outline.of_only(shown).rows]
    assert len(set(ids)) == len(ids) == len(shown) <= room
    assert {each.id for each in [*lineage(agents[-1], board)][:room]} <= set(ids)
    if len(agents) <= room:
        assert ids == [each.id for each in agents]


async def test_it_shows_the_work_and_shrinks_when_all_is_over(project):
    write_agent(project, "painter", "color: purple")
    gate = Gate("Found.")
    script = {"main": [hand("look", "painter", description=HOSTILE), "Started."], "look": [gate]}
    async with at_the_terminal(script, prompt="main") as user:
        await user.sees("1 agent · 1 running", "● main waiting", f"└ ● painter running  {SPELT_OUT}")
        tree = tree_of(user)
        assert is_inert(user.screen)
        assert next(it for it in tree.render_line(2) if it.text == "painter").style.color.name == "magenta"
        gate.open()
        await user.until(lambda: tree.size.height == 1)
        await user.sees("1 agent · 1 completed")
        await user.press("ctrl+t")
        await user.sees("└ ✓ painter completed", "m message")
        await user.press("escape")
        await user.until(lambda: tree.size.height == 1 and user.app.workbench.composer.has_focus)


@pytest.mark.slow
async def test_stopping_several_asks_first(project):
    write_agent(project, "boss", "tools: Agent")
    script = {
        "main": [[hand("lead", "boss"), hand("idle", "Plan")], "Started."],
        "lead": [hand("idle", "Explore"), "Waiting."],
        "idle": [forever],
    }
    async with at_the_terminal(script, prompt="main", size=(160, 50)) as user:
        await user.sees("3 running", "boss waiting")
        await point_at(user, "boss")
        await user.press("x")
        await user.sees("Stop 2 agents?", "boss, Explore")
        await user.press("enter")
        await user.sees("x stop")
        assert user.agent("boss").is_at_work
        await user.press("x")
        await user.sees("Stop 2 agents?")
        await user.press("down", "enter")
        await user.sees("boss cancelled: stopped", "Explore cancelled: parent ended")
        await user.press("x")
        await user.sees("boss is not at work.")
        await user.press("escape")
        await point_at(user, "Plan")
        await user.press("x")
        await stands(user, "Plan", "cancelled")


@pytest.mark.slow
async def test_the_cursor_stays_as_agents_arrive_and_subtrees_fold(project):
    write_agent(project, "boss", "tools: Agent")
    gate = Gate([hand("quick", "Explore") for _ in range(40)])
    script = {
        "main": [hand("lead", "boss"), hand("idle", "Plan"), "Started."],
        "lead": [gate, "Done."],
        "quick": ["Found."],
        "idle": [forever],
    }
    async with at_the_terminal(script, prompt="main") as user:
        await point_at(user, "Plan")
        gate.open()
        await user.sees("41 completed", "43/43", "└ ● Plan")
        await user.press("up", "left", "left")
        await user.sees("boss +40", "└ ● Plan")
        assert tree_of(user).cursor.agent.name == "boss"
        await user.press("right")
        await user.sees("2/43", "│ ├ ✓ Explore")
        await user.press("escape")
        await user.until(lambda: tree_of(user).size.height <= 6)
        await user.sees("● Plan running")


@pytest.mark.slow
async def test_whoever_asks_comes_into_view_and_a_click_opens_it(project):
    write_agent(project, "asker", "tools: Write")
    script = {
        "main": [[hand("idle", "Explore") for _ in range(6)], hand("ask", "asker"), "Started."],
        "idle": [forever],
        "ask": [create("new.txt", "x"), "Done."],
    }
    async with at_the_terminal(script, prompt="main", permission_mode="default", size=(80, 40)) as user:
        await user.sees("1 question", "└ ? asker asks")
        await user.pilot.click(tree_of(user), offset=(8, 5))
        await user.sees("main \u203a asker", "? asks", "1 question for you")


@pytest.mark.slow
async def test_the_main_agent_alone_shows_on_request(project):
    async with at_the_terminal({"main": [sh("sleep 600")]}, permission_mode="bypassPermissions") as user:
        await user.press("ctrl+t")
        await user.sees("No agent has started yet.")
        await user.say("main")
        await stands(user, "main", "running")
        assert not tree_of(user).display
        await user.press("ctrl+t")
        await user.sees("● main running  Bash sleep 600")
        await user.press("ctrl+t")
        await user.until(lambda: not tree_of(user).display)
