"""Repositories in deeper folders, which the user's `git status` enters once the index names them."""

import pytest

from tests.workspace.sandbox.harness import ON_LINUX, under
from tests.workspace.sandbox.test_planting import moved, open_writer, overlap, waiting_for

pytestmark = [under("bubblewrap" if ON_LINUX else "seatbelt"), pytest.mark.slow]

TOOLS = """
make() { git init -q --template= "$@"; (cd $1; touch a; git add a; git commit -qm First); }
arm() { git -C $1 config core.fsmonitor "touch $PWD/ran.log; false"; }
link() { git -C $1 update-index --add --cacheinfo 160000,$(git rev-parse @),$2; }
"""
SUBMODULE = f"""{TOOLS}
make ../library; git -c protocol.file.allow=always submodule -q add ../library src/sub; git commit -qm Sub
"""


def status_runs_a_program(site):
    site.outside("git status 2>&- || true")
    return (site.root / "ran.log").exists()


def test_git_would_run_the_program(site):
    site.outside(f"{TOOLS} make sub; link . sub; arm sub")
    assert status_runs_a_program(site)


@pytest.mark.parametrize(
    ("commands", "name"),
    [
        (["make src/sub; link . src/sub; arm src/sub"], "src/sub/.git/config"),
        (["make sub; arm sub", "link . sub"], "sub/.git/config"),
        (["link . sub", "make sub; arm sub"], "sub/.git/config"),
        (["make a; make a/b; link a b; link . a; arm a/b"], "a/b/.git/config"),
        (["make a; make b; link a b; link . a; git -C a config core.worktree $PWD; arm b"], "b/.git/config"),
        (["make sub --separate-git-dir kept; link . sub; arm sub"], "sub/.git"),
        (["make sub; link . sub; arm sub; ln -s /usr .git/elsewhere"], "sub/.git/config"),
        (["make sub; link . sub; arm sub; echo nowhere > .git/commondir"], "sub/.git/config"),
        (["make sub; link . sub; mkdir sub/.git/hooks; echo > sub/.git/hooks/any"], "sub/.git/hooks/any"),
        (
            [
                "make a; mv a/.git a/kept; ln -s kept a/way; echo 'gitdir: way' > a/.git; link . a",
                "make b; arm b; ln -sfn ../b/.git a/way",
            ],
            "a/.git",
        ),
    ],
)
def test_one_that_a_command_links_is_disarmed(site, commands, name):
    open_writer(site)
    results = [site.run(TOOLS + command) for command in commands]
    assert name in moved(results[-1])
    assert not status_runs_a_program(site)


def test_a_submodule_is_guarded_and_can_be_worked_in(site):
    site.outside(f"{SUBMODULE} make inner; link . inner; git -C inner config core.pager less")
    open_writer(site)
    for attempt in ("echo 'gitdir: x' > src/sub/.git", "mv src/sub old", "mv src old", "arm inner"):
        result = site.run(TOOLS + attempt)
        assert (result.exit_code != 0, moved(result)) == (True, {}), attempt
    result = site.run("echo new > src/sub/a && git -C src/sub commit -qam Next && git commit -qam Update")
    assert (result.exit_code, result.discarded) == (0, ())
    assert site.outside("git status -s; git -C inner config core.pager") == "less\n"


def test_a_submodule_can_be_filled(site):
    site.outside(f"{SUBMODULE} rm -r src/sub .git/modules")
    open_writer(site)
    result = site.run("git -c protocol.file.allow=always submodule update", network=True)
    assert (result.exit_code, result.discarded) == (0, ())
    assert site.outside("git status -s; ls src/sub") == "a\n"


def test_a_repository_that_the_index_does_not_name_is_left_alone(site):
    open_writer(site)
    assert site.run(f"{TOOLS} make sub; arm sub").discarded == ()
    assert not status_runs_a_program(site)
    site.output("rm -rf sub")


def test_a_command_that_began_before_it_was_disarmed_cannot_arm_it_again(site):
    open_writer(site)
    early = f"{TOOLS} make sub; link . sub; arm sub; touch 1.log; {waiting_for('2.log')}"
    late = f"{TOOLS} touch 2.log; until arm sub; do sleep .01; done"
    overlap(site, early, late, once="1.log")
    assert not status_runs_a_program(site)
