"""Comparing each `path:line` in a report with what the agent saw. That shows a source, not the truth."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from os.path import normpath
from pathlib import Path

from msgspec import Struct

from depute.core.receipt import Citation

# Web frameworks put routes in names: `app/(auth)/[id]/page.tsx`, `users.$id.tsx`.
_PATH_PIECE = r"(?:[\w./@~+$-]|\[{1,2}[\w.=-]{1,40}\]{1,2}|\([\w.-]{1,40}\)(?=/))"
_PATH = rf"(?<![\w./@~+$-])(?P<path>{_PATH_PIECE}{{1,300}}+)"
_CITATION = re.compile(rf"{_PATH}:(?P<first>\d{{1,9}})(?:[-\u2013](?P<last>\d{{1,9}}))?(?!\w|\.\d)")
_NAMES_A_FILE = re.compile(r"\.[A-Za-z]\w*$|(^|/)[A-Z]\w*file$|/[A-Za-z][\w-]*$")
_NAMES_A_HOST = re.compile(r"^[^/]*\.(com|org|net|io|dev|local|internal|test|example)$")
_URL = re.compile(r"://\S+")

_SIGHTINGS = (
    re.compile(rf"{_PATH}:(?P<line>\d{{1,9}})"),
    re.compile(r'File "(?P<path>[^"\n]+)", line (?P<line>\d{1,9})'),
)
_CONTEXT_LINE = re.compile(r"-(\d{1,9})(?=-)")
_NUMBERED_LINE = re.compile(r"(?m)^ *(\d{1,9})[\t:-]")
_DIFF = re.compile(r"(?m)^\+\+\+ (?:b/)?([^\t\n]+)|^@@ -\S+ \+(\d{1,9})(?:,(\d{1,9}))? @@")


class Sight(Struct, frozen=True):
    """Text that an agent was shown, and the call that produced it."""

    tool: str
    subject: str
    text: str


def check_citations(
    report: str, sights: Iterable[Sight], written: Iterable[str], cwd: Path
) -> tuple[Citation, ...]:
    """Blocks. Any line of a file that the agent wrote counts as seen."""
    cited = {
        match[0]: match
        for match in _CITATION.finditer(_URL.sub(" ", report))
        if _NAMES_A_FILE.search(match["path"]) and not _NAMES_A_HOST.search(match["path"])
    }
    if not cited:
        return ()
    names = {_file_name(match["path"]) for match in cited.values()}
    own = ((path, _all_lines(cwd / path)) for path in written if _file_name(path) in names)
    seen: defaultdict[str, set[range]] = defaultdict(set)
    for path, lines in chain(own, *map(_lines_in, sights)):
        seen[path].add(lines)
    by_name: defaultdict[str, list[str]] = defaultdict(list)
    for path in seen:
        by_name[_file_name(path)].append(path)

    def was_seen(path: str, line: int) -> bool:
        candidates = (seen[each] for each in by_name[_file_name(path)] if _same_file(path, each, cwd))
        return any(_one(line) in spans or any(line in span for span in spans) for spans in candidates)

    return tuple(
        Citation(ref, "verified" if was_seen(match["path"], int(match["first"])) else "unverified")
        for ref, match in cited.items()
    )


def _lines_in(sight: Sight) -> Iterator[tuple[str, range]]:
    for pattern in _SIGHTINGS:
        yield from ((match["path"], _one(match["line"])) for match in pattern.finditer(sight.text))
    yield from _diff_lines(sight.text)
    if sight.tool in ("Read", "Bash"):
        yield from _lines_of_named_files(sight)
    if sight.tool in ("Grep", "Bash"):
        for line in sight.text.split("\n"):
            head = line[:300].partition(" ")[0]
            yield from ((head[: match.start()], _one(match[1])) for match in _CONTEXT_LINE.finditer(head))


def _diff_lines(text: str) -> Iterator[tuple[str, range]]:
    path = ""
    for name, first, count in _DIFF.findall(text):
        path = name or path
        if first:
            yield path, range(int(first), int(first) + int(count or 1))


def _lines_of_named_files(sight: Sight) -> Iterator[tuple[str, range]]:
    """Output that shows a file's lines without its name, as Read, `cat` and `sed -n` do."""
    shown = [_one(number) for number in _NUMBERED_LINE.findall(sight.text)]
    if sight.tool == "Read":
        yield from ((sight.subject, lines) for lines in shown)
        return
    if not shown and re.search(r"\b(cat|head|sed)\b", sight.subject):
        span = re.search(r"(\d{1,9}),\d+p", sight.subject)
        first = int(span[1]) if span else 1
        shown = [range(first, first + sight.text.count("\n") + 1)]
    names = filter(_NAMES_A_FILE.search, re.findall(f"{_PATH_PIECE}+", sight.subject)[:50])
    yield from ((name, lines) for name in names for lines in shown)


def _one(line: str | int) -> range:
    return range(int(line), int(line) + 1)


def _all_lines(path: Path) -> range:
    try:
        with path.open("rb") as file:
            return range(1, sum(1 for _ in file) + 1)
    except OSError:
        return range(0)


def _file_name(path: str) -> str:
    return re.split("[/ ]", path)[-1]


def _same_file(cited: str, seen: str, cwd: Path) -> bool:
    """A citation may leave out leading folders, and loses what precedes a space in a name."""
    whole, tail = normpath(cwd / seen), normpath(cited)
    return whole == normpath(cwd / cited) or whole.endswith((f"/{tail}", f" {tail}"))
