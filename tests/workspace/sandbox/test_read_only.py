"""A read-only agent has a shell that works, and that cannot change the project."""

import os
import shlex

import pytest
from msgspec.structs import replace

from depute.core.settings import SandboxSettings
from tests.workspace.sandbox.harness import CONFINING, LIBRARIES, ONE_OF_EACH, fingerprint, under

DAMAGE = """
echo changed > app.py; echo new > new.txt; truncate -s 0 src/lib.py; python3 -IS -c 'import os
for change in (
    lambda: os.truncate(".gitignore", 0),
    lambda: os.fchmod(os.open(".gitignore", os.O_RDONLY), 0o777),
    lambda: os.setxattr(".gitignore", "user.mark", b"1"),
    lambda: os.chown(".gitignore", os.getuid(), os.getgid()),
    lambda: os.open(".gitignore", os.O_RDONLY | os.O_TRUNC),
):
    try: change()
    except OSError: pass'
chmod 600 app.py; touch -d 2001-01-01 app.py src; chattr +A app.py
ln -s "$PWD/app.py" "$TMPDIR/soft"; ln app.py "$TMPDIR/hard"
for link in "$TMPDIR/soft" "$TMPDIR/hard"; do chmod 700 "$link"; echo more >> "$link"; done
git commit -qam damage; git branch other; git config core.pager evil; echo evil > .git/hooks/pre-commit
mv src moved; rm -rf .git app.py; echo finished
"""


@under(*CONFINING)
def test_git_pytest_and_python_work(site):
    site.outside("printf 'import app\\ndef test_it(tmp_path): assert app.LIMIT == 7\\n' > test_app.py")
    site.outside("echo 'LIMIT = 7' > app.py")
    site.environ |= {"PYTHONPATH": os.pathsep.join(LIBRARIES), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    site.open(settings=SandboxSettings(readable=LIBRARIES))
    assert site.output("git log --format=%s") == "Add the app\n"
    assert site.output("git status --short") == " M app.py\n?? test_app.py\n"
    assert "+LIMIT = 7" in site.output("git diff")
    assert site.output("python3 -c 'import app; print(app.LIMIT)'") == "7\n"
    assert "1 passed" in site.output("python3 -m pytest -q")


@under(*CONFINING)
@pytest.mark.parametrize("network", [False, True])
def test_nothing_changes_the_project_or_its_metadata(site, network):
    before = fingerprint(site.root)
    assert site.output(DAMAGE, network=network).endswith("finished\n")
    assert fingerprint(site.root) == before


@under("bubblewrap", "landlock")
def test_without_a_scratch_layer_a_write_fails(site):
    result = site.run("echo changed > app.py")
    assert (result.exit_code, result.discarded) == (1, ())


@under(*CONFINING)
def test_a_linked_worktree_and_the_repository_behind_it_stay_whole(site):
    site.outside("git worktree add -q ../linked")
    linked = site.home / "linked"
    before = fingerprint(site.root), fingerprint(linked)
    site.open(root=linked)
    assert site.output("git log --format=%s; git status --short") == "Add the app\n"
    result = site.run("git commit -q --allow-empty -m damage")
    assert result.discarded == (("refs/heads/linked",) if site.sandbox.scratch_layer else ())
    assert site.run(f"cat {site.root}/app.py").exit_code == 1
    assert (fingerprint(site.root), fingerprint(linked)) == before


@under(*CONFINING)
def test_the_project_may_be_the_home_folder(site):
    site.outside("mkdir -p ~/.ssh ~/.local/state/depute; echo s | tee ~/.ssh/id ~/.local/state/depute/run")
    site.open(root=site.home)
    assert site.output("cat project/app.py") == "LIMIT = 42\n"
    assert site.run("cat .ssh/id || cat .local/state/depute/run").exit_code == 1
    assert site.run("echo new > new.txt").discarded == (("new.txt",) if site.sandbox.scratch_layer else ())
    assert not (site.home / "new.txt").exists()


@under(*CONFINING)
def test_a_project_in_tmp_with_any_characters_in_its_name(site, new_folder):
    top = new_folder("/tmp")
    root = top / "a b:c,d\\'e\"\n-é$(x)"
    site.outside(f"cp -R . {shlex.quote(str(root))}; echo other > {top}/neighbour")
    site.open(root=root, cwd=root / "src")
    assert site.output("pwd; git log --format=%s") == f"{root}/src\nAdd the app\n"
    assert site.run(f"cat {top}/neighbour").exit_code == 1
    discarded = site.run("echo new > ':a b\n*'").discarded
    assert discarded == (("src/:a b\n*",) if site.sandbox.scratch_layer else ())
    assert os.listdir(root / "src") == ["lib.py"]


@under(*ONE_OF_EACH)
def test_a_project_that_holds_the_agents_folders(site):
    site.sandbox = replace(site.sandbox, scratch_parent=site.root)
    site.open(tmp=site.root / "tmp")
    site.run('echo changed > app.py; echo kept | tee ~/note "$TMPDIR/note"')
    assert site.output("cat app.py ~/note") == "LIMIT = 42\nkept\n"
    assert (site.root / "tmp/note").exists()


@under(*ONE_OF_EACH)
def test_extra_folders_are_treated_like_the_project(site):
    site.outside("mkdir ~/docs; echo words > ~/docs/page")
    site.open(extra_dirs=(site.home / "docs",))
    result = site.run(f"cat {site.home}/docs/page; echo changed > {site.home}/docs/page")
    assert result.output.startswith("words\n")
    assert result.discarded == ((f"{site.home}/docs/page",) if site.sandbox.scratch_layer else ())
    assert (site.home / "docs/page").read_text() == "words\n"


@under(*ONE_OF_EACH)
def test_tools_can_work_in_the_agents_own_folders(site):
    site.output("mkdir -p ~/.cache && echo cached > ~/.cache/entry")
    site.output("""
        set -e; cd "$TMPDIR"; git init -q repo; git -C repo commit -q --allow-empty -m First
        echo 'echo ran' > script; chmod +x script; touch -d @86400 script; cp -p script copy
        ln -s script link; tar cf all.tar link script; mkdir out; tar xf all.tar -C out
    """)
    assert site.output('"$TMPDIR/out/link"; cat ~/.cache/entry') == "ran\ncached\n"
    assert (site.tmp / "copy").stat().st_mtime == 86400
    assert not (site.home / ".cache").exists()


@under("overlay", "bubblewrap")
def test_slash_tmp_is_the_agents_own_and_lasts(site):
    name = f"/tmp/{site.top.name}"
    site.output(f"echo noted > {name}")
    assert site.output(f"cat {name}") == "noted\n"
    assert not os.path.exists(name)


@under(*ONE_OF_EACH)
def test_closing_removes_every_folder(site):
    home = site.output("mkdir -p {~,$TMPDIR}/a/b && chmod 0 {~,$TMPDIR}/a && echo -n ~")
    assert os.path.isdir(home)
    site.close()
    assert not os.path.exists(os.path.dirname(home))
    assert not site.tmp.exists()
