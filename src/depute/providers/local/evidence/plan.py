"""Which look-ups a task gets, and what the model is shown of their results.

A plan is a generator: it yields steps that can run together, and is sent their results.
"""

import re
from collections.abc import Generator, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from depute.core.messages import ToolResult
from depute.providers.local.evidence import words
from depute.providers.local.evidence.clues import Clues
from depute.providers.local.evidence.ranking import Ranker
from depute.providers.local.evidence.source import (
    Line,
    definition_pattern,
    enclosing,
    parse_grep,
    scope_pattern,
)

_LINES_SHOWN = 5
_LINES_WEIGHED = 8
_LINE_WIDTH = 160
_FILES_OUTLINED = 4
_OUTLINE_PAGES = 4
_LINES_OF_A_VALUE = 6
_LINES_OF_A_BODY = 30
_LINES_BEFORE_A_NAMED_ONE = 10
_NOT_PROSE = "!*.{md,rst,txt,json,lock,svg,html}"


@dataclass(frozen=True)
class Step:
    tool: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Findings:
    text: str = ""
    places: tuple[str, ...] = ()
    """Each `path:line` that a search for the answer to a question turned up."""


T = TypeVar("T")
Plan = Generator[list[Step], list[ToolResult], T]


def investigate(clues: Clues, tools: frozenset[str]) -> Plan[Findings]:
    sections = []
    if clues.is_about_changes and "Bash" in tools:
        command = "git diff HEAD"
        (diff,) = yield [Step("Bash", {"command": command})]
        if "@@" in diff.content:
            return Findings(f"Output of `{command}`:\n{number_diff(diff.content)}")
    # A whole file is slow to read, and a question that has a name to search for does not need it.
    if "Read" in tools and not (clues.want and clues.names and "Grep" in tools):
        for path, line in clues.files.items():
            sections += yield from _named_file(path, line, may_glob="Glob" in tools)
    if sections or "Grep" not in tools or not (clues.names or (clues.want and clues.keywords)):
        return Findings("\n\n".join(sections))
    return (yield from _search(clues, may_read="Read" in tools))


def _named_file(path: str, line: int, *, may_glob: bool) -> Plan[list[str]]:
    start = {"offset": line - _LINES_BEFORE_A_NAMED_ONE} if line > _LINES_BEFORE_A_NAMED_ONE else {}
    (read,) = yield [Step("Read", {"file_path": path, **start})]
    if read.is_error and may_glob and not path.startswith(("/", "~", ".")):
        (listing,) = yield [Step("Glob", {"pattern": f"**/{path}"})]
        if matches := [each for each in listing.content.splitlines() if each.endswith(f"/{path}")]:
            path = min(matches, key=len)
            (read,) = yield [Step("Read", {"file_path": path, **start})]
    return [] if read.is_error else [f"Contents of {path}:\n{read.content}"]


def _search(clues: Clues, *, may_read: bool) -> Plan[Findings]:
    if not clues.names:
        found = yield from _grep(_keyword_patterns(clues.keywords), ignore_case=True)
        if clues.want == "uses":  # the one keyword is a name that looks like a word
            exact = [
                line.defines for line in found if line.defines and words.stem(line.defines) in clues.keywords
            ]
            clues = replace(clues, names=tuple(exact[:1]))
    if clues.names:
        found = yield from _lines_naming(clues)
    if not found:
        return Findings()

    ranker = Ranker(clues, found)
    candidates = ranker.best(found, _LINES_WEIGHED, {})
    scopes = yield from _scopes(candidates)
    best = ranker.best(candidates, _LINES_SHOWN, scopes)
    entries = [_entry(line, scopes.get(line)) for line in best]
    if clues.want == "uses" and len(found) > len(best):
        entries.append(f"({len(found) - len(best)} more lines mention it.)")
    if may_read and (count := _lines_to_read(best[0], clues)):
        (read,) = yield [Step("Read", {"file_path": best[0].path, "offset": best[0].number, "limit": count})]
        if not read.is_error:
            entries.append(f"\nFrom {best[0].path}:\n{read.content}")
    heading = f"Uses of {', '.join(clues.names)}" if clues.want == "uses" else "Search results, best first"
    places = tuple(line.place for line in best) if clues.want else ()
    return Findings("\n".join([f"{heading}:", *entries]), places)


def _lines_naming(clues: Clues) -> Plan[list[Line]]:
    """Definitions or uses, whichever is wanted, and never both: a small model takes one for the other."""
    if clues.want != "uses" and (found := (yield from _grep(map(definition_pattern, clues.names)))):
        return found
    found = yield from _grep(rf"\b{name}{end}" for name in clues.names for end in (r"\(", r"\b"))
    if clues.want == "uses":
        return [
            line for line in found if line.is_code and not (line.opens_scope and line.defines in clues.names)
        ]
    return found


def _keyword_patterns(keywords: tuple[str, ...]) -> list[str]:
    """Several narrow searches, because a result is cut short in the order of paths, not of merit."""

    def any_of(chosen: Iterable[str]) -> str:
        # "limit" would find "delimiter", and "turn" every "return".
        return f"(?:{'|'.join(spelling for each in chosen for spelling in words.spellings(each))})"

    start = r"(?:\w*_|\w*(?-i:[a-z]))??"
    patterns = [definition_pattern(rf"{start}{any_of([keyword])}\w*") for keyword in keywords]
    if len(keywords) > 1:
        patterns.append(definition_pattern(rf"(?:\w*{any_of(keywords)}){{2}}\w*"))
    if len(keywords) > 2:  # a comment or a message that says the same thing
        others = {
            keyword: any_of(set_aside for set_aside in keywords if set_aside != keyword)
            for keyword in keywords
        }
        patterns.append("|".join(rf"\b{rest}.* {any_of([each])}.* {rest}" for each, rest in others.items()))
    return patterns


def _grep(patterns: Iterable[str], *, ignore_case: bool = False) -> Plan[list[Line]]:
    options = {"output_mode": "content", "glob": _NOT_PROSE, "-i": ignore_case}
    results = yield [Step("Grep", {"pattern": pattern, **options}) for pattern in patterns]
    found = (line for result in results if not result.is_error for line in parse_grep(result.content))
    return list(dict.fromkeys(found))


def _scopes(lines: list[Line]) -> Plan[dict[Line, Line]]:
    """The function or type around each line, from outlines of their files."""
    nested = [line for line in lines if line.indent]
    outlines: dict[str, list[Line]] = {}
    unfinished = list(dict.fromkeys(line.path for line in nested))[:_FILES_OUTLINED]
    for _ in range(_OUTLINE_PAGES):
        if not unfinished:
            break
        options = {"pattern": scope_pattern(), "output_mode": "content", "-o": True}
        results = yield [
            Step("Grep", {**options, "path": path, "offset": len(outlines.get(path, ()))})
            for path in unfinished
        ]
        for path, result in zip(list(unfinished), results, strict=True):
            page = [] if result.is_error else parse_grep(result.content)
            outlines.setdefault(path, []).extend(page)
            was_cut = page and len(page) < len(result.content.strip().splitlines())
            if not was_cut or all(line.number < page[-1].number for line in nested if line.path == path):
                unfinished.remove(path)
    known = (line for line in nested if line.path not in unfinished)
    return {line: scope for line in known if (scope := enclosing(line, outlines.get(line.path, [])))}


def _lines_to_read(line: Line, clues: Clues) -> int:
    if line.opens_scope and clues.want in ("behaviour", "value", None):
        return _LINES_OF_A_BODY
    return _LINES_OF_A_VALUE if clues.want == "value" and line.text.rstrip().endswith(tuple("([{=\\")) else 0


def _entry(line: Line, scope: Line | None) -> str:
    inside = f" in {'class' if scope.opens_type else 'function'} `{scope.defines}`" if scope else ""
    return f"- `{line.place}`{inside}: {line.text.strip()[:_LINE_WIDTH]}"


def number_diff(diff: str) -> str:
    """Puts its line number before each line of a diff's new side, which a small model cannot count out."""
    shown, number = [], None
    for line in diff.splitlines():
        if hunk := re.match(r"@@ -\S+ \+(\d+)", line):
            number = int(hunk[1])
        elif line.startswith("diff --git "):
            number = None
            shown.append(f"File {line.rpartition(' b/')[2]}")
        elif number is not None and line.startswith(("+", " ")):
            shown.append(f"{number} {line}")
            number += 1
        elif number is not None:
            shown.append(line)
    return "\n".join(shown)
