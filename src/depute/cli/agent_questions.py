"""What `depute agents create`, `edit` and `delete` ask on a terminal, and the list of tools."""

import asyncio
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import click

from depute.authoring.tool_choice import ToolChoice, Tools, in_words, read_tools, tool_choices
from depute.cli.terminal import say, say_json, warn, width
from depute.core.errors import UsageError
from depute.core.text import one_line, printable
from depute.runtime.options import Options
from depute.runtime.setup import Setup, load_setup
from depute.views.columns import filled

_T = TypeVar("_T")
_Word = TypeVar("_Word", bound=str)

_A_NUMBER = re.compile(r"(?<![^\s,])\d{1,6}(?![^\s,]|[^()]*\))")
_MAX_NAME_COLUMN = 40


def ask(question: str, read: Callable[[str], _T], default: str | None = None) -> _T:
    """Asks again for as long as `read` raises `UsageError`."""
    while True:
        try:
            return read(click.prompt(question, default=default, err=True))
        except UsageError as error:
            warn(str(error))


def choose(question: str, choices: Sequence[_Word], default: _Word) -> _Word:
    chosen: _Word = click.prompt(
        question, type=click.Choice(choices, case_sensitive=False), default=default, err=True
    )
    return chosen


def confirm(question: str, *, default: bool) -> bool:
    return click.confirm(printable(question), default=default, err=True)


def ask_for_tools(default: Tools, setup: Setup) -> Tools:
    """No MCP server starts unless the user asks for the list."""
    choices: list[ToolChoice] = []

    def name_of(number: re.Match[str]) -> str:
        return choices[int(number[0]) - 1].name if 0 < int(number[0]) <= len(choices) else number[0]

    def read(answer: str) -> Tools:
        if answer.strip() != "?":
            return read_tools(_A_NUMBER.sub(name_of, answer))
        choices[:] = choices or _choices(setup)
        for number, line in enumerate(_lines(choices, margin=5), 1):
            click.echo(f"{number:3}  {line}", err=True)
        return ask("Tools, by name or number", read, in_words(default))

    return ask("Tools (? lists them, with those of MCP servers)", read, in_words(default))


def show_tools(options: Options, *, as_json: bool) -> None:
    choices = _choices(load_setup(options))
    if as_json:
        say_json(choices)
    else:
        say("\n".join(_lines(choices, margin=0)))


def _choices(setup: Setup) -> list[ToolChoice]:
    choices, notices = asyncio.run(tool_choices(setup))
    for notice in notices:
        warn(notice)
    return choices


def _lines(choices: list[ToolChoice], *, margin: int) -> Iterator[str]:
    column = min(_MAX_NAME_COLUMN, max(len(each.name) for each in choices))
    return (
        filled(f"{one_line(each.name, 256):{column}}  ", each.about, width() - margin) for each in choices
    )
