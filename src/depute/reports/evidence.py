"""Looking for quoted code in what an agent saw, forgiving the ways in which people tidy a quote."""

import re
from functools import cached_property

# Characters searched for one report, which keeps the time linear. Whole lines are found without a search.
_SEARCH_BUDGET = 400_000_000

# What Read, Grep, a diff or the report itself puts before a line.
_PREFIX = re.compile(
    r"\n(?: *+\d++(?:[\t:-]| *+[|\u2502\u2192])|[^\s:]{1,300}+:\d++:|\S{1,300}?-\d++-|[+>-])"
)
_BARE_NUMBER = re.compile(r"^L?\d+[.:]?\s+")
_REMARK = re.compile(r"(?:^|\s)(?:#|//|/\*|-- |<!--|<-+ |[\u2190\u2192\u27f5]).*")
_ELISION = re.compile(r"^[\[(<]?(?:\.\.\.|\u2026)(?: [^=]*|[\])>])?$|\[(?:snip|truncated)\]|\.\.\.|\u2026")
_NEEDLESS_SPACE = re.compile(r" (?:(?<!\w )|(?!\w))")
_ASSIGNMENT = re.compile(r"(\w{1,80})(=.{1,80})")
_SIGNATURE = re.compile(r"((?:async )?(?:def|function) \w+\()(.*)")
_WORD = re.compile(r"\w+")


class Evidence:
    def __init__(self, texts: list[str]) -> None:
        self._texts = texts
        self._budget = _SEARCH_BUDGET

    def unseen(self, quote: list[str]) -> list[str] | None:
        """The lines that were never shown. None if there is no code, or the budget ran out too soon."""
        verdicts = {line: self._shows(line) for line in quote}
        unseen = [line for line, shown in verdicts.items() if shown is False]
        is_borne_out = all(verdicts.values()) and any(map(self._has_code, verdicts))
        return unseen if unseen or is_borne_out else None

    def _has_code(self, line: str) -> bool:
        """A remark or an elision alone fits any text, unless it was shown as it stands."""
        forms = _forms(line)
        is_shown = not self._lines.isdisjoint(filter(None, forms))
        return is_shown or all(_WORD.search("".join(_pieces(form))) for form in forms)

    @cached_property
    def _code(self) -> str:
        return _PREFIX.sub("\n", "\n".join(["", *self._texts]))

    @cached_property
    def _lines(self) -> set[str]:
        return set(map(str.strip, self._code.split("\n")))

    @cached_property
    def _flat(self) -> str:
        return _flatten(self._code)

    def _shows(self, line: str) -> bool | None:
        forms = _forms(line)
        if not self._lines.isdisjoint(filter(None, forms)):
            return True
        for form in forms:
            pieces = _pieces(form)
            self._budget -= len(self._flat) * len(pieces)
            if self._budget < 0:
                return None
            if all(self._holds(piece, whole_words=len(pieces) == 1) for piece in pieces):
                return True
        return False

    def _holds(self, piece: str, whole_words: bool) -> bool:
        # A quote that stops early closes what it left open.
        code = _flatten(piece).strip('"\\:{}() ')
        if code in self._flat and (not whole_words or re.search(_as_words(code), self._flat)):
            return True
        return self._holds_with_types(code)

    def _holds_with_types(self, code: str) -> bool:
        """`LIMIT = 42` is a fair quote of `LIMIT: int = 42`, and `def f(a):` of `def f(a: int) -> int:`."""
        if parts := _ASSIGNMENT.fullmatch(code):
            return bool(re.search(rf"{parts[1]}:[^=:]{{1,40}}+{_as_words(parts[2])}", self._flat))
        if parts := _SIGNATURE.fullmatch(code):
            wanted = _WORD.findall(parts[2])
            for rest in re.findall(rf"{re.escape(parts[1])}(.{{0,600}}?\)(?::|->|{{))", self._flat):
                words = iter(_WORD.findall(rest))
                if all(word in words for word in wanted):
                    return True
        return False


def _forms(line: str) -> list[str]:
    return [*dict.fromkeys([line, _PREFIX.sub("", f"\n{line}").strip(), _BARE_NUMBER.sub("", line)])]


def _pieces(form: str) -> list[str]:
    return _ELISION.split(_REMARK.sub("", form))


def _as_words(code: str) -> str:
    """`LIMIT = 4` is not in `LIMIT = 42`. The start is tested last, as a literal start is fast to find."""
    start = rf"(?<!\w.{{{len(code)}}})" if _WORD.match(code) else ""
    return re.escape(code) + start + (r"\b" if _WORD.match(code[-1:]) else "")


def _flatten(code: str) -> str:
    """Without what re-wrapping changes: spaces, line breaks, separators and the style of quotation marks."""
    words = code.replace(",", " ").replace(";", " ").replace("'", '"').split()
    return _NEEDLESS_SPACE.sub("", " ".join(words))
