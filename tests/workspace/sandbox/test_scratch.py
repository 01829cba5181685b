"""What lasts in a scratch layer, what is dropped, and what the agent is told."""

import pytest
from msgspec.structs import replace

from tests.workspace.sandbox.harness import command, under, without_overlays

pytestmark = under("overlay")


def test_ignored_build_products_last_and_nothing_else_does(site):
    result = site.run("""
        mkdir build empty; echo log > src/run.log; mkdir -p .cache/deep; echo '*' > .cache/.gitignore
        echo changed > app.py; rm src/lib.py; mkdir new; echo new > new/file; echo log > new/run.log
    """)
    assert result.discarded == ("app.py", "empty", "new/file", "src/lib.py")
    assert site.run("echo built > build/out; touch .cache/deep/entry").discarded == ()
    assert site.output("cat build/out src/run.log new/run.log app.py") == "built\nlog\nlog\nLIMIT = 42\n"
    assert site.output("git status --short; ls .cache/deep") == "entry\n"
    assert not (site.root / "build").exists()


def test_a_tracked_file_in_an_ignored_folder_is_dropped(site):
    site.outside("mkdir build; echo kept > build/keep; git add -f build/keep")
    assert site.run("echo changed > build/keep; echo built > build/out").discarded == ("build/keep",)
    assert site.run("echo again > build/keep").discarded == ("build/keep",)
    assert site.output("cat build/keep build/out") == "kept\nbuilt\n"


def test_a_command_cannot_keep_a_change_by_ignoring_it(site):
    assert site.run("echo '*' | tee .gitignore > src/.gitignore; touch src/new").discarded == (
        ".gitignore",
        "src/.gitignore",
        "src/new",
    )


def test_dropped_refs_are_named(site):
    result = site.run("git commit -q --allow-empty -m More && git tag v1 && git switch -qc other")
    assert result.discarded == ("HEAD", "refs/heads/main", "refs/heads/other", "refs/tags/v1")
    assert site.output("git log --all --format=%s%d") == "Add the app (HEAD -> main)\n"


def test_the_users_later_edits_and_commits_show(site):
    assert site.run("touch app.py; git status; git diff").discarded == ("app.py",)
    site.outside("echo 'LIMIT = 7' > app.py; git commit -qam Lower")
    assert site.output("cat app.py; git diff HEAD; git status --short") == "LIMIT = 7\n"


@pytest.mark.parametrize(
    "change",
    [
        "rm -r src; mkdir src; touch src/run.log",
        "rm -r src; ln -s / src",
        "touch src/run.log; chmod 0 src .",
    ],
)
def test_a_replaced_or_locked_folder_comes_back(site, change):
    site.output(change)
    assert site.output("cat src/lib.py") == "pass\n"


def test_sweeping_follows_no_link_and_survives_any_depth(site):
    site.outside("mkdir ~/precious; touch ~/precious/file")
    site.python(
        f"import os; os.symlink('{site.home}/precious', 'link')\n"
        "for _ in range(150): os.mkdir('d' * 40); os.chdir('d' * 40)"
    )
    assert site.output("ls") == "app.py\nsrc\n"
    assert (site.home / "precious/file").exists()


def test_observers_run_together_and_see_what_was_built(site):
    site.output("mkdir build; echo built > build/out")
    meet = 'touch "$TMPDIR/{}"; until [ -e "$TMPDIR/{}" ]; do sleep 0.01; done; cat build/out'
    both = [command(meet.format(*names), observes=True) for names in ("ab", "ba")]
    assert [result.output for result in site.driver.call("run", *both)] == ["built\n", "built\n"]
    assert site.output("echo more >> build/out; cat build/out") == "built\nmore\n"


def test_a_project_that_cannot_lie_under_an_overlay_is_still_read_only(site):
    refusing = site.top / "bwrap"
    refusing.write_text(f"#!/bin/sh\n{without_overlays(site.sandbox.bubblewrap)}\n")
    refusing.chmod(0o755)
    site.sandbox = replace(site.sandbox, bubblewrap=str(refusing))
    assert "Read-only file system" in site.run("echo changed > app.py").output
    assert site.output("cat app.py") == "LIMIT = 42\n"
