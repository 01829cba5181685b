"""Finding what path rules cover on disk. The sandbox asks before every command."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from depute.core.places import Places
from depute.permissions.paths import PathRule, folded


def covered_by(rules: Iterable[PathRule]) -> Iterator[Path]:
    """What restrictions cover now, perhaps twice. For a wide pattern, only the project is walked. Blocks."""
    walks = defaultdict[tuple[Path, Places], set[PathRule]](set)
    for rule in rules:
        places = rule.places
        project = (*{places.root, places.users.root}, *places.extra_dirs)
        for start in _starts(rule):
            if os.path.exists(start) and rule.covers(start, is_folder=os.path.isdir(start)):
                yield start
                continue
            for top in [folder for folder in project if folder.is_relative_to(start)] or [start]:
                walks[top, places].add(rule)
    for (top, places), together in walks.items():
        yield from _walk(str(top), together, places)


def _starts(rule: PathRule) -> set[Path]:
    starts, places = {start for start, _ in rule.patterns()}, rule.places
    originals = filter(None, (places.users.root if places.checkout else None, places.sent_from))
    return starts if all(starts.isdisjoint(each.parents) for each in originals) else {*starts, places.root}


def _walk(top: str, rules: set[PathRule], places: Places) -> Iterator[Path]:
    """A rule stops at a folder that it covers. The others go in, since they may cover a link there."""
    waiting = [(top, rules)]
    # An entry that is a copy's root, or a worker's, goes by another name than its own.
    roots = [*places.names_of(places.root), *places.names_of(places.users.root)]
    while waiting:
        folder, rules = waiting.pop()
        entries = _entries(folder)
        # Matching is slow, and the names in most folders show at a glance that nothing would match.
        words = folded("/".join([*roots, *places.names_of(folder), *(entry.name for entry in entries)]))
        likely = [rule for rule in rules if rule.may_cover(words)]
        for entry in entries:
            path, left = entry.path, rules
            if likely and (
                covering := {rule for rule in likely if rule.covers(path, is_folder=_is_folder(entry))}
            ):
                yield Path(path)
                left = rules - covering
            if left and entry.name != ".git" and _is_folder(entry, follow_symlinks=False):
                waiting.append((path, left))


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return list(entries)
    return []


def _is_folder(entry: os.DirEntry[str], *, follow_symlinks: bool = True) -> bool:
    try:
        return entry.is_dir(follow_symlinks=follow_symlinks)
    except OSError:
        return False
