"""A patch of any size, of which only the visible lines are drawn."""

from bisect import bisect_left, bisect_right
from typing import Self

from msgspec import Struct
from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from depute.core.text import printable
from depute.views.revisions import PATCH_COLOURS

_FILE_START = "diff --git "


class Patch(Struct, frozen=True):
    lines: list[str] = []
    """Safe to print."""
    width: int = 0
    starts: list[int] = []
    """The line on which each file begins."""
    headers: set[int] = set()
    """The lines between there and the file's first hunk."""
    added: int = 0
    removed: int = 0

    @classmethod
    def of(cls, raw: bytes) -> Self:
        lines = [printable(line.removesuffix("\r")).expandtabs(4) for line in _lines_of(raw)]
        starts, headers, marks, is_header = list[int](), set[int](), list[str](), False
        for number, line in enumerate(lines):
            if line.startswith(_FILE_START):
                starts.append(number)
                is_header = True
            elif is_header := is_header and not line.startswith(("@@", "#")):
                headers.add(number)
            else:
                marks.append(line[:1])
        width = max((len(line) if line.isascii() else cell_len(line) for line in lines), default=0)
        return cls(lines, width, starts, headers, marks.count("+"), marks.count("-"))

    def name_at(self, start: int) -> str:
        """As git writes it, which quotes an unusual one."""
        names = self.lines[start].removeprefix(_FILE_START)
        before, after = names[: len(names) // 2], names[len(names) // 2 + 1 :]
        return before.replace("a/", "", 1) if before.replace("a/", "b/", 1) == after else names

    def style_at(self, number: int) -> Style:
        if self.lines[number].startswith(_FILE_START):
            return Style(bold=True)
        if number in self.headers:
            return Style(dim=True)
        return Style(color=PATCH_COLOURS.get(self.lines[number][:1]))


def _lines_of(raw: bytes) -> list[str]:
    return raw.decode(errors="replace").split("\n")[:-1]


class PatchView(ScrollView, can_focus=True):
    DEFAULT_CSS = "PatchView { height: 1fr; padding-left: 1; scrollbar-size: 1 1; }"
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self.patch = Patch()

    def show(self, patch: Patch) -> None:
        self.patch = patch
        self.on_resize()
        self.refresh()

    def on_resize(self) -> None:
        """A patch that does not fit gets room at its end, so that its last file too can come to the top."""
        patch, room = self.patch, self.scrollable_content_region.height
        last = max(patch.starts[-1:], default=0) if len(patch.lines) > room else 0
        self.virtual_size = Size(patch.width, max(len(patch.lines), last and last + room))

    @property
    def file_number(self) -> int:
        """Of the file at the top, from one."""
        return max(1, bisect_right(self.patch.starts, self.scroll_offset.y))

    def go_to(self, line: int) -> None:
        self.scroll_to(0, line, animate=False, immediate=True)

    def next_file(self) -> None:
        if self.file_number < len(self.patch.starts):
            self.go_to(self.patch.starts[self.file_number])

    def previous_file(self) -> None:
        earlier = bisect_left(self.patch.starts, self.scroll_offset.y)
        self.go_to(self.patch.starts[earlier - 1] if earlier else 0)

    def render_line(self, y: int) -> Strip:
        (left, top), width, base = self.scroll_offset, self.size.width, self.visual_style.rich_style
        if (number := top + y) >= len(self.patch.lines):
            return Strip.blank(width, base)
        # A minified file is one line. Twice the cells is enough even with a mark on every letter.
        visible = self.patch.lines[number][: 2 * (left + width)]
        return Strip([Segment(visible, base + self.patch.style_at(number))]).crop_extend(
            left, left + width, base
        )
