"""Reading other tools' files into drafts."""

import re
import tomllib
from pathlib import Path
from typing import Any

from depute.core.errors import UsageError
from depute.core.json_text import parse_object, with_whole_characters
from depute.core.settings import Limits
from depute.core.toml_text import parse_toml
from depute.definitions.buried import buried_restrictions
from depute.definitions.definition import RejectedError
from depute.definitions.document import no_frontmatter
from depute.definitions.files import (
    Stamp,
    as_text,
    document_in,
    name_in,
    read_bytes,
    stamp_of,
)
from depute.definitions.foreign.draft import Draft
from depute.definitions.foreign.lines import Lines
from depute.definitions.frontmatter import Entry, read_entries
from depute.definitions.repeats import as_written, mapping_of
from depute.definitions.sources import Source

_STRING = r'(?P<string>"(?:\\.|[^"\\\n])*+"?)'
_JSON_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[}}\]])")
_LONG_STRING = re.compile(r"""(?s)("{3}|'{3}).*?(?:\1|\Z)""")
_REMOTE = re.compile(r"""kind["']?: *["']?remote|agent_card""")
_TOML_KEY = re.compile(r"""[\s\["']*+([\w-]+)""")


class Reader:
    """Remembers the state of each file before it was read."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.stamps: dict[Path, Stamp | None] = {}
        self.included = 0
        """The characters that references to files have brought in."""

    def data(self, path: Path) -> bytes:
        """Raises `RejectedError`."""
        stamp, self.stamps[path] = stamp_of(path), None  # A failure to read can pass by itself.
        data = read_bytes(path, self.limits)
        self.stamps[path] = stamp
        return data

    def draft(self, source: Source) -> Draft:
        """Never raises: for a file that cannot be read, it has no entries, and an error."""
        data = b""
        try:
            if source.fault:
                return Draft(source, problems=[source.fault])
            text = as_text(data := self.data(source.path), self.limits)
            if source.path.suffix.lower() == ".toml":
                return _toml(source, text)
            return _json(source, text) if source.kind == "settings" else _markdown(source, text, self.limits)
        except RejectedError as error:
            draft = Draft(source, problems=[error.problem])
            if source.kind == "agents" and error.problem.rule != "no-frontmatter":
                draft.name = name_in(data) or draft.name
            return draft


def _markdown(source: Source, text: str, limits: Limits) -> Draft:
    document = document_in(text, limits, may_be_plain=_may_be_plain(source))
    entries, problems = read_entries(document.frontmatter, document.first_line, limits)
    if not entries and document.frontmatter.strip():
        if source.format == "gemini" and _REMOTE.search(document.frontmatter):
            draft = Draft(source)
            draft.retire(document.first_line, "This lists remote agents, and depute runs only local ones.")
            return draft
        if not _may_be_plain(source):
            raise no_frontmatter()
        if re.search(r"(?m)^\s*[^#\s]", document.frontmatter):
            raise RejectedError(
                "bad-value", document.first_line, "The frontmatter must be `key: value` lines."
            )
    problems = [*document.problems, *problems, *buried_restrictions(document, entries)]
    return Draft(source, Lines(text), entries, problems, document)


def _may_be_plain(source: Source) -> bool:
    """To most of these tools a prompt alone is an agent. In a subfolder it is more likely a note."""
    path = source.path
    is_placed = path.parent.name in ("agents", "agent") or path.name.endswith(".agent.md")
    return (
        source.format != "gemini" and path.stem.lower() != "readme" and (is_placed or source.scope == "flag")
    )


def _toml(source: Source, text: str) -> Draft:
    try:
        values = parse_toml(text)
    except tomllib.TOMLDecodeError as error:
        reason, _, place = str(error).partition(" (at ")
        line = int(found[0]) if (found := re.search(r"\d+", place)) else text.count("\n") or 1
        raise RejectedError("unreadable", line, f"This is not valid TOML: {reason}.") from None
    except (RecursionError, ValueError):
        raise RejectedError("too-deep", 1, "The file nests too deeply, or a number is too long.") from None
    code = _LONG_STRING.sub(lambda match: "\n" * match[0].count("\n"), text)
    keys = [(_TOML_KEY.match(line), number) for number, line in enumerate(code.split("\n"), 1)]
    first_lines = {key[1]: number for key, number in reversed(keys) if key}
    entries = [Entry(key, first_lines.get(key, 1), value) for key, value in values.items()]
    return Draft(source, Lines(text), entries)


def _json(source: Source, text: str) -> Draft:
    """With comments and trailing commas."""
    for extra in (_JSON_COMMENT, _LAST_COMMA):
        text = extra.sub(lambda match: match["string"] or "\n" * match[0].count("\n") + " ", text)
    try:
        values = parse_object(with_whole_characters(text), "", mapping_of)
    except UsageError as error:
        line, reason = _placed(str(error))
        raise RejectedError("unreadable", line, reason[0].upper() + reason[1:]) from None
    lines = Lines(text)
    return Draft(source, lines, json_entries(values, lines))


def _placed(message: str) -> tuple[int, str]:
    match = re.fullmatch(r"(?s)(?::(\d+))?:? ?(.+)", message)
    assert match
    return int(match[1] or 1), match[2]


def json_entries(values: dict[str, Any], lines: Lines, *under: str) -> list[Entry]:
    """A key that is set twice has two."""
    numbers = {key: iter(lines.json_keys.get((*under, key), ())) for key in values}
    entries = [Entry(key, next(numbers[key], 1), each) for key, each in as_written(values)]
    return [each for each in entries if each.value is not None]
