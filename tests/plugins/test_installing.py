import functools
import hashlib
import http.server
import json
import os
import shutil
import socket
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from depute import DeputeError, UsageError
from depute.plugins import git as fetching
from depute.plugins import markets, project_file
from depute.plugins.change import changing
from depute.plugins.files import inside
from depute.plugins.installing import Installer
from depute.plugins.loading import load_plugins
from depute.plugins.store import read_state
from tests.support.agents import write
from tests.support.plugins import GUARD, agent_text, commit, git, layer, write_marketplace, write_plugin


@pytest.fixture
def shop(tmp_path):
    write_plugin(tmp_path / "shop/kit", version="1.0")
    return write_marketplace(tmp_path / "shop", "kit")


def add(places, source):
    with changing(places, print) as change:
        markets.add(change, str(source))


def install(places, name="kit", scope="user", tell=print):
    with changing(places, tell) as change:
        Installer(change).install(name, scope)


def update(places):
    with changing(places, print) as change:
        markets.refresh(change, "shop")
        Installer(change).update("kit@shop")


def loaded(places, layers=()):
    return {each.name: each.root for each in load_plugins(places, layers, []).plugins}


def offer(places, shop, source, **more):
    add(places, write_marketplace(shop, {"name": "kit", "source": source, **more}))


def prompt(places):
    return (loaded(places)["kit"] / "agents/helper.md").read_text().splitlines()[-1]


@contextmanager
def serving(handler):
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def snapshot(*folders):
    return {path: path.read_bytes() for each in folders for path in each.rglob("*") if path.is_file()}


def test_from_a_git_marketplace_to_an_update_that_leaves_running_agents_their_files(places, shop):
    commit(shop)
    add(places, shop.as_uri())
    install(places)
    update(places)
    first = loaded(places)["kit"]
    assert list(first.parent.iterdir()) == [first]
    os.utime(first, (0, 0))
    write(shop / "kit/agents/helper.md", agent_text("helper", body="Second."))
    commit(shop)
    update(places)
    assert (prompt(places), "Do the job." in (first / "agents/helper.md").read_text()) == ("Second.", True)
    os.utime(first, (0, 0))
    update(places)
    assert not first.exists()
    assert len(list(places.data.glob("plugins/marketplaces/*"))) == 1
    assert not places.claude.exists()


def test_a_plugins_versions_have_a_folder_to_themselves(places, shop):
    write_plugin(shop / "kit-two")
    add(places, write_marketplace(shop, "kit", "kit-two"))
    for name in ("kit", "kit-two"):
        install(places, name)
    first = loaded(places)["kit"]
    write(shop / "kit/agents/helper.md", agent_text("helper", body="Second."))
    update(places)
    kit = load_plugins(places, [], []).plugins[0]
    assert sorted(kit.versions.iterdir()) == sorted([first, kit.root])
    assert load_plugins(places, [], [kit.root], user=False).plugins[0].versions is None


def test_a_marketplace_by_owner_and_repo_at_a_tag(places, shop, home):
    commit(shop)
    git(shop, "tag", "-am", "One", "v1")
    write(shop / "kit/agents/helper.md", "Later.")
    commit(shop)
    git(shop, "config", "--global", f"url.{shop.as_uri()}.insteadOf", "https://github.com/acme/shop.git")
    add(places, "acme/shop#v1")
    install(places)
    assert prompt(places) == "Do the job."


@pytest.mark.parametrize(("kind", "protocol"), [("github", 2), ("url", 2), ("git-subdir", 0)])
def test_a_commit_beats_a_ref(places, shop, tmp_path, kind, protocol):
    repository, path = tmp_path / "repo", "deep/kit" if kind == "git-subdir" else ""
    write_plugin(repository / path, name="kit")
    sha = commit(repository)
    write(repository / path / "agents/helper.md", "Later.")
    commit(repository)
    redirect = f'[url "{repository.as_uri()}"]\ninsteadOf = https://github.com/a/b.git'
    write(places.home / ".gitconfig", f"{redirect}\n[protocol]\nversion = {protocol}")
    source = {"source": kind, "repo": "a/b", "url": repository.as_uri(), "path": path, "ref": "main"}
    offer(places, shop, source | {"sha": sha})
    install(places)
    assert (prompt(places), read_state(places).plugins["kit@shop"].version) == ("Do the job.", sha[:12])
    offer(places, shop, source)
    update(places)
    assert prompt(places) == "Later."
    assert not (loaded(places)["kit"] / ".git").exists()


@pytest.mark.parametrize("source", ["kit", "./kit", "./all/kit"])
def test_plugin_root(places, tmp_path, source):
    write_plugin(tmp_path / "shop/all/kit")
    entry = {"name": "kit", "source": source}
    shop = write_marketplace(tmp_path / "shop", entry, metadata={"pluginRoot": "./all"})
    add(places, shop / ".claude-plugin/marketplace.json")
    install(places)
    assert prompt(places) == "Do the job."


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("../kit", "leads outside the marketplace"),
        ("./gone", "There is no folder"),
        (None, "There is no `source`"),
        ({"source": "npm", "package": "kit"}, "does not install from npm"),
        ({"source": "command", "command": "true"}, "does not run a `command`"),
        ({"source": "url", "url": "ext::true"}, "must be owner/repo"),
        ({"source": "url", "url": "--upload-pack=true"}, "must be owner/repo"),
        ({"source": "url", "url": "ssh://-oProxyCommand=true/x"}, "must be owner/repo"),
        ({"source": "url", "url": "/none", "ref": "--upload-pack=true"}, "cannot be a branch"),
        ({"source": "url", "url": "/none", "sha": "--help"}, "whole commit id"),
        ({"source": "git-subdir", "url": "/none", "path": "../.."}, "within the source"),
        ({"source": "url", "url": "/none"}, "cannot be fetched. git says"),
        ({"source": "archive", "url": "file:///none", "sha256": "0" * 64}, "must be https"),
    ],
)
def test_a_bad_source_changes_nothing(places, shop, source, error):
    offer(places, shop, source)
    before = snapshot(places.data)
    with pytest.raises(DeputeError, match=error):
        install(places, scope="project")
    assert snapshot(places.data, places.root) == before


def test_a_remote_marketplace_cannot_name_a_local_repository(places, shop):
    write_marketplace(shop, {"name": "kit", "source": {"source": "url", "url": shop.as_uri()}})
    known = {"source": {"source": "github", "repo": "a/b"}, "installLocation": str(shop)}
    write(places.claude / "plugins/known_marketplaces.json", {"shop": known})
    with pytest.raises(DeputeError, match="cannot name a folder on this machine"):
        install(places)


def test_nothing_runs_on_install_and_the_users_repository_is_left_alone(places, shop, monkeypatch):
    mark = places.home / "ran"
    write(shop / ".gitattributes", "* filter=mine\n")
    commit(shop)
    write(places.home / "hooks/post-checkout", f"#!/bin/sh\ntouch {mark}").chmod(0o755)
    config = f'[core]\nhooksPath = {places.home}/hooks\n[filter "mine"]\nsmudge = touch {mark}\n'
    write(places.home / ".gitconfig", config)
    monkeypatch.setenv("GIT_DIR", str(places.root / ".git"))
    add(places, shop.as_uri())
    install(places)
    assert (prompt(places), mark.exists(), list(places.root.iterdir())) == ("Do the job.", False, [])


def test_a_server_that_never_answers(places, monkeypatch):
    monkeypatch.setattr(fetching, "TIMEOUT_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}/shop.git"
        with pytest.raises(DeputeError, match=f"^http://{address} .* did not finish"):
            add(places, f"http://name:secret@{address}")


def test_a_server_that_wants_a_password_is_not_answered(places, monkeypatch):
    class Locked(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            self.end_headers()

    asker = write(places.home / "ask", f"#!/bin/sh\ntouch {places.home}/asked")
    asker.chmod(0o755)
    monkeypatch.setenv("SSH_ASKPASS", str(asker))
    with serving(Locked) as url, pytest.raises(DeputeError, match="prompts disabled"):
        add(places, f"{url}/shop.git")
    assert not (places.home / "asked").exists()


def test_links_stay_inside_or_are_left_out(places, shop):
    (shop / "kit/agents/twin.md").symlink_to(shop / "kit/agents/helper.md")
    (shop / "kit/agents/deep").mkdir()
    (shop / "kit/agents/deep/out.md").symlink_to(write(shop / "secret.md", "Secret."))
    write(shop / "kit/bin/tool", "").chmod(0o4755)
    add(places, shop)
    install(places, tell=(told := []).append)
    root = loaded(places)["kit"]
    assert (root / "agents/twin.md").resolve() == root / "agents/helper.md"
    assert (os.listdir(root / "agents/deep"), (root / "bin/tool").stat().st_mode & 0o7777) == ([], 0o755)
    assert "agents/deep/out.md is left out" in told[0]
    (shop / "kit/hooks").symlink_to(shop)
    with pytest.raises(DeputeError, match="hooks is a link that leads outside"):
        update(places)


@given(st.lists(st.sampled_from(["..", ".", "", "in", "out", "back", "maze", "~", "a\\.."]), max_size=6))
@example(["maze"])
def test_no_path_leaves(tmp_path_factory, parts):
    root = tmp_path_factory.getbasetemp() / "links/root"
    if not root.exists():
        (root / "in").mkdir(parents=True)
        (root / "out").symlink_to("..")
        (root / "in/back").symlink_to("..")
        (root / "loop").symlink_to("loop")
        (root / "maze").symlink_to("loop/../out")
    path = inside(root, "/".join(parts))
    assert path is None or (root in (path.resolve(), *path.resolve().parents))


def test_a_failed_update_changes_nothing(places, shop):
    commit(shop)
    add(places, shop.as_uri())
    install(places)
    before = snapshot(places.data)
    write(shop / "kit/.claude-plugin/plugin.json", '{"name": "kit",\n"agents": 1}')
    commit(shop)
    with pytest.raises(DeputeError, match=r"\n.claude-plugin/plugin.json:2: "):
        update(places)
    assert snapshot(places.data) == before


def test_an_interruption_while_the_settings_are_written_changes_nothing(places, shop, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    add(places, shop)
    before = snapshot(places.data)
    monkeypatch.setattr(project_file, "replace_file", interrupt)
    with pytest.raises(KeyboardInterrupt):
        install(places, scope="project")
    assert snapshot(places.data, places.root) == before


def test_installs_at_once_are_all_kept(places, shop):
    names = [write_plugin(shop / f"kit{number}").name for number in range(6)]
    add(places, write_marketplace(shop, *names))
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(functools.partial(install, places), names))
    assert sorted(loaded(places)) == names


def test_project_scope_keeps_the_rest_of_the_settings_and_holds_only_there(places, shop):
    before = {"env": {"NAME": "Zoë"}, "enabledPlugins": {"a@b": False}, "permissions": {"deny": ["Bash"]}}
    path = write(places.root / ".claude/settings.json", json.dumps(before, indent=4, ensure_ascii=False))
    add(places, shop)
    install(places, scope="project")
    after = before | {"enabledPlugins": {"a@b": False, "kit@shop": True}}
    assert path.read_text() == json.dumps(after, indent=4, ensure_ascii=False) + "\n"
    assert (list(loaded(places, [layer("project", {"kit@shop": True})])), loaded(places)) == (["kit"], {})
    with changing(places, print) as change:
        Installer(change).uninstall("kit@shop", None)
    assert (json.loads(path.read_text()), read_state(places).plugins) == (before, {})


def test_settings_that_are_broken_or_lead_elsewhere_are_not_written(places, shop):
    add(places, shop)
    write(places.root / ".claude/settings.local.json", "{\n,")
    with pytest.raises(UsageError, match=r"settings.local.json:2: "):
        install(places, scope="local")
    (places.root / ".claude/settings.json").symlink_to(write(places.claude / "settings.json", "{}"))
    with pytest.raises(UsageError, match="Claude Code's own files"):
        install(places, scope="project")
    assert read_state(places).plugins == {}


def test_dependencies_come_too_or_nothing_does(places, shop):
    write_plugin(shop / "kit", dependencies=[{"name": "base", "version": "^1"}])
    write_plugin(shop / "base", dependencies=["kit", "far@elsewhere"])
    add(places, write_marketplace(shop, "kit", "base"))
    with pytest.raises(DeputeError, match="far@elsewhere, from another marketplace"):
        install(places)
    assert list(places.data.glob("plugins/installed/*")) == []
    write_plugin(shop / "base", dependencies=["kit"])
    install(places)
    assert sorted(loaded(places)) == ["base", "kit"]
    (notice,) = load_plugins(places, [layer("local", {"base@shop": False})], []).notices
    assert "depends on base, which is not enabled" in notice


def test_an_entry_that_is_the_whole_definition(places, shop):
    offer(places, shop, "./kit", strict=False, hooks=GUARD, defaultEnabled=False)
    install(places)
    assert loaded(places) == {}
    enabled = [layer("local", {"kit@shop": True})]
    (plugin,) = load_plugins(places, enabled, []).plugins
    assert plugin.hooks[0].values == GUARD
    write_plugin(shop / "kit", agents="./agents")
    with pytest.raises(DeputeError, match="the entry is the whole definition"):
        update(places)


def test_a_guard_whose_files_are_gone_stops_the_run_until_it_is_installed_again(places, shop):
    write(shop / "kit/hooks/hooks.json", GUARD)
    add(places, shop)
    install(places)
    shutil.rmtree(loaded(places)["kit"])
    with pytest.raises(UsageError, match="may hold a PreToolUse guard"):
        loaded(places)
    install(places)
    assert prompt(places) == "Do the job."


def test_a_marketplace_keeps_its_name_and_takes_its_plugins_with_it(places, shop, tmp_path):
    add(places, shop)
    install(places)
    with pytest.raises(UsageError, match="already comes from"):
        add(places, write_marketplace(tmp_path / "other", name="shop"))
    with pytest.raises(DeputeError, match="cannot be a name"):
        add(places, write_marketplace(tmp_path / "other", name="../../x"))
    add(places, write_marketplace(tmp_path / "other", "kit"))
    with pytest.raises(UsageError, match="could mean kit@other or kit@shop"):
        install(places)
    with changing(places, print) as change:
        assert markets.remove(change, "shop") == ["kit@shop"]
    assert load_plugins(places, [], []).notices == []
    assert (loaded(places), (shop / "kit").exists()) == ({}, True)


def test_an_archive_must_match_its_checksum(places, shop, tmp_path):
    with zipfile.ZipFile(tmp_path / "kit.zip", "w") as archive:
        archive.writestr("kit-1/agents/helper.md", "Zipped.")
        archive.writestr("../../kit-1/escaped", "")
    checksum = hashlib.sha256((tmp_path / "kit.zip").read_bytes()).hexdigest()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with serving(handler) as url:
        source = {"source": "archive", "url": f"{url}/kit.zip"}
        offer(places, shop, source | {"sha256": "0" * 64})
        with pytest.raises(DeputeError, match=f"its SHA-256 is {checksum}"):
            install(places)
        offer(places, shop, source | {"sha256": checksum})
        install(places)
    assert prompt(places) == "Zipped."
    assert list(places.home.rglob("escaped")) == [loaded(places)["kit"] / "escaped"]


def test_a_teams_settings_keep_their_mode(places, shop):
    (path := write(places.root / ".claude/settings.json", {})).chmod(0o666)
    add(places, shop)
    install(places, scope="project")
    assert path.stat().st_mode & 0o777 == 0o666


def test_settings_that_are_edited_during_an_install_are_not_overwritten(places, shop):
    def install_while_it_is_edited():
        with changing(places, print) as change:
            Installer(change).install("kit", "project")
            write(path, {"permissions": {"deny": ["Bash"]}})

    path = write(places.root / ".claude/settings.json", {})
    add(places, shop)
    with pytest.raises(UsageError, match="has changed since it was read"):
        install_while_it_is_edited()
    assert json.loads(path.read_text()) == {"permissions": {"deny": ["Bash"]}}
    assert read_state(places).plugins == {}
