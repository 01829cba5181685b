"""A case file as a tree whose every value knows its line, so that an error can name it."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NoReturn

import yaml
from msgspec import Struct
from msgspec.structs import replace

from depute.core.errors import UsageError, did_you_mean
from depute.definitions.yaml_values import MAX_VALUES

_MAX_DEPTH = 40
_NULLS = ("", "~", "null", "Null", "NULL")
_JSON_LITERAL = re.compile(r"true|false|-?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d{1,2})?", re.IGNORECASE)
_PASTED = {
    "\t": " Indent with spaces, not tabs.",
    "\xa0": " Replace the no-break space here, or just above, with a plain one.",
    "```": " Take out the Markdown fences.",
}
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Entry(Struct, frozen=True, kw_only=True):
    """A scalar stays as it was written, so `contains: 1.10` and `name: no` are text."""

    path: Path
    line: int
    key: str
    value: "str | list[Entry] | dict[str, Entry] | None"
    is_plain: bool = False
    size: int = 1
    """How many values it stands for, with its aliases expanded."""

    def fail(self, problem: str) -> NoReturn:
        raise UsageError(f"{self.path}:{self.line}: {problem}")

    def text(self) -> str:
        if isinstance(self.value, list | dict):
            self.fail(f"`{self.key}` takes text. Put quotes round text that has `: ` or begins with [ or {{.")
        if not (self.value or "").strip():
            self.fail(f"`{self.key}` is empty. Give it a value, in quotes if it begins with #.")
        assert self.value
        return self.value

    def items(self) -> "list[Entry]":
        """One item needs no list round it."""
        if self.value == []:
            self.fail(f"`{self.key}` is an empty list. Fill it, or leave it out.")
        return (
            [replace(each, key=self.key) for each in self.value] if isinstance(self.value, list) else [self]
        )

    def texts(self) -> tuple[str, ...]:
        return tuple(each.text() for each in self.items())

    def choice(self, choices: Collection[str]) -> Any:
        if (text := self.text()) not in choices:
            self.fail(f"`{self.key}` is {' or '.join(choices)}, not {text!r}.{did_you_mean(text, choices)}")
        return text

    def number(self) -> float:
        if isinstance(value := self.data(), bool) or not isinstance(value, int | float) or value < 0:
            self.fail(f"`{self.key}` takes a number, 0 or more.")
        return value

    def count(self) -> int:
        if not isinstance(value := self.number(), int):
            self.fail(f"`{self.key}` takes a whole number.")
        return value

    def mapping(self) -> "dict[str, Entry]":
        if not isinstance(self.value, dict):
            self.fail(f"`{self.key}` takes a mapping, with a `key: value` on each line.")
        return self.value

    def fields(self, known: Collection[str], *required: str) -> "dict[str, Entry]":
        """Keys that begin with `x-` are passed over: they are a place for anchors and notes."""
        fields = {key: each for key, each in self.mapping().items() if not key.startswith("x-")}
        for key, each in fields.items():
            if key not in known:
                hint = did_you_mean(key, known) or f" It has {', '.join(known)}."
                each.fail(f"`{self.key}` has no key {key!r}.{hint}")
        for key in required:
            if key not in fields:
                self.fail(f"`{key}` is missing here.")
        return fields

    def data(self) -> Any:
        """As JSON would have it."""
        if isinstance(self.value, list):
            return [each.data() for each in self.value]
        if isinstance(self.value, dict):
            return {key: each.data() for key, each in self.value.items()}
        if self.value and self.is_plain and _JSON_LITERAL.fullmatch(self.value):
            return json.loads(self.value.lower())
        return self.value


def parse(text: str, path: Path) -> Entry:
    """From the parser's events, since PyYAML's loaders recurse and expand aliases without limit."""
    events = yaml.parse(text, _Loader)
    try:
        next(events)
        if not isinstance(next(events), yaml.DocumentStartEvent):
            raise UsageError(f"{path}: the file is empty. It needs `agent` and `cases`.")
        root = _Builder(path, events).build(next(events), depth=0)
        next(events)
        if not isinstance(further := next(events), yaml.StreamEndEvent):
            raise UsageError(f"{path}:{_line(further)}: a second document begins. Give it a file of its own.")
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        near = "".join(text.split("\n")[max(0, line - 2) : line])
        hint = "".join(words for mark, words in _PASTED.items() if mark in near)
        raise UsageError(f"{path}:{line}: not valid YAML: {error.problem}.{hint}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise UsageError(f"{path}:{line}: not valid YAML: {error.reason}.") from None
    return replace(root, key=path.name)


class _Builder:
    def __init__(self, path: Path, events: Iterator[yaml.Event]) -> None:
        self._path, self._events = path, events
        self._anchors: dict[str | None, Entry] = {}

    def build(self, event: yaml.Event, depth: int) -> Entry:
        entry = Entry(path=self._path, line=_line(event), key="", value=None)
        if isinstance(event, yaml.AliasEvent):
            return self._anchors.get(event.anchor) or entry.fail(
                f"*{event.anchor} is an alias with no anchor. If it is a pattern, put quotes round it."
            )
        if depth > _MAX_DEPTH:
            entry.fail(f"the file nests past {_MAX_DEPTH} levels.")
        assert isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent)
        if event.tag:
            entry.fail(f"{event.tag} is a YAML tag. If it is text, put quotes round it.")
        if isinstance(event, yaml.ScalarEvent):
            value = None if not event.style and event.value in _NULLS else event.value
            entry = replace(entry, value=value, is_plain=not event.style, size=1 + len(event.value) // 1024)
        else:
            entry = self._collection(entry, depth, is_list=isinstance(event, yaml.SequenceStartEvent))
        self._anchors[event.anchor] = entry
        return entry

    def _collection(self, entry: Entry, depth: int, *, is_list: bool) -> Entry:
        items, size = [], 1
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            items.append(self.build(event, depth + 1))
            if (size := size + items[-1].size) > MAX_VALUES:
                entry.fail(f"this stands for more than {MAX_VALUES:,} values. Move large input to `folder`.")
        return replace(entry, value=items if is_list else _paired(items), size=size)


def _paired(items: list[Entry]) -> dict[str, Entry]:
    pairs: dict[str, Entry] = {}
    for key, value in zip(items[::2], items[1::2], strict=True):
        if not isinstance(key.value, str):
            key.fail("a key must be text. Put quotes round it.")
        if key.value in pairs:
            key.fail(f"{key.value!r} is given twice, first on line {pairs[key.value].line}. Keep one.")
        pairs[key.value] = replace(value, key=key.value, line=key.line)
    for merged in pairs.pop("<<").items() if "<<" in pairs else ():
        pairs = merged.mapping() | pairs
    return pairs


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1
