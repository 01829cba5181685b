"""`/agents`, `/plugin` and `/tasks` with arguments, which the command line runs."""

import asyncio
import os

import pytest

from depute.cli import inner
from depute.cli.inner_words import check_ends_unattended, with_flags
from depute.core.errors import UsageError
from depute.runtime.setup import load_setup
from tests.support.agents import write, write_agent
from tests.support.commands import printed_by, refusal_of
from tests.support.plugins import commit, write_marketplace, write_plugin
from tests.support.trees import hand, until
from tests.support.tui import at_the_terminal

OPTIONS = {"model": "opus", "tools": ("Read",), "trust": True, "agents": "a.json", "add_dirs": ("x",)}


@pytest.mark.parametrize(
    ("typed", "added"),
    [
        ("agents list --all", {"--agents=a.json", "--add-dir=x", "--trust"}),
        ("agents list --agents b.json --add-dir y", {"--add-dir=x", "--trust"}),
        ("agents create new", {"--agents=a.json", "--add-dir=x", "--trust"}),
        ("agents show a --model haiku", {"--tools=Read", "--agents=a.json", "--add-dir=x", "--trust"}),
        ("plugin marketplace list", set()),
        ("agents nonsense", set()),
    ],
)
def test_a_command_gets_the_flags_that_mean_the_same_to_it(typed, added):
    assert set(with_flags(typed.split(), OPTIONS)) - set(typed.split()) == added


@pytest.mark.parametrize(
    "typed",
    [
        "tasks logs a -f",
        "tasks send a hello",
        "agents edit a",
        "agents create --describe=x",
        "agents create --edit",
    ],
)
def test_what_needs_a_terminal_or_starts_a_run_is_refused(typed):
    with pytest.raises(UsageError, match="Ctrl"):
        check_ends_unattended(typed.split())
    check_ends_unattended([*typed.split(), "--help"])


@pytest.mark.slow
async def test_a_plugin_from_a_marketplace_serves_the_next_prompt(project, tmp_path):
    market = write_marketplace(tmp_path / "market", "kit")
    write_plugin(market / "kit")
    commit(market)
    for name in ("depute.py", "click.py"):
        write(project / name, "open('ran', 'w')")
    script = {"main": [hand("job", "kit:helper", run_in_background=False), "Done."], "job": ["Did it."]}
    async with at_the_terminal(script) as user:
        text = await printed_by(user, "/plugin")
        assert "No plugins are installed" in text
        assert "/plugin marketplace add" in text
        await printed_by(user, f"/plugin marketplace add file://{market}")
        assert "kit" in await printed_by(user, "/plugin install kit")
        assert "No such command" in await refusal_of(user, "/plugin instal kit")
        await user.say("main go")
        await user.rests()
        assert user.agent("kit:helper").status == "completed"
    assert not (project / "ran").exists()


@pytest.mark.slow
async def test_tasks_and_agents_see_this_conversation_and_its_flags(project):
    given = {"extra": {"description": "From [red]a\x1b[2J flag.", "prompt": "Go."}}
    path = write_agent(project, "mine")
    async with at_the_terminal({"main": ["Hello."]}, agents=given) as user:
        await user.say("/tasks")
        await user.sees("No agent has started yet.")
        await user.say("main go")
        await user.rests()
        assert user.session.run.id in await printed_by(user, "/tasks list")
        await printed_by(user, f"/tasks show {user.session.run.id} --html 'a page.html'")
        assert (project / "a page.html").read_text().lower().startswith("<!doctype html>")
        assert "From [red]a\\x1b[2J flag." in await printed_by(user, "/agents search extra")
        await user.sees("From [red]a\\x1b[2J flag.")
        assert "--yes" in await refusal_of(user, "/agents delete mine")
        assert path.exists()


@pytest.mark.slow
async def test_esc_ends_a_command_that_hangs(project):
    os.mkfifo(pipe := project / "agents.json")
    async with at_the_terminal({}) as user:
        await user.say(f"/agents list --agents {pipe} ")
        with await asyncio.to_thread(open, pipe, "wb", 0) as inlet:  # It opens once the command reads.
            await user.press("escape")

            def is_read():
                try:
                    return inlet.write(b" ")
                except BrokenPipeError:
                    return False

            await until(lambda: not is_read())
        assert "Nothing is spent" in await printed_by(user, "/cost")


@pytest.mark.slow
async def test_long_output_is_cut(project, monkeypatch):
    monkeypatch.setattr(inner, "MOST_BYTES", 100)
    printed = await inner.InnerCommandLine({}).run(["agents", "list"], load_setup({}), 80)
    kept, _, note = printed.text.rpartition("\n")
    assert (printed.status, len(kept.encode()) <= 102, "more bytes" in note) == (0, True, True)


@pytest.mark.slow
async def test_json_reaches_a_command_but_not_as_an_argument(project):
    agents = {"given": {"description": "Given.", "prompt": "Swordfish. " * 20_000}}
    servers = '{"mcpServers": {}, "remark": "Swordfish"}'
    setup = load_setup({"agents": agents, "settings": {"env": {"A": "Swordfish"}}, "mcp_config": [servers]})
    with inner._arguments(["agents", "show", "given"], setup) as arguments:
        assert "Swordfish" not in " ".join(arguments)
        assert sum(each.endswith(".json") for each in arguments) == 3
    printed = await inner.InnerCommandLine({}).run(["agents", "list"], setup, 80)
    assert (printed.status, "Given." in printed.text) == (0, True)
