"""Path patterns."""

import re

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


def either_way(pattern: str) -> list[str]:
    """`[id]` can be a class of characters, or a name as web frameworks write it."""
    return [pattern, pattern.replace("[", "\\[")] if "[" in pattern and "\\" not in pattern else [pattern]
