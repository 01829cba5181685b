"""`/review`."""

import asyncio
import subprocess
import sys
import threading

import pytest

from depute.cli import stored
from depute.cli.inner_review import _for_a_pull_request, _on_top_of
from depute.core import withholding
from depute.core.errors import UsageError
from tests.github import support as pulls
from tests.support.commands import conversation, printed_by, refusal_of
from tests.support.github import GitHub
from tests.support.reviews import PRICES, claim, review_server, ruling, write
from tests.support.servers import ModelServer, set_environ
from tests.support.trees import forever
from tests.support.tui import at_the_terminal


def test_a_reviews_flags_drop_none_of_the_conversations_restrictions():
    standing = {"disallowed_tools": ["Read(.env)"], "tools": ["Read"], "model": "opus"}
    merged = _on_top_of(standing, {"disallowed_tools": ("Bash",), "model": "haiku", "tools": ()})
    assert merged == {"disallowed_tools": ("Read(.env)", "Bash"), "tools": ["Read"], "model": "haiku"}
    with pytest.raises(UsageError, match="has --tools already"):
        _on_top_of(standing, {"tools": ("Bash",)})


@pytest.mark.slow
async def test_a_review_shows_in_the_tree_and_reaches_the_next_prompt(project, monkeypatch):
    write({"prices.py": PRICES, "secret.txt": "swordfish"})
    requests = []

    def others(request):
        requests.append(request)
        return "Fixed it."

    with review_server(claim(), others=others) as server:
        set_environ(monkeypatch, server.environ())
        async with at_the_terminal("haiku", disallowed_tools=["Read(secret.txt)"]) as user:
            assert "skips the first price" in await printed_by(user, "/review --reviewers code-reviewer")
            await user.sees("skips the first price", "completed: 2 agents")
            reviewer = user.agent("code-reviewer")
            assert (reviewer.status, reviewer.model) == ("completed", "claude-haiku-5-5")
            assert "claude-haiku-5-5" in await printed_by(user, "/cost")
            await user.say("fix the first one")
            await user.rests()
            assert "skips the first price" in requests[0].prompts[-1]
            assert not user.session.for_next_prompt
        assert "swordfish" not in repr(server.requests)


@pytest.mark.slow
async def test_esc_stops_a_review_and_the_command_line_finishes_it(project, monkeypatch):
    write({"prices.py": PRICES})
    hangs, asked = [True], threading.Event()

    def challenger(request):
        asked.set()
        return forever(request) if hangs else ruling()

    with review_server(claim(), challenger=challenger) as server:
        set_environ(monkeypatch, server.environ())
        async with at_the_terminal("haiku") as user:
            await user.say("/review --reviewers code-reviewer ")
            await user.until(asked.is_set)
            await user.sees("Reviewing: 1 of 1")
            assert "under way" in await refusal_of(user, "/review")
            await user.press("escape")
            run_id = user.agent("code-reviewer").run_id
            await user.until(lambda: f"depute resume {run_id}" in conversation(user))
            assert "Reviewing" not in conversation(user)
            assert not user.session.for_next_prompt
            hangs.clear()
            command = [sys.executable, "-m", "depute", "resume"]
            done = await asyncio.to_thread(
                subprocess.run, command, capture_output=True, text=True, timeout=60
            )
        assert (done.returncode, "skips the first price" in done.stdout) == (0, True), done.stderr


@pytest.mark.slow
async def test_a_pull_request_is_reviewed_without_the_conversations_bypass(tmp_path, monkeypatch):
    monkeypatch.setattr(withholding, "_held", {})
    with GitHub(tmp_path) as hub, ModelServer(pulls.reviewers(pulls.claim())) as server:
        set_environ(monkeypatch, hub.environ())
        set_environ(monkeypatch, server.environ())
        hub.open_pull(pulls.BASE, pulls.HEAD)
        hub.checkout("main")
        monkeypatch.chdir(hub.folder / "checkout")
        async with at_the_terminal("haiku", permission_mode="bypassPermissions", trust=None) as user:
            assert "divides by zero" in await printed_by(user, "/review --pr 7 --post")
            assert "go without GITHUB_TOKEN" in conversation(user)
            await user.until(lambda: user.agent("code-reviewer"))
            assert user.agent("code-reviewer").mode != "bypassPermissions"
        assert [each["line"] for each in hub.comments] == [pulls.BUG_LINE]


@pytest.mark.slow
async def test_wrong_usage_is_told_in_the_conversation_and_leaves_no_run(project, capfd):
    write({"prices.py": PRICES})
    refusals = {
        "--bg": "--bg is for `depute review` in a shell",
        "--output-format=json": "--output-format is for",
        "--debug": "--debug is for",
        "--stagd": "--staged",
        "--staged --base main": "not both",
        "--reviewers nobody": "nobody",
        "--base nowhere": "nowhere",
        "--criteria-file /dev/null": "not a regular file",
    }
    async with at_the_terminal({}) as user:
        for flags, reason in refusals.items():
            assert reason in await refusal_of(user, f"/review {flags}")
        text = await printed_by(user, "/review --help")
        assert "--no-refute" in text
        assert "--bg" not in text
        assert not user.model.requests
    assert not list(stored.latest())
    assert capfd.readouterr() == ("", "")


def test_a_pull_request_gets_none_of_the_conversations_leave(project, tmp_path):
    standing = {
        "allowed_tools": ["Bash(git push:*)"],
        "permission_mode": "bypassPermissions",
        "model": "opus",
    }
    assert set(filter(None, _for_a_pull_request(standing, project).values())) == {"opus"}
    (other := tmp_path / "other").mkdir()
    with pytest.raises(UsageError, match="start depute there"):
        _for_a_pull_request(standing, other)
