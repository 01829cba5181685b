"""Seeing and reverting what a writer did in the user's tree."""

import asyncio
import os
import stat
import subprocess
import time

import pytest

import depute
from depute.testing import ScriptedModel
from depute.workspace.changes import snapshots
from tests.support.agents import agent, notices_of, write
from tests.support.cli import COMMAND
from tests.support.cli import depute as command
from tests.support.trees import Cast, hand, heard, run_tree, until
from tests.support.writers import (
    TEN_LINES,
    commit,
    create,
    edit,
    files_in,
    git,
    sh,
    state_of,
    tear_index,
    work,
)
from tests.writers.test_results import EVERY_KIND, follow_up, varied

pytestmark = pytest.mark.slow

__all__ = ["varied"]


def test_a_child_that_spoils_the_users_edit_and_restores_from_git(project):
    write(project / "app.py", mine := "LIMIT = 42\nthe user's own line\n")
    parts = {
        "main": [hand("child"), "Done."],
        "child": [edit("app.py", "42", "oops"), sh("git checkout app.py"), "Restored it."],
    }
    (main, child), model = run_tree(parts)
    assert main.overwritten_files == child.overwritten_files == ("app.py",)
    assert f"`{child.undo_command}`" in heard(model.of("main")[1])
    assert "overwritten in app.py" in command("tasks", "prune", "--older-than", "0").stderr
    done = command(*child.undo_command.split()[1:])
    assert (done.returncode, done.stdout, (project / "app.py").read_text()) == (0, "changed  app.py\n", mine)


def test_every_kind_of_change_is_undone_and_the_undo_too(varied):
    before = state_of(varied)
    report, _ = work(EVERY_KIND.replace("git mv", "mv"), create("by tool.txt", "x"))
    after = state_of(varied)
    assert after[1:] == before[1:]
    assert report.overwritten_files == ()
    assert depute.undo(report.id, dry_run=True).id is None
    undone = depute.undo(report.id)
    assert state_of(varied) == before
    assert f"depute tasks undo {undone.id}" in depute.undo(report.id).notes[0]
    depute.undo(undone.id)
    assert state_of(varied) == after
    depute.undo(report.id)
    assert state_of(varied) == before


def test_the_diff_has_tools_and_commands_and_git_can_apply_it(project):
    commit({"crlf.txt": b"a\r\n", "latin.txt": b"caf\xe9\n"})
    report, _ = work(edit("app.py", "42", "43"), "echo b >> crlf.txt; echo b >> latin.txt")
    patch = subprocess.run(
        [*COMMAND, "tasks", "show", report.id, "--diff"], capture_output=True, check=True
    ).stdout
    assert patch.startswith(
        b"# Changed while it ran `echo b >> crlf.txt; echo b >> latin.txt`: crlf.txt, latin.txt\n"
    )
    subprocess.run(["git", "apply", "-R"], input=patch, check=True)
    assert git("status", "--short") == ""


def test_text_in_a_diff_or_a_name_stays_text(project):
    report, _ = work(create("a\x1b[2J.txt", "\x1b]0;title\x07\x9b\n"))
    shown = command("tasks", "show", report.id, "--diff").stdout + command("tasks", "undo", report.id).stdout
    assert "title" in shown
    assert not set("\x1b\x07\x9b") & set(shown)


def test_edits_between_and_after_its_steps_are_kept(project):
    commit({"a.txt": TEN_LINES})

    def users(old):
        return lambda: write(project / "a.txt", (project / "a.txt").read_text().replace(old, "user"))

    def meanwhile():
        write(project / "mine.txt", "mine\n")

    report, _ = work(
        "sed -i 's/line 2/one/' a.txt", users("line 4"), meanwhile, "sed -i 's/line 6/two/' a.txt"
    )
    users("line 9")()
    assert report.changed_files == ("a.txt",)
    assert "user" not in [line[1:] for line in depute.diff(report.id).splitlines() if line[0] in "+-"]
    depute.undo(report.id)
    assert (project / "a.txt").read_text() == TEN_LINES.replace("line 4", "user").replace("line 9", "user")
    assert (project / "mine.txt").exists()


def test_a_conflict_changes_nothing_until_files_are_named_or_it_is_forced(project):
    original = files_in(project)
    report, _ = work("sed -i s/42/43/ app.py; touch a b")
    write(project / "app.py", "LIMIT = 44\n")
    before = files_in(project)
    refused = command("tasks", "undo", report.id)
    assert (refused.returncode, "app.py: the same lines" in refused.stderr, files_in(project)) == (
        1,
        True,
        before,
    )
    assert command("tasks", "undo", report.id, "typo").returncode == 2
    assert depute.undo(report.id, ["a"]).files == {"a": "deleted"}
    forced = depute.undo(report.id, force=True)
    assert files_in(project) == original
    depute.undo(forced.id)
    assert (project / "app.py").read_text() == "LIMIT = 44\n"


def test_git_clean_can_be_undone_for_small_ignored_files(project, home):
    commit({".gitignore": ".env\nlocal/\nnode_modules/\nbuild/\n*.big\n"})
    write(project / ".env", "KEY=1\n").chmod(0o600)
    write(project / "build/tracked.txt", "tracked\n")
    git("add", "-f", "build/tracked.txt")
    for name in ("local/notes.md", "node_modules/a/index.js", "build/out.bin", "untracked.txt"):
        write(project / name, name)
    write(project / "data.big", b"x" * 6_000_000)
    report, _ = work("git clean -fdxq; rm -rf build")
    kept = (".env", "build/tracked.txt", "local/notes.md", "untracked.txt")
    assert report.changed_files == kept
    assert {*report.overwritten_files} == {*kept, "data.big (ignored, and too large to bring back)"}
    depute.undo(report.id)
    assert stat.S_IMODE((project / ".env").stat().st_mode) == 0o600
    assert sorted(files_in(project)) == sorted([*kept, ".gitignore", "app.py"])


def test_files_that_only_stop_being_ignored_are_not_its_own(project):
    commit({".gitignore": "node_modules/\n"})
    write(project / "node_modules/a/index.js", "x")
    report, _ = work("rm .gitignore")
    assert depute.undo(report.id).files == {".gitignore": "created"}


def test_a_staged_version_and_a_dropped_stash_come_back(project):
    write(project / "app.py", "stashed\n")
    git("stash", "-qm", "precious")
    write(project / "app.py", "staged\n")
    git("add", "app.py")
    write(project / "app.py", "unstaged\n")
    before = files_in(project), git("ls-files", "-s"), git("stash", "list")
    report, _ = work(
        "git reset -q --hard; git stash clear; git gc -q --prune=now",
        "touch x; git stash -uq",
        "git stash pop -q; git add x",
    )
    assert report.overwritten_files == ("app.py", "app.py (staged)", 'the stash "On main: precious"')
    depute.undo(report.id)
    assert (files_in(project), git("ls-files", "-s"), git("stash", "list")) == before


def test_commits_stay_and_it_says_so(project):
    head = git("rev-parse", "HEAD")
    report, _ = work("sed -i s/42/43/ app.py; git add -A", "git commit -qm mine")
    assert (report.overwritten_files, head[:12] in depute.undo(report.id).notes[0]) == ((), True)
    assert git("status", "--short") == "M app.py"
    assert git("diff", head) == git("diff", "--cached") == ""


def test_submodules_extra_folders_and_no_repository(tmp_path, monkeypatch):
    git("init", "-q", inner := tmp_path / "plain/inner")
    for name in ("plain/build/a.txt", "plain/inner/b.txt", "extra/c.txt"):
        write(tmp_path / name, "old\n")
    monkeypatch.chdir(inner.parent)
    before = files_in(tmp_path)
    report, _ = work(
        "sed -i s/old/new/ build/a.txt inner/b.txt ../extra/c.txt", add_dirs=[tmp_path / "extra"]
    )
    assert report.changed_files == (str(tmp_path / "extra/c.txt"), "build/a.txt", "inner/b.txt")
    after, undone = files_in(tmp_path), depute.undo(report.id)
    assert files_in(tmp_path) == before
    depute.undo(undone.id)
    assert files_in(tmp_path) == after


def test_it_outlasts_the_repository_and_agents_cannot_read_the_snapshots(project, home):
    write(project / ".env", "MARKER\n")
    before = files_in(project)
    look = f"git log --all --stat; ls {home}/.local/state/depute/snapshots"
    report, results = work(
        "true; touch x", look, "rm -rf $(echo .git)/objects app.py", disallowed_tools=["Read(.env)"]
    )
    assert ".env" not in results[1]
    assert "No such file" in results[1]
    depute.undo(report.id)
    assert files_in(project) == before


async def test_a_siblings_changes_during_a_command_are_not_blamed_on_it(project):
    async def when_begun(_):
        await until((project / "begun").exists)
        return create("by-tool.txt", "x")

    script = "touch begun; until [ -e end ]; do sleep 0.02; done; echo 1 > $(echo anon)ymous"
    model = Cast(
        {
            "slow": [sh(script), "Done."],
            "quick": [when_begun, sh("touch named; : > $(echo doubt)ful"), "Done."],
        }
    )
    async with depute.Runtime(model=model) as runtime:
        slow, quick = runtime.start(agent(), "slow"), await runtime.run(agent(), "quick")
        with pytest.raises(depute.UsageError, match="still at work"):
            depute.undo(slow.id)
        await asyncio.to_thread(depute.undo, quick.id, ["named"])
        write(project / "end", "")
        slow = await slow
    assert quick.changed_files == ("by-tool.txt", "doubtful", "named")
    undone = depute.undo(slow.id)
    assert (list(undone.files), undone.in_doubt) == (["anonymous", "begun", "end"], ("doubtful",))
    assert list(depute.undo(runtime.id).files) == ["by-tool.txt", "doubtful"]


async def test_a_siblings_tool_calls_hide_nothing_that_a_command_destroys(project):
    for number in range(100):
        write(project / f"mine/{number}", str(number))
    writes = [create(f"new{number}", "x") for number in range(30)]
    model = Cast(
        {"wipe": [sh("for f in mine/*; do rm $f; sleep 0.003; done"), "Done."], "write": [*writes, "Done."]}
    )
    async with depute.Runtime(model=model) as runtime:
        wiper = runtime.start(agent(), "wipe")
        await until(lambda: not (project / "mine/0").exists())
        runtime.start(agent(), "write")
    assert len(depute.undo(wiper.id).files) == len(list(project.glob("mine/*"))) == 100


async def test_work_that_a_sibling_wipes_can_be_brought_back(project):
    async def when_running(_):
        await until((project / "running").exists)
        return sh("git clean -fdq")

    run_it = sh(": new.py; touch running; while [ -e running ]; do sleep 0.02; done")
    model = Cast({"victim": [create("new.py", "work\n"), run_it, "Done."], "wiper": [when_running, "Done."]})
    async with depute.Runtime(model=model) as runtime:
        runtime.start(agent(), "victim")
        wiper = await runtime.run(agent(), "wiper")
    assert "new.py" in wiper.overwritten_files
    assert "new.py" in depute.undo(wiper.id, ["new.py"]).files


def test_each_round_has_its_own_undo(project):
    first, _ = work("echo work > feature.py", session_id="run")
    second = follow_up(first, "git clean -fdq")
    assert (second.overwritten_files, second.undo_command) == (
        ("feature.py",),
        f"{first.undo_command} --round 2",
    )
    assert "overwritten in feature.py" in command("tasks", "prune", "run").stderr
    assert command(*second.undo_command.split()[1:]).stdout == "created  feature.py\n"


def test_undo_does_not_delete_what_may_have_been_moved_from_out_of_its_sight(project):
    commit({".gitignore": "dev.db\n"})
    write(project / "dev.db", b"x" * 6_000_000)
    report, _ = work("mv dev.db dev.db.bak")
    undone = depute.undo(report.id)
    assert (undone.files, undone.in_doubt, "dev.db" in undone.notes[0]) == ({}, ("dev.db.bak",), True)


def test_uncommitted_work_in_an_ignored_clone_is_covered(project):
    commit({".gitignore": "libs/\n"})
    git("clone", "-q", ".", "libs/mine")
    write(project / "libs/mine/app.py", "edited\n")
    write(project / "libs/mine/new.py", "untracked\n")
    before = files_in(project)
    report, _ = work("touch x", "cd libs/mine; git checkout -q .; git clean -fdq")
    depute.undo(report.id)
    assert files_in(project) == before


def test_an_ignored_file_that_outgrows_the_limit_keeps_its_old_bytes_and_is_no_longer_copied(project, home):
    commit({".gitignore": "dev.db\n"})
    write(project / "dev.db", "small")
    report, _ = work("head -c 6000000 /dev/zero > dev.db", "echo more >> dev.db")
    assert [each.read_text() for each in home.glob(".local/state/depute/runs/*/changes/blobs/*")] == ["small"]
    assert depute.undo(report.id).in_doubt == ("dev.db",)
    depute.undo(report.id, force=True)
    assert (project / "dev.db").read_text() == "small"


def test_files_moved_out_of_unseen_folders_are_left_and_copies_are_not(project):
    commit({".gitignore": "out/\ndata/\n"})
    for name in ("out/result", "data/labels", *(f"data/raw/{number}" for number in range(501))):
        os.utime(write(project / name, name), (0, 0))
    os.utime(project / "app.py", (0, 0))
    report, _ = work("mv out results; cp -p app.py copy.py; rm data/labels", "rm -r data/raw")
    undone = depute.undo(report.id)
    assert (undone.files, undone.in_doubt) == (
        {"copy.py": "deleted", "data/labels": "created"},
        ("results/result",),
    )
    assert "data/raw" in undone.notes[0]


def test_a_restored_backup_is_its_own_and_a_moved_log_is_not(project):
    commit({".gitignore": "*.log\n"})
    os.utime(write(project / "app.py", "mine\n"), (0, 0))
    write(project / "notes.log", "precious\n")
    steps = ("cp -p app.py $TMPDIR/b; echo x > app.py", "mv $TMPDIR/b app.py", "echo more >> app.py")
    undone = depute.undo(work(*steps, "mv notes.log notes.txt; echo more >> notes.txt")[0].id)
    assert ((project / "app.py").read_text(), undone.in_doubt) == ("mine\n", ("notes.txt",))


def test_a_dropped_stash_is_named_although_part_of_it_is_in_the_file(project):
    write(project / "app.py", "import os\nprecious = 1\n")
    git("stash", "-qm", "mine")
    write(project / "app.py", "import os\n")
    assert work("git stash drop")[0].overwritten_files == ('the stash "On main: mine"',)


def test_undo_never_stages_one_side_of_a_conflict(project):
    git("checkout", "-qb", "other")
    commit({"app.py": "theirs\n"})
    git("checkout", "-q", "main")
    commit({"app.py": "ours\n"})
    git("merge", "other", check=False)
    undone = depute.undo(work("echo both > app.py; git add app.py")[0].id)
    assert (git("show", ":app.py"), "<<<<<<<" in (project / "app.py").read_text()) == ("both", True)
    assert "git status" in undone.notes[0]


def test_ordinary_housekeeping_is_no_loss(project):
    commit({".gitignore": "prog\n"})
    write(project / "prog", b"\x7fELF\0").chmod(0o755)
    write(project / "app.py", "stashed\n")
    git("stash", "-q")
    write(project / "__pycache__/app.pyc", "old")
    report, _ = work("rm prog; git stash pop -q; echo new > __pycache__/app.pyc")
    assert (report.changed_files, report.overwritten_files) == (("app.py", "prog"), ())


async def test_running_a_file_draws_no_blame_for_a_siblings_or_another_runs_changes(project):
    model = Cast(
        {
            "run": [sh(": app.py; cp /dev/null .; touch on; while [ -e on ]; do sleep 0.02; done"), "Done."],
            "fix": [sh("sed -i s/42/43/ *.py; mv app.py new.py"), "Done."],
        }
    )
    async with depute.Runtime(model=model) as runtime:
        runner = runtime.start(agent(), "run")
        await until((project / "on").exists)
        fixer = await runtime.run(agent(), "fix")
        await asyncio.to_thread(work, create("other-run.py", "x"))
        (project / "on").unlink()
    assert (await runner).changed_files == ("null",)
    assert depute.undo(fixer.id).files == {"app.py": "created", "new.py": "deleted"}


def test_what_a_power_cut_has_emptied_is_mended_or_refused(project, home):
    report, _ = work("echo 1 > app.py")
    state = home / ".local/state/depute"
    for path in (
        *state.glob("snapshots/*/index"),
        *state.glob("snapshots/*/HEAD"),
        *state.glob("runs/*/changes/blobs/*"),
    ):
        path.write_bytes(b"")
    with pytest.raises(depute.ChangeError, match="damaged"):
        depute.undo(report.id)
    depute.undo(work("echo 2 > app.py")[0].id)
    assert (project / "app.py").read_text() == "1\n"


def test_edits_beside_a_background_command_are_left_unless_named(project):
    def meanwhile():
        while not (project / "served").exists():
            time.sleep(0.02)
        write(project / "app.py", "the user's\n")

    async def in_a_thread(_):
        await asyncio.to_thread(meanwhile)
        return create("its.txt", "x")

    model = Cast({"Go": [sh("touch served; sleep 30", run_in_background=True), in_a_thread, "Done."]})
    undone = depute.undo(depute.run(agent(), "Go", model=model).id)
    assert (list(undone.files), undone.in_doubt) == (["its.txt"], ("app.py", "served"))


def test_a_file_that_becomes_a_repository_or_grows_past_the_limit(project, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILE_BYTES", 1000)
    commit({"thing": "x\n"})
    report, _ = work("truncate -s 2000 app.py; rm thing; git clone -q . $TMPDIR/c; mv $TMPDIR/c thing")
    assert report.changed_files == ("app.py", "thing", "thing/app.py", "thing/thing")
    depute.undo(report.id, ["app.py"], force=True)
    assert git("diff", "app.py") == ""


def test_a_first_snapshot_has_the_bytes_on_disk_and_not_those_in_git(project):
    git("config", "filter.flip.clean", "tr a-z A-Z")
    commit(
        {".gitattributes": "*.txt text\n*.up filter=flip\n", "crlf.txt": b"a\r\n", "same-size.up": "abc\n"}
    )
    for name in ("crlf.txt", "same-size.up"):
        os.utime(project / name, (0, 0))
    git("update-index", "--refresh")
    before = files_in(project)
    depute.undo(work("rm crlf.txt same-size.up")[0].id)
    assert files_in(project) == before


def test_a_file_too_large_to_keep_cannot_be_changed(project, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILE_BYTES", 1000)
    write(project / "huge.bin", b"x" * 2000)
    report, _ = work("rm -f huge.bin; : > huge.bin")
    assert ((project / "huge.bin").stat().st_size, report.changed_files) == (2000, ())


def test_a_command_does_not_run_without_its_snapshot(project, home):
    write(home / ".local/state/depute/snapshots", "in the way")
    _, [result] = work("rm app.py")
    assert "could not be undone" in result
    assert (project / "app.py").exists()


def mode_of(who=None, **options):
    events = []
    depute.run(who or agent(), "Go.", model=ScriptedModel(["Done."]), on_event=events.append, **options)
    return events[0].permission_mode


def test_auto_is_the_default_only_where_nothing_asks_for_less(project):
    assert mode_of() == "auto"
    assert mode_of(agent(permission_mode="default")) == mode_of(default_mode="default") == "default"
    write(project / ".claude/settings.json", {"permissions": {"defaultMode": "acceptEdits"}})
    assert (mode_of(), mode_of(trust=True)) == ("default", "acceptEdits")


@pytest.mark.parametrize("settings", ["undo = false", '[sandbox]\nbackend = "none"'])
def test_auto_needs_both_undo_and_a_sandbox(project, home, settings):
    write(home / ".config/depute/config.toml", settings)
    assert mode_of() == "default"


def test_the_home_folder_gets_no_snapshots(home, monkeypatch):
    monkeypatch.chdir(home)
    assert mode_of() == "default"
    assert "cannot be undone, because it takes in the home folder" in notices_of(agent())


def test_undo_does_not_trust_an_index_that_a_power_cut_tore(project, home):
    (_, child), _ = run_tree(
        {"main": [hand("child"), "Done."], "child": [edit("app.py", "42", "43"), "Done."]}
    )
    tear_index(*home.glob("**/changes"))
    assert depute.undo(child.id).files == {"app.py": "changed"}
