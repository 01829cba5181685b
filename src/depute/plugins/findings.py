"""What is wrong with a plugin or a marketplace, and on which line."""

import json
import re
from functools import lru_cache
from itertools import count
from typing import Any, Literal, Self, TypeVar

import msgspec

from depute.core.errors import DeputeError, UsageError
from depute.core.json_text import JsonFile
from depute.core.rules import fold

Severity = Literal["error", "warning", "info"]
_T = TypeVar("_T")
_folded = lru_cache(maxsize=256)(fold)
_GAP = re.compile(r"[\s,:]*")
_IN_WORDS = {
    "str": "text",
    "bool": "true or false",
    "array": "a list",
    "object": "an object",
    "int": "a number",
    "float": "a number",
}


class Finding(msgspec.Struct, frozen=True):
    rule: str
    severity: Severity
    path: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}"


class PluginError(DeputeError):
    """A plugin or a marketplace that cannot be fetched or used."""


class FaultError(PluginError):
    """A mistake in one of its files."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(str(finding))
        self.finding = finding

    @classmethod
    def unreadable(cls, source: str, error: UsageError) -> Self:
        match = re.fullmatch(r"(?s)(?::(\d+))?: (.*)", str(error).removeprefix(source))
        assert match
        return cls(Finding("bad-json", "error", source, int(match[1] or 1), match[2]))


class Section(msgspec.Struct, frozen=True):
    """An object somewhere in a JSON file."""

    file: JsonFile
    values: dict[str, Any]
    steps: tuple[str | int, ...] = ()

    def spelling(self, field: str) -> str:
        """The key that means `field`, whatever its letter case and separators."""
        keys = [key for key in self.values if _folded(key) == _folded(field)]
        if len(keys) > 1:
            raise self.fault("repeated-key", f"`{field}` is set twice, in two spellings. Keep one.", keys[1])
        return keys[0] if keys else field

    def get(self, field: str, kind: Any, default: _T) -> _T:
        """Raises `FaultError` unless the value is of that kind, null or absent."""
        key = self.spelling(field)
        if (value := self.values.get(key)) is None:
            return default
        try:
            converted: _T = msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            raise self.fault("bad-type", _explain(key, str(error)), key) from None
        return converted

    def text(self, field: str) -> str:
        return self.get(field, str, "").strip()

    def section(self, field: str) -> "Section":
        return Section(self.file, self.get(field, dict, {}), (*self.steps, self.spelling(field)))

    def finding(self, rule: str, severity: Severity, message: str, *steps: str | int) -> Finding:
        line = _line_of(self.file.text, (*self.steps, *steps))
        return Finding(rule, severity, self.file.source, line, message)

    def fault(self, rule: str, message: str, *steps: str | int) -> FaultError:
        return FaultError(self.finding(rule, "error", message, *steps))


def _explain(key: str, problem: str) -> str:
    match = re.fullmatch(r"Expected `(.*?)`, got `.*?`( - at .*)?", problem)
    if not match:
        return f"`{key}` is malformed: {problem}."
    kinds = " or ".join(dict.fromkeys(_IN_WORDS.get(each, each) for each in match[1].split(" | ")))
    return f"{'Each item of ' if match[2] else ''}`{key}` must be {kinds}."


def _line_of(text: str, steps: tuple[str | int, ...]) -> int:
    """Of the value that these keys and indices lead to in valid JSON, or of the last one that is there."""
    found = position = _past_gap(text, 0)
    for step in steps:
        if not (member := _members(text, position).get(step)):
            break
        found, position = member
    return text.count("\n", 0, found) + 1


@lru_cache(maxsize=8)  # Each finding in a marketplace leads through its one long list.
def _members(text: str, position: int) -> dict[str | int, tuple[int, int]]:
    """Where each member of the collection at `position` begins, and where its value does."""
    members: dict[str | int, tuple[int, int]] = {}
    if (opening := text[position : position + 1]) not in ("{", "["):
        return members
    decode, position = json.JSONDecoder().raw_decode, position + 1
    for key in count():
        start = position = _past_gap(text, position)
        if text[position] in "}]":
            break
        if opening == "{":
            key, position = decode(text, position)
        position = _past_gap(text, position)
        members.setdefault(key, (start, position))
        position = decode(text, position)[1]
    return members


def _past_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    assert gap
    return gap.end()
