"""Comparing a report's citations and quotes with what the agent saw. That shows a source, not the truth."""

import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain
from os.path import isfile, normpath
from pathlib import Path

from depute.core.receipt import Citation
from depute.core.text import well_formed
from depute.reports.evidence import Evidence
from depute.reports.places import CITATION, FILE_NAME, PATH, file_name
from depute.reports.quotes import quotes_in
from depute.reports.sights import Sight, lines_shown, span_of, text_of

__all__ = ["Sight", "check_citations"]

# An agent that saw the middle of a function may guess at its ends.
_RANGE_SLACK = 20
_PORTS = ("3000", "3306", "5000", "5432", "6379", "8000", "8080", "8443", "8888", "9000", "27017")
_URL = re.compile(r"://\S+")
_PLANNED = (
    re.compile(rf"(?i)\b(?:create|new (?:file|module|test))\b(?: (?:a|the|new|file|at|in))*+[\s:*`]++{PATH}"),
    re.compile(rf"(?i){PATH}[\d:`* -]{{0,20}}\((?:new|to be created)\b"),
)
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')


def check_citations(
    report: str, sights: Iterable[Sight], written: Iterable[str], cwd: Path
) -> tuple[Citation, ...]:
    """Blocks. Everything in a file that the agent wrote counts as seen."""
    texts = _json_strings(report) or [report]
    prose = _URL.sub(" ", "\n".join(texts))
    cited = {match[0]: match for match in CITATION.finditer(prose) if _may_be_file(match["path"], cwd)}
    quotes = [quote for text in texts for quote in quotes_in(text)]
    if not cited and not quotes:
        return ()
    shown = [*map(_decoded, dict.fromkeys(sights))]
    own = {path: text_of(cwd / path) for path in written}
    evidence = Evidence([*(sight.text for sight in shown), *own.values()])
    found = [*_check_lines(cited, prose, shown, own, cwd)] if cited else []
    for quote in quotes:
        unseen = evidence.unseen(quote)
        if unseen == []:
            found.append(Citation(_as_written(quote[0], report), "verified", "quote"))
        found += (Citation(_as_written(line, report), "unverified", "quote") for line in unseen or ())
    return tuple(dict.fromkeys(found))


def _check_lines(
    cited: dict[str, re.Match[str]], prose: str, sights: list[Sight], own: dict[str, str], cwd: Path
) -> Iterator[Citation]:
    paths = {match["path"] for match in cited.values()}
    names = set(map(file_name, paths))
    seen: defaultdict[str, list[range]] = defaultdict(list)
    whole_files = ((path, range(1, len(text.splitlines()) + 1)) for path, text in own.items())
    for path, lines in chain(whole_files, *(lines_shown(sight, names, cwd) for sight in sights)):
        seen[path].append(lines)
    known = {path: _Lines(spans) for path, spans in _by_cited_path(paths, seen, cwd).items()}
    planned = {file_name(match["path"]) for pattern in _PLANNED for match in pattern.finditer(prose)}
    for ref, match in cited.items():
        path = match["path"]
        if known[path].support(span_of(match["first"], match["last"])):
            yield Citation(ref, "verified")
        elif file_name(path) not in planned and ("/" in path or match["first"] not in _PORTS):
            yield Citation(ref, "unverified")


def _by_cited_path(cited: set[str], seen: dict[str, list[range]], cwd: Path) -> dict[str, list[range]]:
    """A citation may leave out leading folders. So may a traceback, if the cited file exists."""
    by_tail: defaultdict[str, list[range]] = defaultdict(list)
    for path, spans in seen.items():
        for tail in _tails(normpath(cwd / path)):
            by_tail[tail] += spans
    found = {}
    for path in cited:
        tail = normpath(cwd / path if path.startswith("../") else path.rpartition(".../")[2])
        shorter = _tails(tail) if isfile(cwd / path) else []
        elsewhere = (seen.get(each, []) for each in shorter if not isfile(cwd / each))
        found[path] = [*chain(by_tail[tail], *elsewhere)]
    return found


def _tails(path: str) -> list[str]:
    return [path, *(path[gap.end() :] for gap in re.finditer("[/ ]", path))]


class _Lines:
    """The lines of one file that were seen."""

    def __init__(self, spans: Iterable[range]) -> None:
        ordered = sorted((span.start, span.stop) for span in spans if span)
        self._starts = [start for start, _ in ordered]
        self._reach = [0, *accumulate((stop for _, stop in ordered), max)]

    def support(self, span: range) -> bool:
        ends_are_near = (self._any(end - _RANGE_SLACK, end + _RANGE_SLACK) for end in (span[0], span[-1]))
        return self._any(span[0], span[-1]) and all(ends_are_near)

    def _any(self, first: int, last: int) -> bool:
        return self._reach[bisect_right(self._starts, last)] > first


def _may_be_file(path: str, cwd: Path) -> bool:
    return bool(FILE_NAME.search(file_name(path))) or isfile(cwd / path)


def _json_strings(text: str) -> list[str]:
    body = text.strip().removeprefix("```json").removesuffix("```")
    try:
        json.loads(body, strict=False)
    except (ValueError, RecursionError):
        return []
    strings = ",".join(_JSON_STRING.findall(body))
    return list(map(well_formed, json.loads(f"[{strings}]", strict=False)))


def _decoded(sight: Sight) -> Sight:
    """Functions and subagents may answer in JSON, which escapes the code inside it."""
    strings = _json_strings(sight.text)
    return Sight(sight.tool, sight.subject, "\n".join([sight.text, *strings])) if strings else sight


def _as_written(code: str, report: str) -> str:
    """In a JSON report, that is with its escapes."""
    spellings = (code, json.dumps(code, ensure_ascii=False)[1:-1], json.dumps(code)[1:-1])
    return code if code == spellings[-1] else next((each for each in spellings if each in report), code)
