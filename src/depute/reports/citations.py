"""Comparing each `path:line` in a report with what the agent saw. That shows a source, not the truth."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct

from depute.core.receipt import Citation

_PATH = r"(?<![\w./@~+-])(?P<path>[\w./@~+-]{1,300}+)"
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


def check_citations(report: str, sights: Iterable[Sight], written: Iterable[str]) -> tuple[Citation, ...]:
    cited = {
        match[0]: match
        for match in _CITATION.finditer(_URL.sub(" ", report))
        if _NAMES_A_FILE.search(match["path"]) and not _NAMES_A_HOST.search(match["path"])
    }
    if not cited:
        return ()
    seen: defaultdict[str, list[tuple[str, range]]] = defaultdict(list)
    everything = ((path, range(1, 10**9)) for path in written)
    for path, lines in (*everything, *(found for sight in sights for found in _lines_in(sight))):
        seen[_file_name(path)].append((path, lines))

    def was_seen(path: str, line: int) -> bool:
        return any(line in lines and _same_file(path, other) for other, lines in seen[_file_name(path)])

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
    names = filter(_NAMES_A_FILE.search, re.findall(r"[\w./@~+-]+", sight.subject)[:50])
    yield from ((name, lines) for name in names for lines in shown)


def _one(line: str) -> range:
    return range(int(line), int(line) + 1)


def _file_name(path: str) -> str:
    return re.split("[/ ]", path)[-1]


def _same_file(cited: str, seen: str) -> bool:
    """One may be relative and the other absolute, and a citation loses what precedes a space in a name."""
    shorter, longer = sorted((cited.removeprefix("./"), seen.removeprefix("./")), key=len)
    return longer == shorter or longer.endswith((f"/{shorter}", f" {shorter}"))
