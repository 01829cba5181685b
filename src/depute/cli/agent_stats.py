"""The output of `depute agents stats`."""

from collections.abc import Iterator
from typing import Any

from depute.authoring.stats import AgentStats, gather_stats
from depute.cli import stored
from depute.cli.terminal import say, say_json, warn
from depute.core.text import counted, dollars, one_line
from depute.runtime.places import find_places

_HEADINGS = ("agent", "runs", "completed", "cost", "tokens read", "returned", "saved", "")
_MOST_WARNINGS = 5


def show_stats(name: str | None, *, everywhere: bool, as_json: bool) -> None:
    unread = 0

    def note(damage: str) -> None:
        nonlocal unread
        if (unread := unread + 1) <= _MOST_WARNINGS:
            warn(damage)

    found = gather_stats(stored.runs(), None if everywhere else find_places().root, note)
    if unread > _MOST_WARNINGS:
        warn(f"{counted(unread - _MOST_WARNINGS, 'more journal')} could not be read in full.")
    if name is not None:
        name = _meant(name, found)
        found = [each for each in found if each.agent == name]
    if as_json:
        say_json([_as_json(each) for each in found])
    elif found:
        say("\n".join(_table(found)))
    else:
        whose = f" of {name}" if name else ""
        warn(f"There are no runs{whose}{'.' if everywhere else ' in this project. --all counts the others.'}")


def _meant(name: str, found: list[AgentStats]) -> str:
    """The journals come first, since an agent's file may be gone."""
    if any(each.agent == name for each in found):
        return name
    from depute.runtime.setup import load_setup

    return load_setup({}).roster.find(name).name


def _as_json(stats: AgentStats) -> dict[str, Any]:
    return {
        "agent": stats.agent,
        "runs": stats.runs,
        "outcomes": stats.outcomes,
        "share_completed": stats.share_completed,
        "cost_usd": stats.cost_usd,
        "known_cost_usd": stats.known_cost_usd,
        "unpriced_runs": stats.unpriced_runs,
        "tokens_read": stats.tokens_read,
        "tokens_returned": stats.tokens_returned,
        "tokens_saved": stats.tokens_saved,
    }


def _table(found: list[AgentStats]) -> Iterator[str]:
    rows = [_HEADINGS, *map(_row, found)]
    first, *widths, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *figures, remark in rows:
        yield "  ".join([name.ljust(first), *map(str.rjust, figures, widths), remark]).rstrip()


def _row(stats: AgentStats) -> tuple[str, ...]:
    counts = [*stats.outcomes.items(), ("unpriced", stats.unpriced_runs)]
    return (
        one_line(stats.agent, 60),
        f"{stats.runs:,}",
        _percentage(stats.share_completed),
        _cost(stats),
        *(f"{tokens:,}" for tokens in (stats.tokens_read, stats.tokens_returned, stats.tokens_saved)),
        ", ".join(f"{count:,} {kind}" for kind, count in counts if count and kind != "completed"),
    )


def _percentage(share: float | None) -> str:
    """Only all of them is 100%, and only none is 0%."""
    if share is None:
        return "-"
    return f"{share if share in (0, 1) else min(max(share, 0.01), 0.99):.0%}"


def _cost(stats: AgentStats) -> str:
    if stats.cost_usd is not None:
        return dollars(stats.cost_usd)
    return f"at least {dollars(stats.known_cost_usd)}" if stats.known_cost_usd else "unknown"
