"""`/cost`."""

import asyncio
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from rich.cells import cell_len, set_cell_size

from depute.core.receipt import Bill
from depute.core.text import counted, one_line
from depute.journal.lifetime import tokens_saved_by
from depute.loop.budget import Spend
from depute.tui import look
from depute.tui.commands.desk import Desk
from depute.views.board import Activity

_FIGURES = ("input", "to cache", "from cache", "output", "cost")
_NAME_WIDTH = 28


async def cost(desk: Desk, _: str) -> None:
    session = desk.session
    agents, main = list(session.feed.board), session.feed.main
    others = [each for each in agents if each is not main]
    journals = [session.run_of(each).journal(each.id) for each in others if each.run_id]
    lines = [*_table(agents, session.feed.board.bill), ""] if agents else ["Nothing is spent yet."]
    if main:
        lines.append(f"Context of the main agent: {main.context_tokens:,} tokens")
    if others:
        saved = await asyncio.to_thread(tokens_saved_by, journals)
        lines.append(f"Saved by delegating: {counted(saved, 'token')}")
    lines.append(_budget(await session.unspent()))
    desk.show("/cost", "\n".join(lines))


def _table(agents: list[Activity], total: Bill) -> Iterator[str]:
    counts = Counter(each.name for each in agents)
    by_agent: dict[str, Bill] = defaultdict(Bill)
    by_model: dict[str, Bill] = defaultdict(Bill)
    for agent in agents:
        by_agent[f"{counts[agent.name]:,} x {agent.name}".removeprefix("1 x ")] += agent.bill
        for model, bill in agent.by_model.items():
            by_model[model] += bill
    rows = [("agent", *_FIGURES), *_rows(by_agent), *_rows({"total": total})]
    rows += [("",) * len(rows[0]), ("model", *_FIGURES), *_rows(by_model)]
    first, *widths = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    for name, *figures in rows:
        yield "  ".join([set_cell_size(name, first), *map(str.rjust, figures, widths)]).rstrip()


def _rows(bills: Mapping[str, Bill]) -> Iterator[tuple[str, ...]]:
    for name, bill in sorted(bills.items(), key=lambda each: -(each[1].cost_usd or 0)):
        used = bill.usage
        tokens = used.input_tokens, used.cache_creation_input_tokens, used.cache_read_input_tokens
        yield one_line(name, _NAME_WIDTH), *map(look.tokens, (*tokens, used.output_tokens)), look.cost(bill)


def _budget(unspent: Spend) -> str:
    left = [f"${max(0, unspent.usd):.2f}"] if math.isfinite(unspent.usd) else []
    left += [counted(int(max(0, unspent.tokens)), "token")] if math.isfinite(unspent.tokens) else []
    return f"Budget: {' and '.join(left)} left. A review has one of its own." if left else "Budget: none"
