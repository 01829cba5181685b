"""Items that name repositories, and checkouts of those."""

import os
import re
import socket
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from depute.cli.items import gather
from depute.cluster.shipping.cloning import clone, upstream_of
from depute.cluster.shipping.remotes import Remote, check_item, local_path, remote_in
from depute.core.errors import GitError, UsageError
from tests.support.agents import write
from tests.support.writers import commit, git

HUB = "https://github.com/acme/app"
URLS = [
    HUB,
    "https://codeberg.org/acme/app.js",
    "http://host.example:8080/a/b/c.git",
    "ssh://git@host.example:22/app",
    "git://[::1]/app",
    "git@host.example:acme/app.git",
    "file:///srv/app",
    "/srv/app.git",
]


@pytest.fixture(autouse=True)
def identity(home):
    write(home / ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        (f"{HUB}/", Remote(HUB)),
        (f"{HUB},,", Remote(HUB)),
        (f"{HUB}?tab=readme-ov-file", Remote(HUB)),
        (f"{HUB}?utm_source=news&utm_medium=mail#readme", Remote(HUB)),
        (f"{HUB}/tree/v1#usage", Remote(HUB, "v1")),
        ("me@host.example:app.git", Remote("me@host.example:app.git")),
        ('"/srv/my old app.git"', Remote("/srv/my old app.git")),
        ("HTTPS://www.GitHub.com/acme/app", Remote(HUB)),
        (f"{HUB}/tree/fix/a%2Bb/", Remote(HUB, "fix/a+b")),
        (f'"{HUB}#v1",""', Remote(HUB, "v1")),
        ("https://gitlab.com/a/b/-/tree/v1?ref_type=tags", Remote("https://gitlab.com/a/b", "v1")),
        ("https://me@bitbucket.org/a/b.git", Remote("https://me@bitbucket.org/a/b.git")),
        ("git+https://host.example/app@v1", Remote("https://host.example/app", "v1")),
        ("git+ssh://git@host.example/app.git", Remote("ssh://git@host.example/app.git")),
        ("/srv/my app.git main", Remote("/srv/my app.git", "main")),
    ],
)
def test_forms_that_people_write(item, expected):
    assert remote_in(item) == expected


@pytest.mark.parametrize(
    "item",
    [
        *("", "app.git", "../app.git", "/srv/app", "acme/app", "me@host.example", "mailto:me@host.example"),
        *("https://host.example/a/b", "https://github.com/acme", f"{HUB}/issues/1", f"{HUB}/blob/main/a.py"),
        *("https://github.com/topics/git", f"See {HUB}", f"{HUB} has a bug", "me@host.example: hello"),
        *("ssh://-oProxyCommand=a/b", "ext::sh a.git", "me@host.example:22", f"{HUB}\nmain"),
        *("image@sha256:" + "ab" * 32, "/etc/hosts is not in a.git", "react@npm:preact"),
        *("icon@2x.png:12:5", "me@host.example:/var/log/syslog", "file:///home/me/notes.txt", "src/a.py"),
        *("/usr/bin/git ignores .git", "/etc/a names /srv/a.git", f"{HUB} crashes.", f"{HUB}, why?"),
        *(f"{HUB} {HUB}2", f"{HUB}#a b", f"{HUB}/pull/1?token=a#top", f"{HUB}/issues/1,main", "url,ref"),
        pytest.param(HUB + "," * 1_000_000 + "a b", id="1 MB"),
    ],
)
def test_other_items_are_no_repositories(item):
    check_item(item)
    assert remote_in(item) is None


@pytest.mark.parametrize("gap", ",;\t")
@pytest.mark.parametrize(
    "cells",
    [("app", HUB), (HUB, "main", "Ours"), ('"app"', f'"{HUB}"', '"v1"'), (HUB, "two words"), ("1", HUB, "")],
)
def test_a_wider_row_is_refused_until_it_is_text(cells, gap):
    with pytest.raises(UsageError, match=f"row that names {HUB}. To work"):
        check_item(gap.join(cells))
    check_item(" ".join(cells))


@pytest.mark.parametrize(
    "item",
    [
        "https://me:SECRET@host.example/a.git",
        "https://me:SECRET/+@host.example/a.git",
        "https://me:SECRET#1,@host.example/a.git",
        "https://SECRET@github.com/acme/app main",
        "https://host.example/a.git?token=SECRET",
        "ssh://me:SECRET@host.example/a",
        "me:SECRET@host.example:a.git",
        *(
            f"{HUB}#--SECRET",
            f"{HUB}\ta..SECRET",
            f"{HUB},a:SECRET",
            f"{HUB}#a,SECRET",
            f"{HUB}/tree/a;SECRET",
            f"{HUB}?access_token=SECRET",
        ),
    ],
)
def test_secrets_and_bad_refs_are_refused_unseen(item):
    with pytest.raises(UsageError) as raised:
        remote_in(item)
    assert "SECRET" not in str(raised.value)


@pytest.mark.parametrize(
    "form", ["{}#{}", "{} {}", " {}\t{}\r", "{}, {},", "{};{}", '"{}","{}"', "{}\u00a0{}"]
)
def test_a_ref_is_read_however_it_is_set_off(form):
    for url, ref in product(URLS, ["main", "v1.2+é", "fix/A-1", "0123abc"]):
        assert remote_in(form.format(url, ref)) == Remote(url, ref) == remote_in(str(Remote(url, ref)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("gap", ",;\t")
def test_a_list_as_a_spreadsheet_saves_it(tmp_path, encoding, gap):
    rows = [f'"{HUB}"{gap}"v1"  ', f"{HUB} {gap}", "", f'"{HUB}"{gap}""', f"{HUB}{gap}fix/a{gap} "]
    (tmp_path / "list").write_bytes("\r\n".join(rows).encode(encoding))
    found = map(remote_in, gather([], [str(tmp_path / "list")]))
    assert list(found) == [Remote(HUB, ref) for ref in ("v1", None, None, "fix/a")]


@given(st.sampled_from(["", "/", "a@b:", "ssh://", *URLS]), st.text('/.:@#-, "?%\0\ngitß', max_size=12))
def test_what_is_accepted_is_safe_for_git_and_for_a_folder(start, rest):
    try:
        remote = remote_in(start + rest)
    except UsageError:
        return
    if remote:
        assert str(remote).isprintable()
        assert "-" not in (remote.url[0], (remote.ref or "a")[0])
        assert re.fullmatch(r"\w[\w.-]*", remote.name, re.ASCII)


def test_local_paths_are_real(tmp_path):
    (tmp_path / "a b.git").symlink_to("real")
    for url in (f"{tmp_path}/a b.git", f"file://{tmp_path}/a%20b.git", f"file://localhost{tmp_path}/real"):
        assert local_path(Remote(url)) == tmp_path / "real"
    assert local_path(Remote(HUB)) is None


def test_a_retry_gets_the_same_commit(project, tmp_path):
    remote = Remote(f"file://{project}", "main")
    first = clone(remote, tmp_path / "first")
    commit({"later": "x"})
    assert clone(remote, tmp_path / "again", first) == first == git("rev-parse", "HEAD~")
    assert sorted(os.listdir(tmp_path / "again")) == [".git", "app.py"]


@pytest.mark.slow
@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_refs_of_each_kind_with_recent_history(tmp_path, object_format):
    git("init", "-qb", "main", f"--object-format={object_format}", source := tmp_path / "source")
    for number in range(103):
        git("commit", "--allow-empty", "-qm", str(number), cwd=source)
    git("tag", "-am", "One", "v1", "HEAD~", cwd=source)
    git("branch", "fix/a", "HEAD~2", cwd=source)
    old = git("rev-parse", "HEAD~3", cwd=source)
    for number, ref in enumerate([None, "v1", "fix/a", old, old[:9]]):
        found = clone(Remote(str(source), ref), tmp_path / str(number))
        assert found == git("rev-parse", f"{ref or 'HEAD'}^{{commit}}", cwd=source)
        assert git("rev-list", "--count", "HEAD", cwd=tmp_path / str(number)) == "100"


def test_a_clone_runs_no_filter(project, tmp_path):
    commit({".gitattributes": "* filter=mine\n"})
    git("config", "--global", "filter.mine.smudge", f"touch {tmp_path}/ran")
    clone(Remote(str(project)), tmp_path / "clone")
    assert not (tmp_path / "ran").exists()


def test_failures_name_the_cause_and_leave_nothing(project, tmp_path):
    git("init", "-q", tmp_path / "empty")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for remote, cause in {
            Remote(str(project), "nope"): "has no branch or tag 'nope'",
            Remote(str(project), "abcdef123"): "has no commit abcdef123",
            Remote(f"{tmp_path}/empty"): "has no commit on its default branch",
            Remote(f"{tmp_path}/gone.git"): "gone.git cannot be fetched",
            Remote(f"git://127.0.0.1:{closed.getsockname()[1]}/a"): "unable to connect",
        }.items():
            with pytest.raises(GitError, match=cause):
                clone(remote, tmp_path / "clone")
            assert not (tmp_path / "clone").exists()


def test_the_upstream_has_no_credentials(project, tmp_path):
    assert upstream_of(tmp_path, os.environ) is upstream_of(project, os.environ) is None
    for written, url in {
        "https://me:SECRET@host.example/a.git?token=SECRET": "https://host.example/a.git",
        "https://SECRET@host.example/a.git": "https://host.example/a.git",
        "ssh://me:SECRET@host.example:22/a": "ssh://me@host.example:22/a",
        "git@host.example:a.git": "git@host.example:a.git",
        "../a.git": f"{tmp_path}/a.git",
    }.items():
        git("config", "remote.origin.url", written)
        assert upstream_of(project, os.environ) == Remote(url)
    git("remote", "add", "fork", HUB)
    git("config", "branch.main.remote", "fork")
    git("config", "branch.main.merge", "refs/heads/fix/a")
    assert upstream_of(project, os.environ) == Remote(HUB, "fix/a")


def test_a_branch_that_follows_nothing_gets_the_only_remote(project):
    git("remote", "add", "hub", HUB)
    assert upstream_of(project, os.environ) == Remote(HUB)
    git("remote", "add", "fork", f"{HUB}2")
    with pytest.raises(GitError, match="follows none of its remotes, which are fork, hub"):
        upstream_of(project, os.environ)


@pytest.mark.parametrize(("ref", "branch"), [(None, "main"), ("fix/a", "fix/a"), ("v1", "")])
def test_a_clone_is_on_its_branch_even_in_a_retry(project, tmp_path, ref, branch):
    git("branch", "fix/a")
    git("tag", "v1")
    first = clone(Remote(str(project), ref), tmp_path / "first")
    clone(Remote(str(project), ref), tmp_path / "again", first)
    for folder in (tmp_path / "first", tmp_path / "again"):
        assert git("branch", "--show-current", cwd=folder) == branch
        assert git("branch", "-r", "--format=%(refname:short)", cwd=folder) == (branch and f"origin/{branch}")
