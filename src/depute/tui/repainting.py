"""Repainting no more of a widget than has changed."""

from collections.abc import Iterable
from itertools import zip_longest

from textual.geometry import Region
from textual.widget import Widget


def refresh_changed_rows(widget: Widget, before: Iterable[object], after: Iterable[object]) -> None:
    width = widget.size.width
    for y, (old, new) in enumerate(zip_longest(before, after)):
        if old != new:
            widget.refresh(Region(0, y, width, 1))
