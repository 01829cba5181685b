"""Which look-ups a task gets: the uncommitted changes, the files that it names, or a search."""

import re
from dataclasses import replace

from depute.providers.local.evidence.clues import Clues
from depute.providers.local.evidence.search import search
from depute.providers.local.evidence.steps import Findings, Plan, Step

_DIFF = "git diff HEAD"
_LINES_BEFORE_A_NAMED_ONE = 10


def investigate(clues: Clues, tools: frozenset[str]) -> Plan[Findings]:
    if clues.is_about_changes and "Bash" in tools:
        (diff,) = yield [Step("Bash", {"command": _DIFF})]
        if "@@" in diff.content:
            return Findings(f"Output of `{_DIFF}`:\n{_numbered(diff.content)}")
    parts = []
    # A whole file is slow to read, and a question that has a name to search for does not need it.
    if "Read" in tools and not (clues.want and clues.names and "Grep" in tools):
        for path, line in clues.files.items():
            parts += yield from _named_file(path, line, may_glob="Glob" in tools)
    if not parts and "Grep" in tools and (clues.names or (clues.want and clues.keywords)):
        for want in (clues.also_wants, clues.want) if clues.also_wants else (clues.want,):
            parts.append((yield from search(replace(clues, want=want), may_read="Read" in tools)))
    if len(parts) == 1 and parts[0].admission:
        return parts[0]
    text = "\n\n".join(part.text for part in parts if part.text)
    places = tuple(place for part in parts for place in part.places)
    return Findings(f"{text}\n\nAnswer in one sentence, from these lines alone." if places else text, places)


def _named_file(path: str, line: int, *, may_glob: bool) -> Plan[list[Findings]]:
    start = {"offset": line - _LINES_BEFORE_A_NAMED_ONE} if line > _LINES_BEFORE_A_NAMED_ONE else {}
    (read,) = yield [Step("Read", {"file_path": path, **start})]
    if read.is_error and may_glob and not path.startswith(("/", "~", ".")):
        (listing,) = yield [Step("Glob", {"pattern": f"**/{path}"})]
        if matches := [each for each in listing.content.splitlines() if each.endswith(f"/{path}")]:
            path = min(matches, key=len)
            (read,) = yield [Step("Read", {"file_path": path, **start})]
    return [] if read.is_error else [Findings(f"Contents of {path}:\n{read.content}")]


def _numbered(diff: str) -> str:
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
