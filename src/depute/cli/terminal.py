"""Writing to a terminal. Whatever comes from a file or a model stays text."""

from collections.abc import Sequence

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


def one_line(text: str, width: int) -> str:
    line = " ".join(printable(text[: width * 4]).split())
    return line if len(line) <= width else f"{line[: width - 1]}\u2026"


def say_fields(fields: Sequence[tuple[str, str]]) -> None:
    width = max(len(name) for name, _ in fields) + 2
    for name, value in fields:
        say(name.ljust(width) + value.replace("\n", "\n" + " " * width))
