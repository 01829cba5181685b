"""Reduces prose and identifiers to comparable words."""

import re

_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ies|ied|ing|ed|(?<!s)s|es|e|y)$|(?<=\w{4})ers?$")

# What programmers write for what people say.
_SPELLINGS = (
    "max maximum most longest largest biggest limit cap",
    "min minimum least shortest smallest",
    "len length long",
    "size big large",
    "num number count",
    "dir directory folder",
    "config configuration",
    "env environment",
    "arg argument",
    "param parameter",
    "msg message",
    "err error",
    "auth authentication",
    "init initialize initialise",
    "temp tmp temporary",
    "db database",
    "check verify validate",
    "delete remove",
    "write written",
    "send sent",
    "build built",
)


def stem(word: str) -> str:
    stemmed = _ENDING.sub("", word.lower())
    return stemmed[:-1] if len(stemmed) > 3 and stemmed[-1] == stemmed[-2] else stemmed


_SYNONYMS = {stem(word): tuple(map(stem, group.split())) for group in _SPELLINGS for word in group.split()}


def spellings(stemmed: str) -> tuple[str, ...]:
    return _SYNONYMS.get(stemmed, (stemmed,))


def split(text: str) -> list[str]:
    """The words of a sentence, a path, or a name in any case style."""
    return [word.lower() for word in _WORD.findall(text)]


def mentions(words: list[str], keyword: str) -> float:
    """1 if one of `words` is `keyword` or a synonym, a little less for a compound such as `poolsize`."""
    stems = set(map(stem, words))
    if not stems.isdisjoint(spellings(keyword)):
        return 1
    parts = tuple(spelling for spelling in spellings(keyword) if len(spelling) > 3)
    return 0.85 * any(each.startswith(parts) or each.endswith(parts) for each in stems)
