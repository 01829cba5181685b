"""What is being written. A paste that is long, or that a terminal would obey, shows as a marker."""

import re

from msgspec import Struct

from depute.core.errors import UsageError
from depute.core.text import CONTROLS, byte_size, counted

MAX_PASTED_BYTES = 10 * 1024 * 1024
MARKER = re.compile(r"\[Paste \d+: [\d,]+ \w+\]")

_SHOWN_CHARACTERS = 2000
_SHOWN_LINES = 40
# The editor would turn these into ordinary line ends.
_SEPARATORS = re.compile("[\u2028\u2029]")


class Draft(Struct, frozen=True):
    shown: str = ""
    pastes: dict[str, str] = {}
    """By their markers."""

    @classmethod
    def of(cls, text: str) -> "Draft":
        pastes: dict[str, str] = {}
        return cls(fold(text, pastes), pastes)

    @property
    def text(self) -> str:
        return MARKER.sub(lambda marker: self.pastes.get(marker[0], marker[0]), self.shown)

    @property
    def is_safe_to_show(self) -> bool:
        return not CONTROLS.search(self.shown)

    def trimmed(self) -> "Draft":
        """Without the pastes whose markers were deleted."""
        kept = {each: self.pastes[each] for each in MARKER.findall(self.shown) if each in self.pastes}
        return Draft(self.shown, kept)

    def check_room_for(self, paste: str) -> None:
        if (size := byte_size(self.text) + byte_size(paste)) > MAX_PASTED_BYTES:
            raise UsageError(
                f"Not pasted: {size / 2**20:,.1f} MB is over {MAX_PASTED_BYTES >> 20} MB. "
                "Save it as a file, and name that."
            )


def fold(text: str, pastes: dict[str, str]) -> str:
    """What to show for `text`. Where that is a marker, `pastes` gains it."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")  # Terminals send a line end as CR.
    lines = text.count("\n") + (not text.endswith("\n"))
    is_short = len(text) <= _SHOWN_CHARACTERS and lines <= _SHOWN_LINES
    if is_short and not any(each.search(text) for each in (CONTROLS, _SEPARATORS, MARKER)):
        return text
    size = counted(lines, "line") if lines > 1 else counted(len(text), "character")
    number = len(pastes) + 1
    while (marker := f"[Paste {number}: {size}]") in pastes:
        number += 1
    pastes[marker] = text
    return marker
