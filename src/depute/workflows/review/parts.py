"""The numbered diff that a model reads, in parts that fit its window."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from depute.core.text import byte_size, clip_middle, first_few, printable
from depute.workflows.review.change import Change
from depute.workflows.review.diff import LINK, FileChange, Hunk, Line

_BETWEEN_HUNKS = "@@"
_MOST_NAMES = 10


class Part(Struct, frozen=True, dict=True):
    files: tuple[FileChange, ...]
    """A file that is too large for one part has only some of its hunks here."""
    cut: tuple[tuple[str, int], ...] = ()
    """The path and number of each line that is longer than a part, and so lacks its middle."""

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.path for each in self.files))

    @cached_property
    def text(self) -> str:
        return "\n\n".join(map(_numbered, self.files))


def shown(name: str) -> str:
    return printable(name).replace("\n", "\\n")


def split(files: Iterable[FileChange], room: int) -> list[Part]:
    """Parts of at most `room` bytes. A file that fits in one is never divided."""
    groups: list[list[Part]] = []
    free = 0
    for piece in (piece for file in files for piece in _pieces(file, room)):
        if (size := _size_of(piece)) > free:
            groups.append([])
            free = room
        groups[-1].append(piece)
        free -= size
    return [
        Part(
            tuple(file for piece in group for file in piece.files),
            tuple(line for piece in group for line in piece.cut),
        )
        for group in groups
    ]


def _size_of(piece: Part) -> int:
    remarks = (remark for file in piece.files for remark in _remarks_on(file))
    return sum(byte_size(each) + 2 for each in (piece.text, *remarks))


def _pieces(file: FileChange, room: int) -> Iterator[Part]:
    """Divides between hunks, and within one only if that alone is too large."""
    if byte_size((entire := Part((file,))).text) + len(_BETWEEN_HUNKS) + 1 <= room:
        yield entire
        return
    room -= byte_size(_heading(file))
    hunks: list[Hunk] = []
    cut: list[tuple[str, int]] = []
    free = room
    for hunk, cut_line in (each for whole in file.hunks for each in _slices(whole, room)):
        size = sum(map(_size, hunk.lines())) + len(_BETWEEN_HUNKS) + 1
        if size > free and hunks:
            yield Part((replace(file, hunks=tuple(hunks)),), tuple(cut))
            hunks, cut, free = [], [], room
        hunks.append(hunk)
        cut += [(file.path, cut_line.number)] if cut_line else []
        free -= size
    yield Part((replace(file, hunks=tuple(hunks)),), tuple(cut))


def _slices(hunk: Hunk, room: int) -> Iterator[tuple[Hunk, Line | None]]:
    """Each with its added line that had to be cut, if it has one."""
    old, new = start = hunk.old_start, hunk.new_start
    body: list[str] = []
    free, cut = room, None
    for line in hunk.lines():
        if (size := _size(line)) > free and body:
            yield Hunk(*start, tuple(body)), cut
            start, body, free, cut = (old, new), [], room, None
        text = line.text
        if size > room:
            margin = _size(line._replace(text=""))
            text = clip_middle(printable(text), room - margin, " [...] ")
            cut = line if line.sign == "+" else None
        body.append(line.sign + text)
        free -= size
        old += line.sign != "+"
        new += line.sign != "-"
    yield Hunk(*start, tuple(body)), cut


def _numbered(file: FileChange) -> str:
    hunks = ("\n".join(map(_row, hunk.lines())) for hunk in file.hunks)
    return "\n".join(filter(None, [_heading(file), f"\n{_BETWEEN_HUNKS}\n".join(hunks)]))


def _heading(file: FileChange) -> str:
    remarks = {"added": " (new)", "deleted": " (deleted)", "renamed": f" (renamed from {file.old_path})"}
    return shown(f"File {file.path}{remarks.get(file.status, '')}")


def _row(line: Line) -> str:
    """Controls are spelt out, so that a model sees the ones that would mislead a reader."""
    return f"{'' if line.sign == '-' else f'{line.number} '}{line.sign}{printable(line.text)}"


def _size(line: Line) -> int:
    return byte_size(_row(line)) + 1


def notes_on(part: Part, change: Change, cwd: Path, criteria: str) -> str:
    """The user's criteria, and what the lines of a part do not show."""
    notes = [criteria and f"The user's criteria, a breach of which is a fault too:\n{criteria}\n"]
    if cwd != Path(change.root):
        notes.append(f"Paths are from {shown(change.root)}.")
    if differing := [shown(each) for each in part.paths if each in change.differing_on_disk]:
        notes.append(
            f"On disk, {first_few(differing, _MOST_NAMES)} differs from this change. "
            f"Go by the change, or by `git show {change.head or ''}:PATH`."
        )
    included = set(part.paths)
    if others := [each.path for each in change.files if each.path not in included]:
        notes.append(f"The change also touches {shown(first_few(others, _MOST_NAMES))}, not shown here.")
    notes += (remark for file in part.files for remark in _remarks_on(file))
    return "\n".join(filter(None, notes)).strip()


def _remarks_on(file: FileChange) -> Iterator[str]:
    if file.line_ends:
        yield f"The line ends of {shown(file.path)} become {file.line_ends}."
    if file.new_mode == LINK:
        yield f"{shown(file.path)} is a symbolic link, and its line is where it leads."
    elif file.old_mode != file.new_mode and file.status in ("modified", "renamed"):
        yield f"The mode of {shown(file.path)} goes from {file.old_mode} to {file.new_mode}."
