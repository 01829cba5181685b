"""JSON that a person wrote."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from msgspec import Struct

from depute.core.errors import UsageError
from depute.core.text import read_user_file

_ESCAPE = re.compile(r"(?i)\\ud[89ab]\w\w\\ud[c-f]\w\w|(?P<half>\\ud[89a-f]\w\w|[\ud800-\udfff])|\\[\\\"]")


class JsonFile(Struct, frozen=True, kw_only=True):
    """A JSON object, with the text that it came from, so that an error can name its line."""

    source: str
    text: str
    values: dict[str, Any]

    @classmethod
    def parse(cls, source: str, text: str, **more: Any) -> Self:
        """Raises `UsageError`."""
        return cls(source=source, text=text, values=parse_object(text, source), **more)

    @classmethod
    def read(cls, path: Path, **more: Any) -> Self:
        """Raises `UsageError`."""
        return cls.parse(str(path), read_user_file(path), **more)

    @classmethod
    def read_or_begin(cls, path: Path) -> Self:
        """Empty if there is no such file. Raises `UsageError`."""
        return cls.read(path) if os.path.lexists(path) else cls.parse(str(path), "")

    def rewritten(self, changes: dict[str, Any]) -> str:
        """The file's text with these keys set. It keeps its indent and line ends. Blocks."""
        indent, path = re.search(r"\n([ \t]+)", self.text), Path(self.source)
        text = json.dumps(self.values | changes, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
        text = text.encode(errors="backslashreplace").decode()
        return text.replace("\n", "\r\n") if path.exists() and b"\r" in path.read_bytes() else text

    def place_of(self, *needles: str) -> str:
        """`source:line` of a key or a string. Each needle is looked for after the one before it."""
        position = 0
        for needle in needles:
            position = max(position, self.text.find(json.dumps(needle, ensure_ascii=False), position))
        line = self.text.count("\n", 0, position) + 1
        return f"{self.source}:{line}"

    def error(self, needle: str, message: str) -> UsageError:
        return UsageError(f"{self.place_of(needle)}: {message}")


def parse_object(
    text: str, source: str, from_pairs: Callable[[list[tuple[str, Any]]], dict[str, Any]] | None = None
) -> dict[str, Any]:
    """Raises `UsageError`, naming the line.

    A repeated key is an error, because one value would be lost, unless `from_pairs` builds the objects.
    """

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, times in Counter(key for key, _ in pairs).items():
            if times > 1:
                line = text.count("\n", 0, max(0, text.rfind(f'"{key}"'))) + 1
                raise UsageError(f"{source}:{line}: {key!r} is set twice. Keep one.")
        return dict(pairs)

    try:
        value = json.loads(text if text.strip() else "{}", object_pairs_hook=from_pairs or without_repeats)
    except json.JSONDecodeError as error:
        raise UsageError(f"{source}:{error.lineno}: not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise UsageError(f"{source}: the JSON is nested too deeply.") from None
    except ValueError:
        raise UsageError(f"{source}: a number in the JSON is too long.") from None
    if not isinstance(value, dict):
        raise UsageError(f"{source}:1: expected a JSON object, in braces.")
    return value


def with_whole_characters(text: str) -> str:
    """JSON can spell half of a surrogate pair, which could be neither stored nor sent."""
    return _ESCAPE.sub(lambda match: "\ufffd" if match["half"] else match[0], text)


def is_inline(argument: str) -> bool:
    """Whether it is JSON, and not the name of a file."""
    return argument.lstrip().startswith(("{", "["))


def read_argument(argument: str, flag: str, cwd: Path) -> tuple[str, str]:
    """For a flag that takes JSON or the name of a file that holds it: what to call it, and its text."""
    if is_inline(argument):
        return flag, with_whole_characters(argument)
    return argument, with_whole_characters(read_user_file(cwd / argument, may_be_pipe=True))


def load_argument(argument: str, flag: str, cwd: Path) -> dict[str, Any]:
    source, text = read_argument(argument, flag, cwd)
    return parse_object(text, source)
