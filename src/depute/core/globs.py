"""Patterns for paths and names."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

MAX_EXPANSIONS = 256


def expand_braces(pattern: str) -> list[str]:
    """`*.{a,b}` as `*.a` and `*.b`. Raises `ValueError` when there would be too many."""
    done: list[str] = []
    pending = [pattern]
    while pending:
        if len(done) + len(pending) > MAX_EXPANSIONS:
            raise ValueError(f"{pattern!r} stands for more than {MAX_EXPANSIONS} patterns")
        each = pending.pop()
        if braces := re.search(r"\{([^{}]*)\}", each):
            pending += [
                each[: braces.start()] + choice + each[braces.end() :] for choice in braces[1].split(",")
            ]
        else:
            done.append(each)
    return done[::-1]


def expand_widely(pattern: str) -> Iterator[str]:
    """Like `expand_braces`, and takes `[id]` both as a class and as a name that web frameworks write."""
    for each in expand_braces(pattern):
        yield each
        if "[" in each and "\\" not in each:
            yield each.replace("[", "\\[")


def escaped(name: str) -> str:
    """A pattern that matches `name`, if its braces will not be expanded."""
    return re.sub(r"[*?\[\\]", r"\\\g<0>", name)


def literally(name: str) -> str:
    """A pattern that matches `name`. Braces cannot be escaped, so any character may stand for one."""
    return re.sub("[{}]", "?", escaped(name))


def fits_stars(pattern: str, text: str) -> bool:
    """`*` is any text, and nothing else is special."""
    return fnmatchcase(text, re.sub(r"[\[?]", r"[\g<0>]", pattern))


def lineage(name: str) -> Iterator[str]:
    """A relative name, then each folder above it."""
    while name:
        yield name
        name = name.rpartition("/")[0]
