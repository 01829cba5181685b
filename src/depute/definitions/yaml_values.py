"""YAML as plain data, within bounds.

Values are built from the parser's events, because PyYAML's loaders recurse without limit, expand aliases
without limit, and read `no` and `on` in a schema's `enum` as booleans.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from depute.core.settings import DEFAULT_LIMITS, Limits
from depute.definitions.definition import RejectedError
from depute.definitions.repeats import mapping_of, merged

MAX_VALUES = 50_000

_NULLS = ("", "~", "null", "Null", "NULL")
_JSON_LITERAL = re.compile(r"true|false|-?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d{1,2})?", re.IGNORECASE)
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class YamlReader:
    """Reads one frontmatter, whole or in pieces. Anchors and bounds last across the pieces."""

    def __init__(self, limits: Limits = DEFAULT_LIMITS) -> None:
        self._deepest = limits.frontmatter_depth
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0
        self._line = 0

    def pairs(self, text: str, first_line: int) -> list[tuple[str, int, Any]] | None:
        """The keys of a mapping with their lines and values, or None when `text` is not one.

        A scalar at this level stays as it was written, so that each field can convert its own.
        """
        self._line = first_line
        try:
            events = yaml.parse(text, _Loader)
            next(events), next(events)
            if not isinstance(next(events, None), yaml.MappingStartEvent):
                return None
            pairs = []
            while isinstance(key := next(events), yaml.ScalarEvent):
                self._line = first_line + (key.start_mark.line if key.start_mark else 0)
                pairs.append((key.value, self._line, self._value(next(events), events, depth=1)))
            rest = [type(event) for event in (key, *events)]
        except (yaml.YAMLError, KeyError) as error:
            # libyaml looks ahead, and so can meet its own limit before an event meets this one.
            if getattr(error, "problem", None) == "exceeded maximum nesting depth":
                raise self._too_deep() from None
            return None
        return pairs if rest == [yaml.MappingEndEvent, yaml.DocumentEndEvent, yaml.StreamEndEvent] else None

    def _value(self, event: yaml.Event, events: Iterator[yaml.Event], depth: int) -> Any:
        if depth > self._deepest:
            raise self._too_deep()
        before = self._values
        value: Any
        if isinstance(event, yaml.AliasEvent):
            value, size = self._anchors[event.anchor or ""]
            self._count(size)
            return value
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event, typed=depth > 1)
            self._count(len(event.value) // 64)
        else:
            value = self._collection(event, events, depth)
        self._count(1)
        if isinstance(event, yaml.NodeEvent) and event.anchor:
            self._anchors[event.anchor] = (value, self._values - before)
        return value

    def _collection(self, start: yaml.Event, events: Iterator[yaml.Event], depth: int) -> Any:
        items = []
        while not isinstance(event := next(events), yaml.CollectionEndEvent):
            items.append(self._value(event, events, depth + 1))
        if isinstance(start, yaml.SequenceStartEvent):
            return items
        mapping = mapping_of([*zip(map(str, items[::2]), items[1::2], strict=True)])
        return merged(mapping.pop("<<"), mapping) if isinstance(mapping.get("<<"), dict) else mapping

    def _too_deep(self) -> RejectedError:
        return RejectedError("too-deep", self._line, f"The frontmatter nests past {self._deepest} levels.")

    def _count(self, values: int) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            raise RejectedError("too-large", self._line, f"Aliases expand past {MAX_VALUES:,} values.")


def _scalar(event: yaml.ScalarEvent, *, typed: bool) -> Any:
    if event.style:
        return event.value
    if event.tag and event.tag.startswith("!"):
        return f"{event.tag} {event.value}".strip()  # `!Bash` is a negation, which must not be lost
    if event.value in _NULLS:
        return None
    if typed and _JSON_LITERAL.fullmatch(event.value):
        return json.loads(event.value.lower())
    return event.value
