"""Writing to a terminal. Whatever comes from a file or a model stays text."""

import os
from collections.abc import Iterable, Iterator, Sequence

import click
import msgspec

from depute.core.text import CONTROLS, one_line, printable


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
    width = max(len(name) for name, _ in fields) + 2
    for name, value in fields:
        say(name.ljust(width) + value.replace("\n", "\n" + " " * width))


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Lines, with the columns aligned to the left."""
    cells = [[one_line(cell, 200) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def silence(*descriptors: int) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in descriptors:
        os.dup2(nowhere, descriptor)
