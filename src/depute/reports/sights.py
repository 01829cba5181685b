"""What an agent was shown, and which lines of which files that was."""

import fnmatch
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from os.path import isdir, lexists
from pathlib import Path

from msgspec import Struct

from depute.reports.places import PATH, SPAN, file_name

_MAX_FILE_BYTES = 2_000_000
_MAX_PATH_CHARS = 1024

# Grep, compilers and tracebacks: `a.py:3`, `a.ts(3,1)`, `"a.py", line 3`, `a.php on line 3`, `a.cs:line 3`.
_SIGHTINGS = (
    re.compile(rf"""{PATH}(?::L?|#L|\(|["'`]?[,: ] ?(?:on |at |\()?lines? ){SPAN}"""),
    re.compile(rf"ines? {SPAN} (?:of|in) `?{PATH}"),
)
_MAY_HOLD_SIGHTING = re.compile(r"\d(?:(?<=[:(L]\d)|(?<=ine \d)|(?<=ines \d))")
# Grep's `a.py-3-code`, where the name may hold a number too: `step-1-a.py-3-code`.
_CONTEXT_LINE = re.compile(r"\n(\S{1,300}?)-(\d{1,9})-(?![\w/-]{1,80}+\.[\w.]{1,20}+-\d)")
_NUMBERED_LINE = re.compile(r"\n *+(\d{1,9})(?:[\t:-]| +[|\u2502])")
_BLAMED_LINE = re.compile(r" (\d{1,9})\) ")
_HEADED_LINES = re.compile(r"\n(\S++)((?:\n *+\d++[:-].*+|\n--)++)")
_DIFF = re.compile(r"\n(?:--- (?:a/)?(.+)\n\+\+\+ |\+\+\+ )(?:b/)?(.+)|\n@@ -(\S+) \+(\S+) @@")
_HUNK_SIDE = re.compile(r"(\d{1,9})(?:,(\d{1,9}))?")
_GLOB = re.compile(r"(?<!\S)[\w./-]{0,300}+\*[\w.-]{0,40}+(?!\S)")
_REDIRECTION = re.compile(rf"""(?:(?<![-=>])>>?|\btee(?: -a)?) *["']?{PATH}""")


class Sight(Struct, frozen=True):
    """Text that an agent was shown, and the call that produced it."""

    tool: str
    subject: str
    text: str


def text_of(path: Path) -> str:
    """The start of a regular file, or nothing."""
    with suppress(OSError, ValueError):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                return file.read(_MAX_FILE_BYTES).decode(errors="replace")
    return ""


def written_by(command: str) -> list[str]:
    """The files that a command sends its output to."""
    return _REDIRECTION.findall(command)[:50]


def span_of(first: str, last: str | None = None) -> range:
    return range(int(first), max(int(first), int(last or first)) + 1)


def lines_shown(sight: Sight, names: Collection[str], cwd: Path) -> Iterator[tuple[str, range]]:
    """The lines that `sight` shows or points at, in files called one of `names`."""
    text = f"\n{sight.text}"
    found = (each for each in _lines_with_paths(text) if len(each[0]) <= _MAX_PATH_CHARS)
    yield from (each for each in found if file_name(each[0]) in names)
    if sight.tool == "Bash":
        globs = (glob.rpartition("/") for glob in _GLOB.findall(sight.subject)[:50])
        matched = (
            f"{folder}{slash}{name}" for folder, slash, last in globs for name in fnmatch.filter(names, last)
        )
        real = (path for path in matched if _could_match(path, sight.subject, cwd))
        for path in {*re.findall(PATH, sight.subject)[:50], *real}:
            if file_name(path) in names:
                shown = _numbered(text) or _unnumbered(sight, cwd / path)
                yield from ((path, lines) for lines in shown)
    elif file_name(sight.subject) in names:
        yield from ((sight.subject, lines) for lines in _numbered(text))


def _could_match(path: str, command: str, cwd: Path) -> bool:
    """A pattern finds only files that exist. After `cd`, there is no telling where it looked."""
    return lexists(cwd / path) or not isdir((cwd / path).parent) or bool(re.search(r"\bcd ", command))


def _lines_with_paths(text: str) -> Iterator[tuple[str, range]]:
    likely = "\n".join(filter(_MAY_HOLD_SIGHTING.search, text.split("\n")))
    for pattern in _SIGHTINGS:
        yield from ((each["path"], span_of(each["first"], each["last"])) for each in pattern.finditer(likely))
    yield from ((path, span_of(line)) for path, line in _CONTEXT_LINE.findall(text))
    yield from ((path, lines) for path, body in _HEADED_LINES.findall(text) for lines in _numbered(body))
    paths = ["", ""]
    for old, new, *sides in _DIFF.findall(text):
        if new:
            paths = [(old or new).partition("\t")[0], new.partition("\t")[0]]
        for path, side in zip(paths, map(_HUNK_SIDE.match, sides), strict=True):
            if side:
                yield path, range(int(side[1]), int(side[1]) + int(side[2] or 1))


def _numbered(text: str) -> list[range]:
    runs: list[range] = []
    for line in map(int, _NUMBERED_LINE.findall(text)):
        first = runs.pop().start if runs and runs[-1].stop == line else line
        runs.append(range(first, line + 1))
    return runs


def _unnumbered(sight: Sight, path: Path) -> list[range]:
    """Where output has no column of line numbers, the command tells which lines they are."""
    command, count = sight.subject, sight.text.count("\n") + 1
    if "blame" in command:
        return [span_of(line) for line in _BLAMED_LINE.findall(sight.text)]
    if spans := re.findall(r"\b(\d{1,9})(?:,(\d{1,9}))?p\b", command):
        return [span_of(*span) for span in spans]
    if start := re.search(r"\btail (?:-n ?)?\+(\d{1,9})", command):
        return [range(int(start[1]), int(start[1]) + count)]
    if re.search(r"\btail\b", command):
        head = re.search(r"\bhead -(?:n ?)?(\d{1,9})", command)
        last = int(head[1]) if head else len(text_of(path).splitlines())
        return [range(last - count + 1, last + 1)]
    return [range(1, count + 1)] if re.search(r"\b(?:cat|head|sed)\b|\bshow \S{0,99}:", command) else []
