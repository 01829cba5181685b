"""Which of the commands that ran at once made a change. No disk is touched."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from depute.core.globs import lineage
from depute.workspace.changes.blobs import Version
from depute.workspace.changes.notices import Known
from depute.workspace.changes.record import Change

_SWEEPING = re.compile(r"\bgit\b[^;&|\n]*\b(checkout|restore|reset|stash|clean|switch|merge|rebase|pull)\b")


class Runner(Struct, kw_only=True, eq=False):
    """A command that may write."""

    agent: str
    command: str
    owned: tuple[str, ...] | None
    targets: tuple[str, ...] = ()
    """The paths that it plainly changes, as by `rm` or a redirection."""
    in_background: bool
    round: int = 0
    has_ended: bool = False

    def may_write(self, path: Path) -> bool:
        return self.owned is None or any(map(path.is_relative_to, self.owned))


def likeliest(runners: Sequence[Runner], path: Path, change: Change) -> tuple[Runner, ...]:
    """Nothing clears a command such as `git clean` of having changed a file that was there."""
    able = [each for each in runners if each.may_write(path)]
    if len(able) < 2:
        return tuple(able)
    names = set(lineage(str(path)))
    likely = _narrowed(able, lambda each: not names.isdisjoint(each.targets))
    likely = _narrowed(likely, lambda each: not each.in_background)
    return tuple(
        each for each in able if each in likely or (change.before and _SWEEPING.search(each.command))
    )


def likeliest_in_git(runners: Sequence[Runner]) -> tuple[Runner, ...]:
    return _narrowed([each for each in runners if each.owned is None], lambda each: "git" in each.command)


def _narrowed(runners: Sequence[Runner], is_likely: Callable[[Runner], bool]) -> tuple[Runner, ...]:
    return tuple(filter(is_likely, runners)) or tuple(runners)


def unexplained(
    changes: Sequence[Change], known: Sequence[Known], unchanged: Mapping[str, Version | None], since: float
) -> Iterator[tuple[float, Change]]:
    """What differs between two snapshots, less the `known` steps of that stretch, with when it was done.

    `unchanged` has what both snapshots hold of a known step's file, where they agree.
    """
    whole = {path: Change(path, version, version) for path, version in unchanged.items()}
    whole |= {each.path: each for each in changes}
    reached = {path: (since, each.before) for path, each in whole.items()}
    for step in known:
        for change in (each for each in step.changes if each.path in whole):
            time, version = reached[change.path]
            if version != change.before:
                yield time, Change(change.path, version, change.before, change.private)
            reached[change.path] = math.nextafter(step.time, math.inf), change.after
    for path, (time, version) in reached.items():
        if version != whole[path].after:
            yield time, Change(path, version, whole[path].after, whole[path].private)
