"""How an agent came to be no longer on top of its first commit."""

from typing import Literal

from depute.workspace.repository import Repository

Way = Literal["amend", "rebase", "reset", "checkout"]

_WAYS: tuple[Way, ...] = ("amend", "rebase", "reset", "checkout")
"""From the one that keeps most of the files to the one that keeps least."""


def way_off(repository: Repository, base: str) -> Way:
    entries = repository.word("log", "-g", "--no-color", "--format=%H %gs", "HEAD", "--").splitlines()
    own, previous, furthest = {base}, base, 0
    for commit, _, message in (each.partition(" ") for each in reversed(entries)):
        kind = "rebase" if message.startswith("pull") else message.partition(":")[0].partition(" ")[0]
        if kind in _WAYS and commit != previous:
            is_back = commit in own or repository.leads_to(commit, base)
            furthest = 0 if is_back else max(furthest, _WAYS.index(kind))
        own.update([] if furthest else [commit])
        previous = commit
    return _WAYS[furthest]
