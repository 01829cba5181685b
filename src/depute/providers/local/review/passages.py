"""A change as plain code, since a small model takes the marks of a diff for errors of syntax."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby, pairwise
from typing import NamedTuple, Self

from depute.core.claims import CHANGE_END, CHANGE_START

_HEADING = re.compile(r"File (.*?)(?: \((?:new|deleted|renamed from .*)\))?")
_ROW = re.compile(r"(\d+) ([+ ])(.*)")
_EDIT = re.compile(r"^(?:-|\d+ \+)")
_COMMENT = re.compile(r"(?:^|\s)(?:#|//|/\*)(?:\s|$).*")
_PYTHON_COMMENT = re.compile(r'(?:^|\s)#.*|^\s*""".*')
_MOST_LINES = 40


class Row(NamedTuple):
    number: int
    text: str
    is_changed: bool
    """It is added, or it borders on lines that are removed."""


class Reading(NamedTuple):
    """What a rewrite says of a passage's changed lines. It has copied those that are in neither list."""

    mended: list[tuple[Row, str]]
    """Each with what took its place."""
    unanswered: list[Row]


@dataclass(frozen=True)
class Passage:
    path: str
    rows: tuple[Row, ...]

    @property
    def shown(self) -> str:
        return "\n".join([f"{self.path}:", "```", *(row.text for row in self.rows), "```"])

    def read(self, rewritten: str) -> Reading:
        ours = [row for row in self.rows if _code_in(row.text, self.path)]
        lines = (line for line in rewritten.splitlines() if not line.startswith(("```", f"{self.path}:")))
        theirs = [line for line in lines if _code_in(line, self.path)]
        before, after = self._essences([row.text for row in ours]), self._essences(theirs)
        matcher = SequenceMatcher(None, before, after, autojunk=False)
        if ours[1:] and not matcher.ratio():  # It wrote something else, or shifted it all.
            return Reading([], _changed(ours))
        reading = Reading([], [])
        # What is inserted or left out is seldom a repair: a guard, an example, or the end of patience.
        for kind, start, end, new_start, new_end in matcher.get_opcodes():
            if kind == "replace" and (changed := _changed(ours[start:end])):
                fix = "\n".join(line.strip() for line in theirs[new_start:new_end])
                reading.mended.append((changed[0], fix))
            if kind == "delete" or end == len(ours):  # It may have broken off within a line.
                reading.unanswered.extend(_changed(ours[start + new_end - new_start : end]))
        return reading

    def _essences(self, lines: list[str]) -> list[tuple[int, str]]:
        """Comments and spacing do not count, but for the depth of a line of Python."""
        margins = [len(line) - len(line.lstrip()) if _is_python(self.path) else 0 for line in lines]
        depths = sorted(set(margins))
        return [
            (depths.index(margin), _code_in(line, self.path))
            for margin, line in zip(margins, lines, strict=True)
        ]


@dataclass(frozen=True)
class Brief:
    notes: str
    """A reviewer's, such as the user's criteria."""
    passages: tuple[Passage, ...]
    finding: str
    """A challenger's."""
    losing_code: tuple[str, ...]
    """The files in which code is removed with none in its place. No passage shows that."""

    @classmethod
    def of(cls, task: str) -> Self:
        before, _, rest = task.partition(CHANGE_START)
        diff, _, finding = rest.partition(CHANGE_END)
        notes, losing_code = before.partition("\n\n")[2].strip(), tuple(dict.fromkeys(_losing_code(diff)))
        return cls(notes, tuple(_passages(diff)), finding.strip(), losing_code)

    @property
    def passage_at_issue(self) -> str:
        """Empty for a finding outside the change."""
        places = ((each, f" {each.path}:{row.number},") for each in self.passages for row in each.rows)
        return next((passage.shown for passage, place in places if place in self.finding), "")


def _changed(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row.is_changed]


def _is_python(path: str) -> bool:
    return path.endswith(".py")


def _code_in(line: str, path: str) -> str:
    code = (_PYTHON_COMMENT if _is_python(path) else _COMMENT).sub("", line)
    return "".join(code.split()).replace("'", '"')


def _losing_code(diff: str) -> Iterator[str]:
    path = ""
    for is_an_edit, lines in groupby(diff.split("\n"), lambda line: bool(_EDIT.match(line))):
        if not is_an_edit:
            path = [path, *(heading[1] for heading in map(_HEADING.fullmatch, lines) if heading)][-1]
        elif {line[0] for line in lines if _code_in(_EDIT.sub("", line), path)} == {"-"}:
            yield path


def _passages(diff: str) -> Iterator[Passage]:
    path, rows = "", list[Row]()
    for above, line in pairwise(["", *diff.split("\n"), "@@"]):
        follows_removal = above.startswith("-")
        if row := _ROW.fullmatch(line):
            rows.append(Row(int(row[1]), row[3], row[2] == "+" or follows_removal))
        elif follows_removal and rows and not line.startswith("-"):
            rows[-1] = rows[-1]._replace(is_changed=True)
        heading = _HEADING.fullmatch(line)
        is_long = len(rows) >= _MOST_LINES // (2 if row and not row[3].strip() else 1)
        if rows and (heading or line == "@@" or is_long):
            yield Passage(path, tuple(rows))
            rows = []
        path = heading[1] if heading else path
