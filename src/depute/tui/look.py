"""Colours, signs and figures. Each status has a sign as well as a colour, so none depends on colour."""

from dataclasses import replace

from rich.style import Style
from textual.theme import BUILTIN_THEMES

from depute.core.agent import Color
from depute.core.receipt import Bill
from depute.views.board import Activity, Standing

_ANSI = BUILTIN_THEMES["ansi-dark"]
THEME = replace(
    _ANSI,
    name="depute",
    variables=_ANSI.variables
    | {
        "border": "ansi_blue",
        "border-blurred": "ansi_bright_black",
        "block-cursor-foreground": "ansi_default",
        "block-cursor-background": "ansi_default",
        "block-cursor-text-style": "reverse",
        "input-cursor-foreground": "ansi_default",
        "input-cursor-background": "ansi_default",
        "input-cursor-text-style": "reverse",
    },
)
"""The terminal's own colours, so that it suits a light background as well as a dark one."""

SIGNS: dict[Standing, tuple[str, str]] = {
    "queued": ("\u25cb", "dim"),
    "running": ("\u25cf", "blue"),
    "completed": ("\u2713", "green"),
    "partial": ("\u25d0", "yellow"),
    "failed": ("\u2717", "red"),
    "cancelled": ("\u25a0", "dim"),
    "interrupted": ("\u25a0", "yellow"),
}
"""The sign of each status, and its style."""

_COLORS: dict[Color | None, str] = {"purple": "magenta", "orange": "dark_orange", "pink": "hot_pink"}


def style_of(agent: Activity) -> Style:
    return Style(color=_COLORS.get(agent.color, agent.color), bold=True)


def tokens(count: int) -> str:
    return str(count) if count < 1000 else f"{count / 1e3:.1f}k" if count < 999_950 else f"{count / 1e6:.1f}M"


def cost(bill: Bill) -> str:
    if (usd := bill.cost_usd) is None:
        return "$?"
    return "<$.001" if 0 < usd < 0.001 else f"${usd:.{3 if 0 < usd < 1 else 2}f}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(int(max(0, seconds)), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"
