"""A tree that was packed and unpacked is the same to git and to agents, less its secrets."""

import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from depute.cluster.shipping.manifest import ARCHIVE, MANIFEST, digest_of
from depute.cluster.shipping.packing import pack
from depute.cluster.shipping.unpacking import unpack
from depute.core.errors import StorageError, UsageError
from depute.core.places import Places
from tests.support.agents import write
from tests.support.writers import commit, files_in, git, isolated, state_of

slow = pytest.mark.slow

QUESTIONS = (
    "status --porcelain=v2 --branch -uall",
    "log --all --topo-order --format=%H%D",
    "diff",
    "diff --cached",
    "diff main...",
    "ls-files -sv",
    "rev-parse -q --verify MERGE_HEAD",
)
EDITS = "echo staged >> app.py; git add app.py; echo edited >> app.py; echo new > new.txt"
LIBRARY = "git init -qb main ../lib; echo a > ../lib/a; git -C ../lib add a; git -C ../lib commit -qm a"
STATES = {
    "edited": f"git tag -am One v1; git checkout -qb topic; git commit -qm More --allow-empty; {EDITS}",
    "detached": f"git checkout -q --detach; git commit -qm Loose --allow-empty; {EDITS}",
    "unborn": f"rm -rf .git; git init -qb trunk; {EDITS}",
    "empty": "rm -rf .git app.py; git init -q",
    "sha256": f"rm -rf .git; git init -qb main --object-format=sha256; git add .; git commit -qm a; {EDITS}",
    "renamed and intended": "git mv app.py b.py; echo x > 'c*'; echo y > cd; git add -N ':(literal)c*'",
    "removed": "git rm -q --cached app.py",
    "file to folder": "git rm -q app.py; mkdir app.py; echo x > app.py/x; git add .",
    "folder to link": "mkdir d; echo x > d/x; git add d; git commit -qm d; mv d ../d; ln -s ../d d",
    "odd files": r"""echo x > "$(printf 'caf\351')"; echo y > "$(printf 'a\nb')"; echo z > ./-n
        ln app.py twin; ln -s /nowhere/at/all far; ln -s ../up up; chmod +x app.py; git add .
        echo x > $(printf %0200d 1)""",
    "merging": """git checkout -qb other; echo a > app.py; git commit -qam a; git checkout -q main
        echo b > app.py; git commit -qam b; git merge other || git branch -D other""",
    "following": f"git clone -q . ../c; cd ../c; git commit -qm Ahead --allow-empty; {EDITS}",
    "shallow": f'git commit -qm b --allow-empty; git clone -q --depth 1 "file://$PWD" ../c; cd ../c; {EDITS}',
    "borrowing": f"git clone -q --shared . ../c; cd ../c; {EDITS}",
    "partial": f"""echo b > app.py; git commit -qam b; git config uploadpack.allowFilter true
        git clone -q --filter=blob:none "file://$PWD" ../c; cd ../c; {EDITS}""",
    "sparse": f"""mkdir a b; echo 1 > a/1; echo 2 > b/2; git add .; git commit -qm ab
        git sparse-checkout set --sparse-index a; {EDITS}""",
    "linked worktree": f"git worktree add -q ../w; cd ../w; {EDITS}",
    "split index": f"git update-index --split-index; {EDITS}",
    "assumed": "git update-index --assume-unchanged app.py; echo mine >> app.py",
    "autocrlf": "git config core.autocrlf true; rm app.py; git checkout -q .",
    "submodule": f"""{LIBRARY}; git -c protocol.file.allow=always submodule -q add ../lib lib
        git commit -qm lib; echo b >> lib/a""",
    "absent submodule": f"""{LIBRARY}; git -c protocol.file.allow=always submodule -q add ../lib lib
        git commit -qm lib; git submodule -q deinit lib""",
    "nested": f"{LIBRARY}; mv ../lib lib; echo b > lib/b",
}


@pytest.fixture(autouse=True)
def identity(home):
    write(home / ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")


@pytest.fixture
def packed(tmp_path, home):
    def run(root, is_denied=lambda _: False):
        own = dict.fromkeys(("claude", "managed", "config", "data", "state", "cache"), home / "own")
        places = Places(cwd=root, root=root, extra_dirs=(), home=home, **own)
        return pack(places, tmp_path / "snapshot", os.environ, is_denied)

    return run


@pytest.fixture
def unpacked(tmp_path):
    def run():
        unpack(tmp_path / "snapshot", tmp_path / "worker/tree", os.environ)
        return tmp_path / "worker/tree"

    return run


def shell(script):
    """The folder in which it ends."""
    done = subprocess.run(["sh", "-ec", f"{script}\npwd -P"], capture_output=True, text=True, check=False)
    assert not done.returncode, done.stderr
    return Path(done.stdout.splitlines()[-1])


def answers(root):
    return {each: git(*each.split(), cwd=root, check=False) for each in QUESTIONS}


@pytest.mark.parametrize("state", [pytest.param(each, marks=[slow] * (each != "edited")) for each in STATES])
def test_git_says_the_same_on_the_worker(project, packed, unpacked, state):
    root = shell(STATES[state])
    before = state_of(root)
    packed(root)
    assert state_of(root) == before
    tree = unpacked()
    assert files_in(tree) == files_in(root)
    assert answers(tree) == answers(root)


@slow
@pytest.mark.parametrize("state", ["edited", "unborn", "sha256", "shallow", "partial", "submodule", "loose"])
def test_a_writer_works_on_a_copy_of_it(project, packed, unpacked, monkeypatch, state):
    packed(shell(STATES.get(state, "rm -rf .git")))
    monkeypatch.chdir(tree := unpacked())
    before = files_in(tree)
    report, results = isolated("cat app.py; echo more >> app.py")
    assert report.status == "completed"
    assert (tree / "app.py").read_text().strip() in results[0]
    assert report.changed_files == ("app.py",)
    assert files_in(tree) == before


def test_secrets_stay_behind(project, packed, unpacked, tmp_path):
    commit({".gitignore": ".env*\nnode_modules/\n.claude/\nCLAUDE*\n.husky/\n", "key.pem": "old"})
    wanted = [".claude/agents/a.md", "CLAUDE.local.md", "sub/CLAUDE.md", ".env.test"]
    private = [".env", "node_modules/a/CLAUDE.md", "key.pem", "new.pem", "loose.pem", ".git/hooks/pre-push"]
    private += [".claude/settings.local.json", ".claude/agent-memory/a", ".claude/worktrees/a/b", ".husky/a"]
    shell(
        "echo SECRET > app.py; git stash -q; git branch depute/a-1 stash; git update-ref refs/depute/a stash"
    )
    for name in (*wanted, *private):
        write(project / name, "SECRET" if name in private else "plain")
    write(project / ".worktreeinclude", ".env.test\n")
    shell("""git add key.pem new.pem; git remote add origin https://me:SECRET@host.invalid/a.git
        git config branch.main.remote https://SECRET@host.invalid/a.git; git config core.hooksPath .husky""")
    notices = packed(project, lambda path: path.suffix == ".pem")
    tree = unpacked()
    assert set(files_in(tree)) == {*wanted, "app.py", ".gitignore", ".worktreeinclude"}
    assert git("status", "--porcelain", cwd=tree) == "?? .worktreeinclude"
    assert "SECRET" not in git("cat-file", "--batch-all-objects", "--batch", cwd=tree)
    for file in (tmp_path / "snapshot").iterdir():
        assert b"SECRET" not in file.read_bytes()
        assert file.stat().st_mode & 0o777 == 0o600
    assert [each.partition(": ")[2] for each in notices] == [
        ".env, .husky, node_modules.",
        "key.pem, loose.pem, new.pem.",
    ]


@pytest.mark.parametrize("script", ["true", "rm -rf .git"])
def test_an_untracked_env_stays_though_nothing_ignores_it(project, packed, unpacked, script):
    shell(script)
    wanted = {".env.example", ".env.test", "a.env.py", ".environment"}
    for name in (*wanted, ".env", ".envrc", "api/.env.local"):
        write(project / name, "A=1")
    write(project / ".worktreeinclude", ".env.test\n")
    (notice,) = packed(project)
    assert set(files_in(unpacked())) == {*wanted, "app.py", ".worktreeinclude"}
    assert notice.endswith(": .env, .envrc, api/.env.local.")


@slow
def test_a_loose_folder_becomes_a_repository(project, packed, unpacked):
    shell(f"rm -rf .git; {LIBRARY}; mv ../lib lib; chmod 640 app.py; ln -s /nowhere far; mkfifo pipe")
    for name in (".env", "node_modules/a/b", "CLAUDE.md", "d/.env", "d/kept"):
        write(project / name, "a\r\n")
    write(project / ".gitignore", ".env\nCLAUDE.md\n")
    notices = packed(project)
    tree = unpacked()
    assert set(files_in(tree)) == {"app.py", "far", "CLAUDE.md", "d/kept", ".gitignore", "lib/a"}
    assert (tree / "app.py").stat().st_mode & 0o777 == 0o640
    assert git("ls-files", cwd=tree).split() == [".gitignore", "app.py", "d/kept", "far"]
    assert git("log", "--format=%s", cwd=tree / "lib") == "a"
    assert [each.partition(": ")[2] for each in notices] == [".env, d/.env, node_modules.", "far."]
    assert not (project / ".git").exists()


@slow
def test_filtered_files_arrive_whole_and_no_filter_runs(project, packed, unpacked, tmp_path):
    if not shutil.which("git-lfs"):
        pytest.skip("Git LFS is not installed")
    # Without its filter, git cannot tell that a file as new as the index is unchanged.
    shell("""git lfs install; git lfs track '*.bin'; echo a > a.bin; echo b > b.bin
        touch -t 202001010000 *.bin; git add .; git commit -qm Large; echo c > b.bin""")
    packed(project)
    git("config", "--global", "filter.lfs.process", f"touch {tmp_path}/ran")
    tree = unpacked()
    assert files_in(tree) == files_in(project)
    assert git("status", "--porcelain", cwd=tree) == "M b.bin"
    assert not (tmp_path / "ran").exists()


def test_the_home_folder_is_refused(packed, home, tmp_path):
    with pytest.raises(UsageError, match="takes in the home folder"):
        packed(home)
    assert not (tmp_path / "snapshot").exists()


def test_a_broken_repository_leaves_no_snapshot(project, packed, tmp_path):
    blob = git("rev-parse", "HEAD:app.py")
    (project / ".git/objects" / blob[:2] / blob[2:]).unlink()
    with pytest.raises(UsageError, match="cannot be sent to the cluster: git failed"):
        packed(project)
    assert not (tmp_path / "snapshot").exists()


def rewrite(folder, **fields):
    write(folder / MANIFEST, json.loads((folder / MANIFEST).read_text()) | fields)


def with_members(*members):
    def change(folder):
        with tarfile.open(folder / ARCHIVE, "w") as archive:
            for name, kind, target in members:
                member = tarfile.TarInfo(name)
                member.type, member.linkname = kind, target
                archive.addfile(member)
        rewrite(folder, digests={each.name: digest_of(each) for each in folder.iterdir()})

    return change


def with_repository(**fields):
    def change(folder):
        rewrite(
            folder, repositories=[json.loads((folder / MANIFEST).read_text())["repositories"][0] | fields]
        )

    return change


FILE, LINK = tarfile.REGTYPE, tarfile.SYMTYPE
DAMAGE = {
    "later format": lambda folder: rewrite(folder, version=2),
    "is damaged": lambda folder: write(folder / MANIFEST, "{"),
    "not as it was written": lambda folder: os.truncate(folder / ARCHIVE, 512),
    "No such file": lambda folder: (folder / "history-0.pack").unlink(),
    "'../out' is no name": with_members(("../out", FILE, "")),
    "'.GIT/config' is no name": with_members((".GIT/config", FILE, "")),
    "File exists.*up": with_members(("up", LINK, ".."), ("up/out", FILE, "")),
    "File exists.*twice": with_members(("twice", LINK, "../out"), ("twice", FILE, "")),
    "no file, folder or link": with_members(("a", tarfile.LNKTYPE, "../out")),
    "'..' is no name": with_repository(path="../"),
    "may not set 'core.fsmonitor'": with_repository(settings=[["core.fsmonitor", "true"]]),
    "may not have the ref": with_repository(refs={"config": "refs/heads/main"}),
    "Invalid enum value": with_repository(operations={"../../out": ["a"]}),
}


@slow
@pytest.mark.parametrize("message", DAMAGE)
def test_a_damaged_snapshot_is_refused_and_leaves_nothing(project, packed, unpacked, tmp_path, message):
    packed(project)
    DAMAGE[message](tmp_path / "snapshot")
    with pytest.raises(StorageError, match=message):
        unpacked()
    assert not list(tmp_path.glob("worker/*"))
