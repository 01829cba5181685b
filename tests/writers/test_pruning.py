"""Deleting records never deletes the only copy of some work."""

import pytest

import depute
from tests.support.agents import write
from tests.support.cli import depute as command
from tests.support.servers import Call, ModelServer
from tests.support.writers import commit, git, isolated, work

pytestmark = pytest.mark.slow


def prune(*more):
    return command("tasks", "prune", *(more or ("--older-than", "0")))


def test_a_run_goes_once_its_work_is_on_a_branch_and_the_branch_stays(project, home):
    report, _ = isolated("echo x > x.txt", session_id="run")
    assert prune().stdout == "run\n"
    assert git("show", f"{report.branch}:x.txt") == "x"
    assert not list(home.glob(".local/state/depute/snapshots/*/"))


@pytest.mark.parametrize("rescue", ["apply", "merge", "squash", "force"])
def test_a_run_whose_branch_is_gone_stays_until_its_work_is_elsewhere(project, rescue):
    report, _ = isolated("echo x > x.txt", session_id="run")
    tip = git("rev-parse", report.branch)
    git("branch", "-D", report.branch)
    assert (prune().stdout, prune("run").returncode, prune("--force").returncode) == ("", 1, 2)
    if rescue == "apply":
        depute.apply("run")
    elif rescue != "force":
        git("merge", "-q", tip, *["--squash"] * (rescue == "squash"))
    assert (prune("--force", "run") if rescue == "force" else prune()).stdout == "run\n"


def test_work_that_no_branch_can_hold_keeps_its_run(project):
    commit({".gitignore": ".env\n", ".worktreeinclude": ".env\n"})
    write(project / ".env", "A=1\n")
    isolated("echo B=2 >> .env; touch x.txt")
    assert "neither applied nor all on a branch" in prune().stderr


def test_a_repository_that_the_agent_made_keeps_its_workspace(project):
    report, _ = isolated("git init -q new; cd new; touch a; git add a; git commit -qm a")
    assert (report.cause, git("log", "--format=%s", cwd=f"{report.workspace}/new")) == ("isolation", "a")
    assert "new is a new repository" in prune().stderr


def test_overwritten_edits_keep_their_run_until_they_are_back(project):
    write(project / "app.py", "mine\n")
    work("git checkout app.py", session_id="run")
    assert prune().stdout == ""
    depute.undo("run")
    assert prune().stdout == "run\n"


def test_a_session_that_is_not_to_persist_stays_if_it_overwrote_edits(project):
    write(project / "app.py", "mine\n")
    with ModelServer([Call("Bash", {"command": "git checkout app.py"}), "Done."]) as server:
        flags = ("--no-session-persistence", "--permission-mode", "auto", "--session-id", "run")
        done = command("-p", "Go.", *flags, environ=server.environ())
    assert "overwrote uncommitted work in: app.py" in done.stderr
    assert depute.undo("run").files == {"app.py": "changed"}


def test_a_run_goes_if_the_user_got_the_edits_back_another_way_and_stays_after_a_forced_undo(project):
    write(project / "app.py", "mine\n")
    work("git stash -q", session_id="popped")
    git("stash", "pop", "-q")
    work("echo its > app.py; git commit -qam its", session_id="forced")
    write(project / "app.py", "mine\nlater\n")
    depute.undo("forced", force=True)
    assert prune().stdout == "popped\n"
    write(project / "app.py", "mine\nlater\n")
    assert prune().stdout == "forced\n"


@pytest.mark.parametrize("damaged", ["run.json", "beginning.json"])
def test_force_deletes_a_run_whose_records_are_damaged(project, home, damaged):
    isolated("git init -q new; echo x > new/x.txt", session_id="run")
    [file] = home.rglob(damaged)
    file.write_text("{")
    assert (prune("run").returncode, file.exists()) == (1, True)
    assert (prune("--force", "run").stdout, file.exists()) == ("run\n", False)
    assert not git("for-each-ref", "refs/depute")
