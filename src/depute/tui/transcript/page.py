"""A transcript as rows, walked from any place, so that nothing depends on its whole height."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from textual.cache import LRUCache

from depute.tui.transcript.entries import Typesetter
from depute.tui.transcript.pieces import Gap, Piece
from depute.tui.transcript.pulse import pulse
from depute.tui.transcript.rows import Row
from depute.views.board import Activity, Board
from depute.views.transcript import Call, End, Transcript

_CACHED_PIECES = 300
_BITS = 20


class Place(NamedTuple):
    entry: int
    piece: int = 0
    row: int = 0

    @property
    def number(self) -> int:
        """Stands for a line number in Textual's selections, which only compare those."""
        return (self.entry << _BITS | self.piece) << _BITS | self.row

    @classmethod
    def of(cls, number: int) -> "Place":
        rest, row = divmod(number, 1 << _BITS)
        return cls(*divmod(rest, 1 << _BITS), row)


class Page:
    def __init__(self, transcript: Transcript, board: Board) -> None:
        self.width = 80
        self._transcript = transcript
        self._typesetter = Typesetter(transcript.entries, board, None)
        self._laid_out: LRUCache[tuple[int, int], tuple[Piece, int, list[Row]]] = LRUCache(_CACHED_PIECES)
        self._pieces: dict[int, Sequence[Piece]] = {}
        self._open_calls: set[int] = set()
        """Those among `_pieces` whose look depends on more than their entry."""
        self._count = 0
        self._last_end = -1
        self._pulse: Piece | None = None
        self._circumstances: object = None
        self._shows_details = False
        self._exceptions: set[int] = set()
        """The entries that were clicked."""

    def catch_up(self, agent: Activity | None, now: float) -> bool:
        """Whether anything may look different."""
        entries, changed = self._transcript.entries, self._transcript.changed
        for index in range(self._count, len(entries)):
            self._last_end = index if isinstance(entries[index], End) else self._last_end
        self._typesetter.agent, self._count = agent, len(entries)
        self._pulse = pulse(agent, entries, now)
        children = agent.children if agent and self._open_calls else []
        started = sum(bool(each.name) for each in children)
        circumstances = self._count, agent and agent.is_at_work, started, self._pulse
        if circumstances == self._circumstances and not changed:
            return False
        for index in changed | self._open_calls:
            self._pieces.pop(index, None)
        changed.clear()
        self._open_calls, self._circumstances = set(), circumstances
        return True

    def toggle_all(self) -> None:
        self._shows_details = not self._shows_details
        self._exceptions.clear()
        self._pieces.clear()

    def toggle(self, index: int) -> None:
        self._exceptions ^= {index}
        self._pieces.pop(index, None)

    def _pieces_of(self, index: int) -> Sequence[Piece]:
        if index >= self._count:
            return [Gap(), self._pulse] if self._pulse and index == self._count else []
        if index not in self._pieces:
            is_unfolded = self._shows_details != (index in self._exceptions)
            self._pieces[index] = self._typesetter.pieces(
                index, is_unfolded=is_unfolded, last_end=self._last_end
            )
            entry = self._transcript.entries[index]
            if isinstance(entry, Call) and (not entry.result or entry.effects.launched):
                self._open_calls.add(index)
        return self._pieces[index]

    def _rows(self, index: int, number: int) -> list[Row]:
        """Cached by place, so that a piece that grows replaces its earlier self."""
        piece, known = self._pieces_of(index)[number], self._laid_out.get((index, number))
        if not known or known[:2] != (piece, self.width):
            self._laid_out.discard((index, number))
            known = self._laid_out[index, number] = piece, self.width, piece.rows(self.width)
        return known[2]

    def nearest(self, place: Place) -> Place:
        """For a place that folding, or another width, may have taken away."""
        pieces = self._pieces_of(place.entry)
        if place.piece >= len(pieces):
            return Place(place.entry)
        last = len(self._rows(place.entry, place.piece)) - 1
        return place._replace(row=max(0, min(place.row, last)))

    def down_from(self, start: Place) -> Iterator[tuple[Place, Row]]:
        for entry in range(start.entry, self._count + 1):
            pieces = self._pieces_of(entry)
            for piece in range(start.piece if entry == start.entry else 0, len(pieces)):
                for number, row in enumerate(self._rows(entry, piece)):
                    if (place := Place(entry, piece, number)) >= start:
                        yield place, row

    def up_from(self, end: Place | None) -> Iterator[tuple[Place, Row]]:
        """The rows before `end`, or all, last first."""
        end = end or Place(self._count + 1)
        for entry in reversed(range(end.entry + 1)):
            pieces = self._pieces_of(entry)
            for piece in reversed(
                range(min(len(pieces), end.piece + 1) if entry == end.entry else len(pieces))
            ):
                rows = self._rows(entry, piece)
                for number in reversed(range(len(rows))):
                    if (place := Place(entry, piece, number)) < end:
                        yield place, rows[number]

    def text_between(self, start: Place, column: int, end: Place, end_column: int | None) -> str:
        """Without margins, and with wrapped lines whole again."""
        parts = []
        for place, row in self.down_from(start):
            if place > end:
                break
            text = row.text.plain[column if place == start else 0 : end_column if place == end else None]
            parts.append(text if row.runs_on or place == end else f"{text}\n")
        return "".join(parts)
