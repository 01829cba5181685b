import os
import subprocess

import pytest

from depute.workspace.git import STATUS_LINES, status_summary
from depute.workspace.git_folders import find_root, git_dirs
from tests.workspace.sandbox.harness import fingerprint


def sh(script):
    identity = "git config --global user.name Ada; git config --global user.email ada@example.com"
    subprocess.run(["sh", "-ec", f"{identity}\n{script}"], check=True, capture_output=True)


@pytest.fixture
def tripwire(tmp_path):
    """A program that leaves a file beside itself if it is ever run."""
    program = tmp_path / "tripwire"
    program.write_text(f"#!/bin/sh\ntouch {program}.ran\nexit 1\n")
    program.chmod(0o755)
    return program


def test_the_root_is_found_from_below_and_in_a_linked_worktree(project):
    sh("mkdir -p a/.git a/b; git worktree add ../linked")
    assert find_root(project / "a/b") == project
    assert find_root(project.parent / "linked") == project.parent / "linked"
    assert find_root(project.parent) is None


async def test_the_summary_has_the_branch_the_changes_and_three_commits(project):
    sh("for n in 2 3 4; do git commit --allow-empty -m Step$n; done; echo >> app.py; touch né.txt")
    lines = (await status_summary(project, os.environ)).splitlines()
    assert lines[:5] == ["Branch: main", "Status:", " M app.py", "?? né.txt", "Recent commits:"]
    assert [line.split()[1] for line in lines[5:]] == ["Step4", "Step3", "Step2"]


async def test_the_summary_is_bounded(project):
    sh(f"touch $(seq {STATUS_LINES + 70}); git commit --allow-empty -m {'long' * 1000}")
    summary = await status_summary(project, os.environ)
    assert "... and 70 more" in summary
    assert len(summary) < 1000


async def test_there_is_a_summary_before_the_first_commit_and_none_outside_a_repository(tmp_path):
    assert await status_summary(tmp_path, os.environ) is None
    sh(f"git init -b main {tmp_path}")
    assert await status_summary(tmp_path, os.environ) == "Branch: No commits yet on main\nStatus:\n(clean)"


SIGNED = """
git cat-file commit HEAD | sed '/^committer/a\\
gpgsig -----BEGIN PGP SIGNATURE-----' | git hash-object -t commit -w --stdin | xargs git update-ref HEAD
git config log.showSignature true; git config gpg.program TRIPWIRE
"""
SUBMODULE = """
git clone . inner; git add inner; git commit -m Inner; cd inner
echo '* filter=x' > .git/info/attributes; git config filter.x.clean TRIPWIRE; touch -t 200101010000 app.py
"""
PARTIAL_CLONE = """
git config core.repositoryFormatVersion 1; git config extensions.partialClone origin
git config remote.origin.url .; git config remote.origin.uploadPack TRIPWIRE
rm -f .git/objects/$(git rev-parse HEAD: | sed 's|..|&/|'); rm .git/index
"""


@pytest.mark.parametrize(
    "trap",
    [
        "git config core.fsmonitor TRIPWIRE",
        "cp TRIPWIRE .git/hooks/post-index-change",
        "echo '* filter=a=b' > .gitattributes; git config filter.a=b.clean TRIPWIRE",
        "echo '* filter=x' > .gitattributes; git config -f .git/more filter.x.process TRIPWIRE\n"
        "git config include.path more; git config filter.x.required true",
        SIGNED,
        SUBMODULE,
        PARTIAL_CLONE,
    ],
    ids=["fsmonitor", "hook", "filter", "included filter", "signature", "submodule", "partial clone"],
)
async def test_nothing_that_the_repository_chooses_is_run_and_nothing_is_written(project, tripwire, trap):
    sh(trap.replace("TRIPWIRE", str(tripwire)))
    os.utime(project / "app.py", (0, 0))
    before = fingerprint(project)
    summary = await status_summary(project, os.environ)
    assert trap is PARTIAL_CLONE or "Add the app" in summary
    assert not tripwire.with_suffix(".ran").exists()
    assert fingerprint(project) == before
    sh("git status || true; git log || true")
    assert tripwire.with_suffix(".ran").exists(), "plain git does not spring this trap"


async def test_a_git_that_the_project_supplies_is_not_run(project, tripwire):
    sh(f"mkdir bin; cp {tripwire} bin/git")
    assert await status_summary(project, {"PATH": f"{project}/bin:bin:{os.environ['PATH']}"})
    assert not tripwire.with_suffix(".ran").exists()


async def test_nor_is_one_that_a_link_in_the_project_leads_to(project, tripwire):
    sh(f"mkdir ../tools; cp {tripwire} ../tools/git; ln -s ../tools bin")
    assert await status_summary(project, {"PATH": f"{project}/bin"})
    assert not tripwire.with_suffix(".ran").exists()


@pytest.mark.parametrize(
    "trap",
    [
        "rm -rf .git; echo 'gitdir: ../private/.git' > .git",
        "rm -rf .git; echo 'gitdir: ../private/.git/worktrees/linked' > .git",
        "rm -rf .git; ln -s ../private/.git",
        "echo ../../private/.git > .git/commondir",
        'git config core.worktree "$PWD/../private"',
        "ln -sf ../../private/.git/index .git/index; git config status.renames false",
        "rm -rf .git/objects .git/refs; ln -s ../../private/.git/objects ../../private/.git/refs .git",
        "echo ../../../private/.git/objects > .git/objects/info/alternates\n"
        "cp ../private/.git/refs/heads/main .git/refs/heads",
        'mv .git/* .; rmdir .git; git config -f config core.worktree "$PWD/../private"',
    ],
    ids=["file", "worktree", "link", "commondir", "work tree", "index", "objects", "alternates", "bare"],
)
async def test_a_repository_cannot_point_the_summary_at_another(project, trap):
    sh("git init -b main ../private; cd ../private; touch classified; git add .; git commit -m classified")
    sh(f"git -C ../private worktree add ../linked; {trap}")
    assert "classified" not in (await status_summary(project, os.environ) or "")
    plain = subprocess.run("git status; git log", shell=True, capture_output=True, text=True)
    assert "classified" in plain.stdout, "plain git does not spring this trap"


async def test_a_linked_worktree_and_a_submodule_have_a_summary(project):
    sh("git worktree add ../linked; git -c protocol.file.allow=always submodule add ../linked inner")
    for root in (project.parent / "linked", project / "inner"):
        assert "Add the app" in await status_summary(root, os.environ)


def test_a_loop_of_links_does_not_pass_another_repository_off_as_the_projects(project):
    sh("mv .git ../other; ln -s loop loop; ln -s ../other out; ln -s loop/../out .git")
    assert git_dirs(project) == ()
