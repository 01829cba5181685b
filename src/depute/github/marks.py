"""The invisible marker that begins a comment. Its keys are digests of the code that the comment is on."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from functools import cache

from depute.core.annotations import Level
from depute.github.target import Target
from depute.journal.steps import digest
from depute.workflows.review.diff import Side, lines_in
from depute.workspace.repository import Repository

_CONTEXT_LINES = 3
# Only at the very start, which no model's text and no quotation can reach.
_MARKER = re.compile(r"<!-- depute:1((?: [0-9a-f]{12})*) -->")


def key_of(*parts: object) -> str:
    return digest(*parts, size=6)


def marked(keys: Iterable[str], markdown: str) -> str:
    return f"{' '.join(['<!-- depute:1', *dict.fromkeys(keys), '-->'])}\n\n{markdown}"


def keys_in(body: str | None) -> list[str]:
    found = _MARKER.match(body or "")
    return found[1].split() if found else []


def keys_of_line(name: str, lines: list[bytes], counts: Counter[bytes], number: int) -> tuple[str, ...]:
    """Two comments are on the same code if they share a key. A line with a twin needs its neighbours."""
    if not 0 < number <= len(lines):
        return (key_of(name, number),)
    line = lines[number - 1]
    above, below = (
        lines[max(0, number - 1 - _CONTEXT_LINES) : number],
        lines[number - 1 : number + _CONTEXT_LINES],
    )
    alone = [key_of(name, line)] * (counts[line] == 1)
    return (*alone, key_of(name, "above", above), key_of(name, "below", below))


class Code:
    """Both sides of a pull request, as they were committed. Its methods block."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._clone = Repository(target.work_dir, os.environ)
        self._file = cache(self._read)

    def _commit(self, side: Side) -> str:
        return self._target.head if side == "new" else self._target.merge_base

    def length(self, path: str, side: Side) -> int:
        """In lines. 0 for a file that is not there."""
        return len(self._file(path, side)[0])

    def keys(self, path: str, side: Side, number: int, level: Level) -> tuple[str, ...]:
        return keys_of_line(f"{level}:{side}:{path}", *self._file(path, side), number)

    def _read(self, path: str, side: Side) -> tuple[list[bytes], Counter[bytes]]:
        content = self._clone.git("cat-file", "blob", f"{self._commit(side)}:{path}", accept=(0, 128))
        lines = [b"".join(each.split()) for each in lines_in(content)]
        return lines, Counter(lines)
