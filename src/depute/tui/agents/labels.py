"""The words and signs for one agent, and for a line of keys."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, Self

from rich.style import Style
from rich.text import Text

from depute.core.text import counted, one_line
from depute.tui import look
from depute.views.board import Activity, Standing

GAP = " \u00b7 "
ASKS = ("?", "bold yellow")

_NAME_CHARS = 60
_DOING_CHARS = 160
_ROOM_FOR_ALL_WORDS = 74
_ROOM_FOR_TOKENS = 50


class State(NamedTuple):
    sign: str
    style: str
    word: str
    is_plain: bool = False
    """The sign says as much as the word."""

    @classmethod
    def of(cls, agent: Activity, *, asks: bool) -> Self:
        sign, style = look.SIGNS[agent.status]
        if asks:
            return cls(*ASKS, "asks")
        if agent.is_at_work and _waits_for_children(agent):
            return cls(sign, style, "waiting")
        if agent.receipt and agent.receipt.cause:
            return cls(sign, style, f"{agent.status}: {agent.receipt.cause.replace('_', ' ')}")
        return cls(sign, style, agent.status, agent.status in ("running", "completed"))


def _waits_for_children(agent: Activity) -> bool:
    if agent.has_spoken:
        return bool(agent.children)
    return bool(agent.calls) and all(call.tool == "Agent" for call in agent.calls.values())


def name_of(agent: Activity) -> str:
    return one_line(agent.name, _NAME_CHARS)


def figures_of(agent: Activity, now: float) -> tuple[str, str, str]:
    bill = agent.bill
    return look.duration(agent.seconds(now)), look.tokens(bill.usage.total_tokens), look.cost(bill)


def _doing(agent: Activity) -> str:
    call = next(reversed(agent.calls.values()), None)
    if not call or _waits_for_children(agent):
        return one_line(agent.about, _DOING_CHARS)
    return one_line(f"{call.tool} {call.subject[: _DOING_CHARS * 4]}", _DOING_CHARS)


class Row(NamedTuple):
    """All that a line of the tree depends on, so that one that has not changed is not drawn again."""

    guides: str
    state: State
    name: str
    style: Style
    hidden: int
    """How many children are folded away."""
    doing: str
    figures: tuple[str, str, str]

    @classmethod
    def of(cls, agent: Activity, guides: str, now: float, *, asks: bool, is_folded: bool) -> Self:
        state, hidden = State.of(agent, asks=asks), len(agent.children) * is_folded
        name, style = name_of(agent), look.style_of(agent)
        return cls(guides, state, name, style, hidden, _doing(agent), figures_of(agent, now))


@lru_cache(maxsize=256)
def drawn(row: Row, width: int) -> Text:
    """Do not change what it gives."""
    time, tokens, cost = row.figures
    figures = f" {time:>6} {tokens:>6} {cost:>6}" if width >= _ROOM_FOR_TOKENS else f" {time:>6} {cost:>6}"
    name, state = Text(row.name), row.state
    name.truncate(max(8, width // 3), overflow="ellipsis")
    left = Text.assemble((row.guides, "dim"), (state.sign, state.style), " ", (name.plain, row.style))
    if row.hidden:
        left.append(f" +{row.hidden:,}")
    if width >= _ROOM_FOR_ALL_WORDS or not state.is_plain:
        left.append(f" {state.word}", state.style)
    left.append(f"  {row.doing}")
    return spread(left, Text(figures, "dim"), width)


def tally(counts: Counter[Standing], asking: int) -> Text:
    parts = [Text(counted(counts.total(), "agent") if counts else "Agents", "bold")]
    parts += [Text(counted(asking, "question"), ASKS[1])] * bool(asking)
    parts += [Text(f"{counts[it]:,} {it}", style) for it, (_, style) in look.SIGNS.items() if counts[it]]
    return Text(GAP).join(parts)


def spread(left: Text, right: Text, width: int) -> Text:
    """One line, in which the left part gives way."""
    left = left.copy()
    left.truncate(max(1, width - right.cell_len), overflow="ellipsis", pad=True)
    return Text.assemble(left, right, no_wrap=True, end="")


def keys(pairs: Iterable[tuple[str, str]]) -> Text:
    return Text("  ").join(Text.assemble((key, "bold"), (f" {does}", "dim")) for key, does in pairs)
