"""One agent file under check: what depute makes of it, and where each part is written."""

import re
from collections import Counter
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Self

from depute.core.settings import DEFAULT_LIMITS, Limits
from depute.core.text import decode, encoding_of
from depute.definitions.definition import Definition, RejectedError, Scope, Severity
from depute.definitions.document import Document, split_document
from depute.definitions.files import read_bytes
from depute.definitions.frontmatter import Entry, read_entries
from depute.definitions.keys import field_for
from depute.definitions.loading import load_claude
from depute.lint.finding import Edit, Finding
from depute.lint.rules import RULES
from depute.lint.tool_set import tools_of

_UNREAD = ("unreadable", "too-large", "too-deep", "encoding", "no-frontmatter")
WORD = re.compile(r"[\w*](?:[\w:./*-]*[\w*])?")
_KEY = re.compile(r"[\"']?([\w-]+)[\"']?\s*[:=]")


class Subject:
    def __init__(self, definition: Definition, data: bytes | None = None) -> None:
        """`data` is what it was loaded from. Without it, the file is read again."""
        assert definition.path
        self.definition = definition
        self.file = definition.path
        self.path = str(definition.path)
        self.agent = definition.agent
        self.limits = definition.limits
        self.is_claudes = definition.format == "claude"
        self.in_plugin = definition.scope == "plugin"
        self._tools = tools_of(self.agent)
        self.allowed, self.denied = self._tools.allowed, self._tools.denied
        self.data = b""
        self.document: Document | None = None
        self.entries: list[Entry] = []
        rules = {problem.rule for problem in definition.problems}
        self.is_valid_yaml = "invalid-yaml" not in rules
        if rules.isdisjoint(_UNREAD):
            with suppress(RejectedError):
                self.data = read_bytes(self.file, self.limits) if data is None else data
        self.text = decode(self.data, "replace")
        with suppress(RejectedError):
            self.document = split_document(self.text, self.limits)
            self.entries = read_entries(self.document.frontmatter, self.document.first_line, self.limits)[0]
        self.fields = {field_for(entry.key): entry for entry in self.entries}
        """The last entry for each field, however its key is spelt."""
        self.keys = {entry.key: entry for entry in self.entries}
        self._words: dict[int, dict[str, int]] = {}

    @classmethod
    def of(cls, path: Path, scope: Scope, data: bytes | None = None, limits: Limits = DEFAULT_LIMITS) -> Self:
        """A file in Claude's format, as it is or as it would be with `data`."""
        with suppress(RejectedError):
            data = read_bytes(path, limits) if data is None else data
        return cls(load_claude(path, scope, data, limits), data)

    @cached_property
    def entry_on(self) -> dict[int, Entry]:
        return {entry.line: entry for entry in self.entries}

    @cached_property
    def times_set(self) -> Counter[str | None]:
        return Counter(field_for(entry.key) for entry in self.entries)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def front_lines(self) -> range:
        if not self.document:
            return range(0)
        first = self.document.first_line
        return range(first, first + len(self.document.frontmatter.removesuffix("\n").split("\n")))

    @property
    def is_wide(self) -> bool:
        return not encoding_of(self.data).startswith("utf-8")

    def has(self, tool: str) -> bool:
        """By its two lists of tools."""
        return self._tools.has(tool)

    def span(self, entry: Entry) -> range:
        """The lines of an entry, without the blank lines and comments that follow it."""
        end = self._ends[entry.line]
        while end - 1 > entry.line and self.lines[end - 2].lstrip()[:1] in ("", "#"):
            end -= 1
        return range(entry.line, end)

    @cached_property
    def _ends(self) -> dict[int, int]:
        starts = sorted(self.entry_on)
        return dict(zip(starts, [*starts[1:], self.front_lines.stop], strict=False))

    def line_of(self, field: str, word: str = "") -> int:
        """Where a field is set, or the line of its value that has `word`. 1 where it is not set."""
        if not (entry := self.fields.get(field)):
            return 1 if self.document else self._line_outside_yaml(field)
        return self.line_in(entry, word) if word else entry.line

    def line_in(self, entry: Entry, word: str) -> int:
        if entry.line + 1 in self.entry_on or len(span := self.span(entry)) == 1:
            return entry.line
        if entry.line not in self._words:
            found = ((each, WORD.findall(self.code_on(each))) for each in reversed(span))
            self._words[entry.line] = {word: number for number, words in found for word in words}
        return self._words[entry.line].get(word, entry.line)

    def code_on(self, number: int) -> str:
        """A line of the frontmatter, up to its comment."""
        return re.split(r"(?:^|\s)#", self.lines[number - 1], maxsplit=1)[0]

    def _line_outside_yaml(self, field: str) -> int:
        keys = ((number, _KEY.match(line)) for number, line in enumerate(self.lines, 1))
        return next((number for number, key in keys if key and field_for(key[1]) == field), 1)

    def line_in_prompt(self, offset: int) -> int:
        assert self.agent
        prompt = self.agent.prompt
        start = self.text.rfind(prompt)
        if start < 0:  # TOML's escapes make the prompt differ from its text.
            start = max(0, self.text.find(prompt.partition("\n")[0]))
        return min(len(self.lines), self.text.count("\n", 0, start) + prompt.count("\n", 0, offset) + 1)

    def finding(
        self, rule: str, line: int, message: str, edit: Edit | None = None, severity: Severity | None = None
    ) -> Finding:
        return Finding(self.path, line, rule, severity or RULES[rule].severity, message, edit)

    def replacing(self, number: int, old: str, new: str) -> Edit | None:
        """Changes a word where it stands once on a line, outside its comment."""
        line, matches = self.lines[number - 1], list(whole(old).finditer(self.code_on(number)))
        if len(matches) != 1:
            return None
        return Edit(number, 1, (line[: matches[0].start()] + new + line[matches[0].end() :],))


def whole(word: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w-]){re.escape(word)}(?![\w-])")
