"""Showing folders at other paths than their own, as a copy at the path of the project that it copies."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from depute.workspace.sandbox.confinement import Isolation

_T = TypeVar("_T")


class Move(Struct, frozen=True):
    real: Path
    seen: Path


class Relocation(Struct, frozen=True):
    moves: tuple[Move, ...] = ()
    """A later one covers what an earlier one shows."""

    @classmethod
    def of(cls, root: Path, isolation: Isolation, lent: tuple[Path, ...]) -> "Relocation":
        project = isolation.project

        def moves() -> Iterator[Move]:
            yield Move(root, project)
            for outer, inner in isolation.git_folders.items():
                yield Move(inner, project / outer.relative_to(root))
            yield from (Move(folder, folder) for folder in lent)
            yield from (Move(objects, link) for link, objects in isolation.objects.items())

        return cls(tuple(moves()))

    def real(self, path: Path) -> Path:
        move = next((each for each in reversed(self.moves) if path.is_relative_to(each.seen)), None)
        return move.real / path.relative_to(move.seen) if move else path

    def seen(self, path: Path) -> Path:
        move = next((each for each in reversed(self.moves) if path.is_relative_to(each.real)), None)
        return move.seen / path.relative_to(move.real) if move else path

    def rules(self, given: Mapping[Path, _T]) -> dict[Path, _T]:
        """Each rule goes along with its folder, and nothing of the copy stays at its own path."""
        rules = dict(given)
        for move in self.moves:
            rules = {path: rule for path, rule in rules.items() if not path.is_relative_to(move.seen)}
            rules[move.seen] = next(given[each] for each in (move.real, *move.real.parents) if each in given)
            beneath = (path for path in given if move.real in path.parents)
            rules |= {move.seen / path.relative_to(move.real): given[path] for path in beneath}
        stale = {path for move in self.moves[:1] for path in rules if path.is_relative_to(move.real)}
        return {path: rule for path, rule in rules.items() if path not in stale}
