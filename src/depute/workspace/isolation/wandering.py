"""Whether an agent that is no longer on top of its first commit left it, or only rewrote it."""

from collections.abc import Callable

from depute.workspace.repository import Repository


def has_left(repository: Repository, base: str, has_lost_its_files: Callable[[], bool]) -> bool:
    """An amend, a rebase or a soft reset keeps the files. A checkout or a hard reset does not."""
    entries = repository.word("log", "-g", "--no-color", "--format=%H %gs", "HEAD", "--").splitlines()
    own, how, previous = {base}, "", base
    for commit, _, message in (each.partition(" ") for each in reversed(entries)):
        kind = message.partition(":")[0]
        if kind in ("checkout", "reset") and commit != previous:
            is_back = commit in own or repository.leads_to(commit, base)
            how = "" if is_back else "checkout" if how == "checkout" else kind
        own.update([] if how else [commit])
        previous = commit
    # The reflog does not say whether a reset was hard.
    return how == "checkout" or (how == "reset" and has_lost_its_files())
