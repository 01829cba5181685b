"""Reading frontmatter as its author meant it, whether or not it is valid YAML."""

import re
from itertools import pairwise
from typing import Any

from msgspec import Struct

from depute.core.rules import KNOWN_TOOLS, fold
from depute.definitions.definition import Problem, RejectedError
from depute.definitions.keys import PROSE, RESTRICTIONS, field_for
from depute.definitions.yaml_values import YamlReader

UNREADABLE = object()

_KEY_LINE = re.compile(r"[\"']?(?P<key>[^\W\d][\w -]{0,30}?)[\"']?[ \t]*(?P<mark>[:=\uff1a])(?P<rest>.*)")
_BURIED_KEY = re.compile(
    rf"[\s*-]*(?P<key>[A-Za-z][\w-]{{0,30}})\**(\s*[:=]|\s+(?i:{'|'.join(KNOWN_TOOLS)})\b|\s+\[)"
)
# Words that begin the lines of a description's examples, where YAML sees keys.
_EXAMPLE_WORDS = frozenset({"user", "assistant", "context", "commentary", "example", "examples"})


class Entry(Struct, frozen=True):
    key: str
    line: int
    value: Any


def read_entries(frontmatter: str, first_line: int) -> tuple[list[Entry], list[Problem]]:
    reader = YamlReader()
    lines = frontmatter.split("\n")
    if (pairs := reader.pairs(frontmatter, first_line)) is not None:
        return _with_whole_prose([Entry(*pair) for pair in pairs], lines, first_line), []

    starts = _entry_starts(lines)
    bounds = list(pairwise([*starts, len(lines)]))
    pieces = [_read_piece(YamlPiece(lines[start:end], first_line + start), reader) for start, end in bounds]
    entries = [entry for entry, _ in pieces]
    repaired = [span for span, (_, valid) in zip(bounds, pieces, strict=True) if not valid]
    unparsed = [range(starts[0] if starts else len(lines)), *(range(a + 1, b) for a, b in repaired)]
    present = {field_for(entry.key) for entry in entries}
    for index in (index for span in unparsed for index in span):
        _check_for_buried_restriction(lines[index], first_line + index, present)
    line = first_line + (repaired[0][0] if repaired else 0)
    return entries, [Problem("invalid-yaml", "info", line, "This is not valid YAML, so it was read by line.")]


class YamlPiece(Struct, frozen=True):
    """The lines of one entry."""

    lines: list[str]
    line: int

    def split(self) -> tuple[str, list[str]]:
        """The key, and the lines of its value without the comments and blank lines that follow it."""
        match = _KEY_LINE.match(self.lines[0])
        assert match
        value = [match["rest"].strip(), *(line.rstrip() for line in self.lines[1:])]
        while len(value) > 1 and (not value[-1] or value[-1].lstrip().startswith("#")):
            value.pop()
        return match["key"], value


def _with_whole_prose(entries: list[Entry], lines: list[str], first_line: int) -> list[Entry]:
    """Valid YAML still cuts unquoted prose at a `#`, and at a line such as `user: ...`."""
    whole = []
    remaining = entries[::-1]
    while remaining:
        entry = remaining.pop()
        match = (
            _KEY_LINE.match(lines[entry.line - first_line]) if entry.line - first_line < len(lines) else None
        )
        if match and field_for(entry.key) in PROSE and not _is_quoted(lines, entry.line - first_line):
            while remaining and _continues_prose(lines[remaining[-1].line - first_line]):
                remaining.pop()
            end = remaining[-1].line - first_line if remaining else len(lines)
            _, value = YamlPiece(
                lines[entry.line - first_line : max(end, 1)] or [match[0]], entry.line
            ).split()
            entry = Entry(entry.key, entry.line, _as_prose(value))
        whole.append(entry)
    return whole


def _is_quoted(lines: list[str], start: int) -> bool:
    value = "\n".join(lines[start : start + 2]).partition(":")[2].lstrip()
    return value.startswith(("'", '"', "|", ">"))


def _continues_prose(line: str) -> bool:
    match = _KEY_LINE.match(line)
    if not match or field_for(match["key"]):
        return not match
    key = match["key"]
    is_list = key == "examples" and not match["rest"].strip()
    return (fold(key) in _EXAMPLE_WORDS and not is_list) or not re.fullmatch(r"[a-z][\w-]*", key)


def _entry_starts(lines: list[str]) -> list[int]:
    last_example_end = max((i for i, line in enumerate(lines) if "</example>" in line), default=-1)
    starts = []
    in_prose = in_example = False
    for index, line in enumerate(lines):
        match = _KEY_LINE.match(line)
        if match and not in_example:
            field = field_for(match["key"])
            if (field or match["mark"] == ":") and not (in_prose and _continues_prose(line)):
                starts.append(index)
                in_prose = field in PROSE
        if in_prose and ("<example>" in line or "</example>" in line):
            in_example = line.rfind("<example>") > line.rfind("</example>") and index < last_example_end
    return starts


def _read_piece(piece: YamlPiece, reader: YamlReader) -> tuple[Entry, bool]:
    """One entry, and whether it is valid YAML on its own."""
    key, value = piece.split()
    text = "\n".join(re.sub(r"^\t+", lambda tabs: "  " * len(tabs[0]), line) for line in value)
    pairs = reader.pairs(f"key: {text}\n", piece.line)
    valid = pairs is not None and len(pairs) == 1
    if field_for(key) in PROSE and not (valid and text.lstrip().startswith(("'", '"', "|", ">"))):
        return Entry(key, piece.line, re.sub(r"\\{1,2}n", "\n", _as_prose(value))), False
    if pairs and valid:
        return Entry(key, piece.line, pairs[0][2]), True
    if all(line[:1] in " \t-#]" for line in value[1:]):
        return Entry(key, piece.line, re.sub(r"(?m)(^|\s)#.*", "", text).strip()), False
    return Entry(key, piece.line, UNREADABLE), False


def _as_prose(value: list[str]) -> str:
    """Indented lines are folded, as YAML folds them. Unindented ones stay lines."""
    if re.fullmatch(r"[|>][+-]?", value[0]):
        return "\n".join(line.strip() for line in value[1:]).strip()
    text = value[0]
    for previous, line in pairwise(value):
        folded = line[:1].isspace()
        text += (" " if previous else "") + line.strip() if folded else f"\n{line}"
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] + text[-1] in ('""', "''", "\u201c\u201d") else text


def _check_for_buried_restriction(line: str, number: int, present: set[str | None]) -> None:
    match = _BURIED_KEY.match(line)
    field = field_for(match["key"]) if match else None
    if field in RESTRICTIONS and (field not in present or field == "disallowedTools"):
        message = (
            f"This line may set `{field}`, or may belong to the entry above. Write `{field}: ...` unindented."
        )
        raise RejectedError("buried-restriction", number, message)
