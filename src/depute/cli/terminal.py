"""Writing to a terminal. Whatever comes from a file or a model stays text."""

import os
import shutil
from collections.abc import Iterable

import click
import msgspec

from depute.core.text import CONTROLS, printable


def say(text: str) -> None:
    click.echo(printable(text))


def warn(text: str) -> None:
    click.echo(f"depute: {printable(text)}", err=True)


def say_json(value: object, *, indent: int = 2) -> None:
    """Escapes the controls that JSON allows and a terminal obeys, so the value is unchanged."""
    text = msgspec.json.format(msgspec.json.encode(value), indent=indent or -1).decode()
    click.echo(CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text))


def say_fields(given: Iterable[tuple[str, str | None]]) -> None:
    fields = [(name, value) for name, value in given if value]
    column = max(len(name) for name, _ in fields) + 2
    for name, value in fields:
        say(name.ljust(column) + value.replace("\n", "\n" + " " * column))


def width() -> int:
    return shutil.get_terminal_size((160, 24)).columns


def silence(*descriptors: int) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in descriptors:
        os.dup2(nowhere, descriptor)
