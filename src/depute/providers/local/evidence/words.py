"""Reduces prose and identifiers to comparable words."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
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


def mentions(words: list[str], keyword: str) -> bool:
    """Whether one of `words` is `keyword`, a synonym, or a compound of it such as `poolsize`."""
    return any(
        stem(word) == spelling
        or (len(spelling) > 3 and (word.startswith(spelling) or stem(word).endswith(spelling)))
        for spelling in spellings(keyword)
        for word in words
    )
