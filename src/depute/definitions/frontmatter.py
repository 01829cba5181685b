"""Reading frontmatter as its author meant it, whether or not it is valid YAML."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from depute.core.rules import fold
from depute.core.settings import DEFAULT_LIMITS, Limits
from depute.definitions.definition import Problem
from depute.definitions.keys import PROSE, field_for, is_ambiguous
from depute.definitions.yaml_values import YamlReader

UNREADABLE = object()

_KEY_LINE = re.compile(r"[\"']?(?P<key>[^\W\d][\w -]{0,30}?)[\"']?[ \t]*(?P<mark>[:=\uff1a])(?P<rest>.*)")
# Words that begin the lines of a description's examples, where YAML sees keys.
_EXAMPLE_WORDS = frozenset({"user", "assistant", "context", "commentary", "example", "examples"})


class Entry(Struct, frozen=True):
    key: str
    line: int
    value: Any
    flaw: Literal["invalid", "cut"] | None = None
    """Why a strict reader of YAML would not get this value: it stops, or it gets only part of the text."""


class _Piece(Struct, frozen=True):
    """One entry as it was written."""

    key: str
    line: int
    value: list[str]
    """Without the comments and blank lines that follow it."""
    has_yaml_mark: bool
    """As `key: value` has, and `key:value` and `key = value` have not."""

    @property
    def is_quoted(self) -> bool:
        return "".join(self.value).lstrip().startswith(("'", '"', "|", ">"))


def read_entries(
    frontmatter: str, first_line: int, limits: Limits = DEFAULT_LIMITS
) -> tuple[list[Entry], list[Problem]]:
    entries, problems = _read(frontmatter, first_line, limits)
    return [*entries], [*problems]


@lru_cache(maxsize=1)  # The linter asks again for the file that has just been loaded.
def _read(frontmatter: str, first_line: int, limits: Limits) -> tuple[list[Entry], list[Problem]]:
    if not frontmatter:
        return [], []
    reader = YamlReader(limits)
    lines = frontmatter.split("\n")
    if (pairs := reader.pairs(frontmatter, first_line)) is not None:
        return list(_with_whole_prose([Entry(*pair) for pair in pairs], lines, first_line)), []

    bounds = pairwise([*_entry_starts(lines), len(lines)])
    entries = [_read_piece(_piece(lines[start:end], first_line + start), reader) for start, end in bounds]
    tabbed = (number for number, line in enumerate(lines, first_line) if line.startswith("\t"))
    line = next(chain((entry.line for entry in entries if entry.flaw == "invalid"), tabbed), first_line)
    problem = Problem("invalid-yaml", "info", line, "This is not valid YAML, so it was read by line.")
    return entries, [problem]


def _piece(lines: list[str], first_line: int) -> _Piece:
    match = _KEY_LINE.match(lines[0])
    assert match
    value = [match["rest"].strip(), *(line.rstrip() for line in lines[1:])]
    while len(value) > 1 and (not value[-1] or value[-1].lstrip().startswith("#")):
        value.pop()
    return _Piece(match["key"], first_line, value, match["mark"] == ":" and not match["rest"][:1].strip())


def _with_whole_prose(entries: list[Entry], lines: list[str], first_line: int) -> Iterator[Entry]:
    """Valid YAML still cuts unquoted prose at a `#`, and at a line such as `user: ...`."""
    end = 0
    starts = [entry.line - first_line for entry in entries]
    for entry, start in zip(entries, starts, strict=True):
        if start < end:
            continue
        is_prose = field_for(entry.key) in PROSE and _KEY_LINE.match(lines[start])
        if is_prose and not _piece(lines[start : start + 2], entry.line).is_quoted:
            later = (each for each in starts if each > start and not _continues_prose(lines[each]))
            end = next(later, len(lines))
            whole = _as_prose(_piece(lines[start:end], entry.line).value)
            entry = Entry(entry.key, entry.line, whole, None if _is_all_of(whole, entry.value) else "cut")
        yield entry


def _is_all_of(prose: str, value: object) -> bool:
    return isinstance(value, str | None) and (value == prose or (value or "").split() == prose.split())


def _continues_prose(line: str) -> bool:
    match = _KEY_LINE.match(line)
    if not match or field_for(match["key"]) or is_ambiguous(match["key"], match["rest"]):
        return not match
    key = match["key"]
    is_list = key == "examples" and not match["rest"].strip()
    is_a_skills = key == "context" and len(match["rest"].partition("#")[0].split()) == 1  # `context: fork`
    is_a_key = re.fullmatch(r"[a-z][\w-]*", key) or fold(key) == "disablemodelinvocation"
    return (fold(key) in _EXAMPLE_WORDS and not (is_list or is_a_skills)) or not is_a_key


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


def _read_piece(piece: _Piece, reader: YamlReader) -> Entry:
    key, value = piece.key, piece.value
    text = "\n".join(re.sub(r"^\t+", lambda tabs: "  " * len(tabs[0]), line) for line in value)
    pairs = reader.pairs(f"key: {text}\n", piece.line)
    valid = pairs is not None and len(pairs) == 1
    if field_for(key) in PROSE and not (valid and piece.is_quoted):
        entry = Entry(key, piece.line, re.sub(r"\\{1,2}n", "\n", whole := _as_prose(value)), "invalid")
        if not (pairs and piece.has_yaml_mark):
            return entry
        return replace(entry, flaw=None if _is_all_of(whole, pairs[0][2]) else "cut")
    if pairs and valid:
        return Entry(key, piece.line, pairs[0][2], None if piece.has_yaml_mark else "invalid")
    if all(line[:1] in " \t-*#]" for line in value[1:]):
        return Entry(key, piece.line, re.sub(r"(?m)(^|\s)#.*", "", text).strip(), "invalid")
    return Entry(key, piece.line, UNREADABLE, "invalid")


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
