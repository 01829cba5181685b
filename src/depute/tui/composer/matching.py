"""Which names a few typed letters mean."""

import heapq
import re
from collections.abc import Iterable

MOST_MATCHES = 50


def best_matches(typed: str, names: Iterable[str], *, is_fuzzy: bool = True) -> list[str]:
    """The best first: the name itself, its beginning, its last part, any part, then its letters in order.

    It looks at one name at a time, so that on a thread it never holds the interpreter for long.
    """
    wanted = typed.lower()
    # Each letter is taken where it first occurs, which leaves nothing to backtrack over.
    in_order = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, wanted))).match

    def rank(name: str) -> int | None:
        lowered = name.lower()
        if wanted not in lowered:
            return 5 if is_fuzzy and in_order(lowered) else None
        if lowered.startswith(wanted):
            return 0 if name == typed else 1
        last = lowered.rstrip("/").rpartition("/")[2]
        return 2 if last.startswith(wanted) else 3 if wanted in last else 4

    ranked = (
        (grade, name.startswith("."), name.count("/", 0, -1), len(name) * (grade > 1), name.lower(), name)
        for name in names
        if (grade := rank(name)) is not None
    )
    return [each[-1] for each in heapq.nsmallest(MOST_MATCHES, ranked)]
