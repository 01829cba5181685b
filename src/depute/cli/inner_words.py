"""The arguments for a command that a conversation runs."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import click

from depute.cli import cli
from depute.core.agent import Agent
from depute.core.errors import UsageError
from depute.core.json_text import is_inline
from depute.runtime.options import Options
from depute.runtime.setup import as_flag

_DISCOVERY = ("agents", "add_dirs", "plugin_dirs", "trust")
_MAY_BE_JSON = ("agents", "settings", "mcp_config")


def with_flags(words: list[str], options: Options) -> list[str]:
    """Adds those of the conversation's flags that the command takes, unless they are given."""
    command: click.Command = cli
    depth = 0
    while isinstance(command, click.Group) and depth < len(words) and words[depth] in command.commands:
        command, depth = command.commands[words[depth]], depth + 1
    name, rest = " ".join(words[:depth]), words[depth:]
    given = _given(command, rest)
    # Elsewhere, --tools and --model are about the agent's file.
    passed = options.keys() if name == "agents show" else _DISCOVERY
    flags = (
        flag
        for each in command.params
        if each.name in passed and (each.name not in given or each.name in ("add_dirs", "plugin_dirs"))
        for flag in _spelt(each.opts[0], dict(options).get(each.name or ""))
    )
    return [*words[:depth], *flags, *rest]


def with_json_in_files(options: Options, folder: Path) -> Options:
    """JSON may hold secrets, which `ps` would show in an argument, and be too long for one."""

    def filed(name: str, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [filed(f"{name}-{number}", each) for number, each in enumerate(value, 1)]
        if not (isinstance(value, str | Mapping) and is_inline(text := as_flag(value) or "")):
            return value
        (path := folder / f"{name}.json").write_bytes(os.fsencode(text))
        return path

    given = {name: filed(name, value) for name, value in options.items() if name in _MAY_BE_JSON}
    return options | cast("Options", given)


def check_ends_unattended(words: list[str]) -> None:
    """Raises `UsageError` for one that needs the terminal, never ends, or starts a run out of sight."""
    group, name = cli.commands[words[0]], "".join(words[1:2])
    if not (isinstance(group, click.Group) and (command := group.commands.get(name))):
        return
    given = _given(command, words[2:])
    opens = "edit" in given and "--edit" in words
    match words[:2]:
        case _ if {"-h", "--help"} & set(words):
            pass
        case ["tasks", "send"]:
            raise UsageError("To message an agent, open it with Ctrl+T. For another run, use /resume.")
        case ["tasks", "logs"] if "follow" in given:
            raise UsageError("--follow needs a shell of its own. To follow an agent here, press Ctrl+T.")
        case ["agents", "create"] if "wish" in given or opens:
            raise UsageError("For a model's draft or an editor, type /agents alone, then press Ctrl+N.")
        case ["agents", "edit"] if not {"description", "tools", "agent_model"} & set(given):
            raise UsageError("To open an editor, type /agents alone, then press Ctrl+E on the agent.")


def _given(command: click.Command, words: list[str]) -> Collection[str | None]:
    """Runs no flag's callback. Wrong usage is left for the command to report."""
    with suppress(click.UsageError):
        return {each.name for each in command.make_parser(click.Context(command)).parse_args(words[:])[2]}
    return ()


def _spelt(flag: str, value: object) -> Iterator[str]:
    """Objects that a program gave have no spelling."""
    match value:
        case None | False | Agent():
            pass
        case True:
            yield flag
        case list() | tuple():
            yield from (word for each in value for word in _spelt(flag, each))
        case int() | float():
            yield f"{flag}={value}"
        case _ if isinstance(value, str) or flag != "--model":
            yield f"{flag}={as_flag(value)}"
