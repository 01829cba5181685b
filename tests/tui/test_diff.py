"""Reading, applying and undoing an agent's work, with real git and the sandbox."""

import asyncio
import subprocess
import sys

import pytest

from depute.runtime import revisions
from depute.tui.agents.patch import Patch
from depute.workspace import storing
from tests.support.agents import write, write_agent
from tests.support.trees import forever, hand, heard
from tests.support.tui import at_the_terminal
from tests.support.tui_agents import HOSTILE, SPELT_OUT, Gate, is_inert, point_at, stands
from tests.support.writers import create, sh
from tests.writers.conftest import _bubblewrap, _identity  # noqa: F401

RAISE = sh("sed -i s/42/43/ app.py")
DELEGATING = [hand("change", "writer"), "Started."]
CRASH = """
import asyncio, os, depute
from tests.support.trees import Cast, hand
from tests.support.writers import sh

script = {"main": [hand("change", "writer")], "change": [sh("sed -i s/42/43/ app.py"), lambda _: os._exit(9)]}

async def crash():
    async with depute.Runtime(model=Cast(script), session_id="run", trust=True, permission_mode="auto") as it:
        await it.prompt("main")

asyncio.run(crash())
"""


@pytest.fixture
def app_py(project):
    write_agent(project, "writer", "isolation: worktree")
    return project / "app.py"


def limit(path):
    return path.read_text().split()[2]


async def open_diff(user, name):
    await user.rests()
    await point_at(user, name)
    await user.press("d")


async def agree(user, key, *question):
    await user.press(key)
    await user.sees(*question)
    await user.press("down", "enter")


def test_a_patch_tells_headers_from_lines_that_look_like_them():
    patch = Patch.of(
        b"# A remark\ndiff --git a/a b/c b/a b/c\n--- a/a b/c\n+++ b/a b/c\n@@ -1 +1,2 @@\n--- x\n+++ y\r\n"
        b"+\t\xe6\x97\xa5\xff\x1b\ndiff --git a/old b/newer\nrename from old\n"
    )
    assert [*map(patch.name_at, patch.starts)] == ["a b/c", "a/old b/newer"]
    assert (patch.added, patch.removed, patch.headers) == (2, 1, {2, 3, 9})
    assert patch.lines[6:8] == ["+++ y", "+   日\ufffd\\x1b"]


@pytest.mark.slow
async def test_isolated_work_is_applied_undone_and_brought_back(app_py):
    async with at_the_terminal({"main": DELEGATING, "change": [RAISE, "Done."]}, prompt="main") as user:
        await open_diff(user, "writer")
        await user.sees("-LIMIT = 42", "+LIMIT = 43", "1 file +1 -1", "a apply")
        await user.press("u")
        await user.sees("There is nothing to undo.", "own copy")
        await user.press("a")
        await user.sees("Apply the work of writer?", "Would change 1 file.", "changed  app.py")
        await user.press("enter")
        await user.sees("a apply")
        assert (limit(app_py), user.session.for_next_prompt) == ("42", [])
        for key, question, value in (
            ("a", "Apply the", "43"),
            ("u", "Undo the", "42"),
            ("z", "Take back", "43"),
        ):
            await agree(user, key, question, "Would change")
            await user.sees("Changed 1 file.")
            assert limit(app_py) == value
        await user.press("escape", "escape")
        await user.say("What now?")
        await user.until(lambda: "What now?" in heard(user.model.of("main")[-1]))
        told = heard(user.model.of("main")[-1])
        assert told.index("applied the work of writer") < told.index("undid") < told.index("took back")
        assert "app.py" in told


@pytest.mark.slow
async def test_a_conflict_is_forced_and_taken_back_then_resolved_by_the_agent(app_py):
    resolve = sh("echo 'LIMIT = 50' > app.py")
    script = {"main": DELEGATING, "change": [RAISE, "Done.", resolve, "Merged."]}
    async with at_the_terminal(script, prompt="main") as user:
        await open_diff(user, "writer")
        write(app_py, app_py.read_text().replace("42", "7"))
        await user.press("a")
        await user.sees("Nothing was changed, because of a conflict", "app.py")
        await user.press("down", "down", "enter")
        await user.sees("This overwrites uncommitted work in app.py.", "Apply by force")
        assert limit(app_py) == "7"
        await user.press("down", "enter")
        await user.sees("Changed 1 file.")
        assert limit(app_py) == "43"
        await agree(user, "z", "Take back your last apply or undo?")
        await user.sees("Changed 1 file.")
        assert limit(app_py) == "7"
        await agree(user, "a", "Have the agent merge")
        await user.sees("+LIMIT = 50", "✓ completed")
        await agree(user, "a", "Would change 1 file.")
        await user.sees("Changed 1 file.")
        assert app_py.read_text() == "LIMIT = 50\n"


@pytest.mark.slow
async def test_the_idle_main_agents_work_is_undone_and_its_names_stay_text(project):
    script = {"main": [create("[red]\x1b[2J.txt", HOSTILE), "Done."]}
    async with at_the_terminal(script, prompt="main") as user:
        await open_diff(user, "main")
        await user.sees(f"+{SPELT_OUT}")
        assert is_inert(user.screen)
        await user.press("u")
        await user.sees("deleted  [red]\\x1b[2J.txt")
        assert is_inert(user.screen)
        await user.press("down", "enter")
        await user.sees("Changed 1 file.")
        assert not list(project.glob("*.txt"))


@pytest.mark.slow
async def test_work_under_way_is_shown_but_applied_only_once_stopped(app_py):
    async with at_the_terminal({"main": DELEGATING, "change": [RAISE, forever]}, prompt="main") as user:
        await user.until(lambda: len(user.model.of("change")) == 2)
        await point_at(user, "writer")
        await user.press("enter", "d")
        await user.sees("+LIMIT = 43", "so far")
        await user.press("a")
        await user.sees("writer is still at work.")
        await user.press("x")
        await stands(user, "writer", "cancelled")
        await user.sees("a apply")
        await agree(user, "a", "Would change 1 file.")
        await user.sees("Changed 1 file.")
        assert limit(app_py) == "43"


@pytest.mark.slow
async def test_work_that_a_crash_cut_off_is_applied_and_undone(app_py, request):
    code = f"import sys; sys.path.insert(0, {str(request.config.rootpath)!r})\n{CRASH}"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 9
    async with at_the_terminal({"main": ["Hello."]}, resume="run") as user:
        await point_at(user, "writer")
        await user.sees("writer interrupted")
        await user.press("d")
        await user.sees("+LIMIT = 43", "a apply")
        await agree(user, "a", "Would change 1 file.")
        await user.sees("Changed 1 file.")
        assert limit(app_py) == "43"
        await user.press("escape", "home", "d")
        await agree(
            user, "u", "Undo all the work of this conversation?", "every prompt", "1 agent under main"
        )
        await user.sees("Changed 1 file.")
        assert limit(app_py) == "42"


@pytest.mark.slow
async def test_a_large_patch_is_read_file_by_file(project):
    script = {"main": [sh("seq 100000 > a.txt; echo middle > b.txt; echo last > c.txt"), "Done."]}
    async with at_the_terminal(script, prompt="main") as user:
        await open_diff(user, "main")
        await user.sees("1/3 a.txt", "+100,002")
        await user.press("n")
        await user.sees("2/3 b.txt", "+middle")
        await user.press("n")
        await user.sees("3/3 c.txt")
        await user.press("p", "up")
        await user.sees("1/3 a.txt", "+100000")
        await user.press("f")
        await user.sees("Go to a file")
        await user.press("end", "enter")
        await user.sees("3/3 c.txt")


@pytest.mark.slow
async def test_a_change_that_may_be_the_users_is_undone_only_on_request(project):
    served = sh("echo x > log.txt", run_in_background=True)
    script = {"main": [served, gate := Gate("Done.")]}
    async with at_the_terminal(script, prompt="main") as user:
        await user.until((project / "log.txt").exists)
        gate.open()
        await open_diff(user, "main")
        await user.sees("log.txt")
        await agree(user, "u", "may not be its work: log.txt", "Undo the doubtful files too")
        await user.sees("deleted  log.txt", "Undo by force")
        await user.press("down", "enter")
        await user.sees("Changed 1 file.")
        assert not (project / "log.txt").exists()


@pytest.mark.slow
async def test_taking_back_outlasts_the_screen_and_knows_of_the_command_line(app_py):
    async with at_the_terminal({"main": DELEGATING, "change": [RAISE, "Done."]}, prompt="main") as user:
        await open_diff(user, "writer")
        await user.press("z")
        await user.sees("You have not applied or undone")
        await agree(user, "a", "Would change 1 file.")
        await user.sees("Changed 1 file.")
        await user.press("escape", "d")
        await user.sees("z take back")
        await agree(user, "z", "Take back your last")
        await user.sees("Changed 1 file.")
        assert limit(app_py) == "42"
        await asyncio.to_thread(revisions.apply, user.agent("writer").id)
        await agree(user, "z", "Take back your last")
        await user.sees("Changed 1 file.")
        assert limit(app_py) == "42"


@pytest.mark.slow
async def test_force_asks_again_when_it_would_overwrite_more_than_was_agreed(app_py):
    script = {"main": DELEGATING, "change": [sh("sed -i s/42/43/ app.py; echo its > new.txt"), "Done."]}
    async with at_the_terminal(script, prompt="main") as user:
        await open_diff(user, "writer")
        write(app_py, app_py.read_text().replace("42", "7"))
        await user.press("a")
        await user.sees("because of a conflict")
        await user.press("down", "down", "enter")
        await user.sees("Apply by force")
        write(mine := app_py.with_name("new.txt"), "mine\n")
        await user.press("down", "enter")
        await user.sees("while you were deciding", "uncommitted work in app.py, new.txt")
        assert (limit(app_py), mine.read_text()) == ("7", "mine\n")


@pytest.mark.slow
async def test_what_was_agreed_is_done_and_told_though_the_screen_is_closed_at_once(app_py):
    async with at_the_terminal({"main": DELEGATING, "change": [RAISE, "Done."]}, prompt="main") as user:
        await open_diff(user, "writer")
        await user.press("a")
        await user.sees("Would change 1 file.")
        with storing.in_this_process:
            await user.press("down", "enter")
            await user.sees("Working")
            await user.press("escape")
            await user.sees("Enter open")
        await user.sees("Changed 1 file.")
        assert limit(app_py) == "43"
