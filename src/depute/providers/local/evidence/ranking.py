"""Orders the lines that searches found by how well each answers the task."""

import math
import re
from collections.abc import Iterable, Mapping

from depute.providers.local.evidence import words
from depute.providers.local.evidence.clues import Clues
from depute.providers.local.evidence.source import Line

# Scores are in points. A keyword in a name is worth between one and two.
_CLOSE = 0.5
_FAR = 2

_LITERAL = re.compile(r"=\s*(-?\d|[bru]?[\"']|true\b|false\b)", re.I)
_NUMBER = re.compile(r"=\s*-?\d")


class Ranker:
    def __init__(self, clues: Clues, found: Iterable[Line]) -> None:
        self._clues = clues
        names = [words.split(name) for name in {line.defines or "" for line in found}]
        # A keyword that many names contain says less about any of them.
        self._weights = {
            keyword: 1 + 1 / math.log(math.e + sum(words.mentions(name, keyword) for name in names))
            for keyword in clues.keywords
        }

    def best(self, lines: Iterable[Line], count: int, scopes: Mapping[Line, Line]) -> list[Line]:
        """Up to `count` lines, best first, without those far behind the best."""
        scores = {line: self._score(line, scopes.get(line)) for line in lines}
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)[:count]
        return [line for line in ranked if scores[line] >= scores[ranked[0]] - _FAR]

    def contenders(self, lines: Iterable[Line], count: int, scopes: Mapping[Line, Line]) -> list[Line]:
        """The best lines, without those that say less of what was asked: a small model often picks one."""
        first, *others = self.best(lines, count, scopes)
        if self._clues.names:
            return [first, *others]
        close = self._score(first, scopes.get(first)) - _CLOSE
        needed = self._keywords_in(first.text)
        return [first] + [
            line
            for line in others
            if self._keywords_in(line.text) >= needed or self._score(line, scopes.get(line)) >= close
        ]

    def is_on_the_mark(self, line: Line) -> bool:
        """One word in common with a longer question is likely chance."""
        if self._clues.names or self._is_named_for_the_question(line):
            return True
        return self._keywords_in(f"{line.path} {line.text}") >= min(2, len(self._weights))

    def _is_named_for_the_question(self, line: Line) -> bool:
        """As `TIMEOUT` is for "the default request timeout": it says nothing else, and lacks one word."""
        name = words.split(line.defines or "")
        lacking = [each for each in self._weights if each != "default" and not words.mentions(name, each)]
        is_local = line.indent > 0 and not line.opens_scope
        return bool(name) and not is_local and not self._unasked(name) and len(lacking) <= 1

    def _unasked(self, name: list[str]) -> int:
        return sum(not any(words.mentions([word], each) for each in self._weights) for word in name)

    def _keywords_in(self, text: str) -> int:
        return sum(words.mentions(words.split(text), keyword) > 0 for keyword in self._weights)

    def _score(self, line: Line, scope: Line | None) -> float:
        score = self._relevance(line, scope) - 4 * line.is_aside
        score += 3 * any(line.path.endswith(file) for file in self._clues.files)
        if self._clues.want == "uses":
            return score + 3 * any(re.search(rf"\b{name}\(", line.text) for name in self._clues.names)
        if not line.defines:
            return score - (self._clues.want == "value")
        is_local = not line.opens_scope and line.indent > 0 and not (scope and scope.opens_type)
        if self._clues.want == "value":
            literal = bool(_LITERAL.search(line.text)) + 0.5 * bool(_NUMBER.search(line.text))
            return score + 1.5 * literal + 0.5 * line.defines.isupper() - is_local
        return score + line.opens_scope - 1.5 * is_local

    def _relevance(self, line: Line, scope: Line | None) -> float:
        name = words.split(line.defines or "")
        text = words.split(line.text)
        around = words.split(f"{line.path} {scope.defines if scope else ''}")
        score = 0.0
        for keyword, weight in self._weights.items():
            shares = ((name, 1.0), (text, 0.3 if line.defines else 0.7), (around, 0.4))
            score += weight * max(share * words.mentions(where, keyword) for where, share in shares)
        return score if self._clues.names else score - 0.4 * self._unasked(name)
