"""The text of `/help`."""

from collections.abc import Iterator, Mapping, Sequence

from depute.context.skill import Skill
from depute.core.text import one_line
from depute.views.columns import filled

_MOST_SKILLS = 30
_NAME_WIDTH = 18
_KEYS = {
    "Enter": "Send",
    "Ctrl+J": "New line",
    "Esc": "Interrupt the main agent, or stop a command",
    "Ctrl+B": "Send a foreground agent to the background",
    "Ctrl+T": "Go to the agents, and back",
    "Ctrl+O": "Show or fold details",
    "Shift+Tab": "Next permission mode",
    "Ctrl+R": "Search the history",
    "PageUp, PageDown": "Scroll",
    "Ctrl+C twice": "Leave",
}


def help_text(commands: Mapping[str, str], skills: Sequence[Skill], columns: int) -> str:
    """The commands come last, so that they are what a small screen shows."""
    listed = {f"/{each.name}": each.description for each in skills[:_MOST_SKILLS]}
    if more := len(skills[_MOST_SKILLS:]):
        listed[f"and {more:,} more"] = "Type / and a few letters"
    parts = {"Skills": listed, "Keys": _KEYS, "Commands": commands}
    return "\n".join(
        line for title, rows in parts.items() if rows for line in (title, *_lines(rows, columns))
    )


def _lines(rows: Mapping[str, str], columns: int) -> Iterator[str]:
    return (filled(f"  {one_line(name, 80):{_NAME_WIDTH}} ", about, columns) for name, about in rows.items())
