"""The sign of life below the last entry."""

from collections.abc import Sequence

from depute.core.text import counted
from depute.tui import look
from depute.tui.transcript.pieces import Line, Piece
from depute.views.board import Activity
from depute.views.transcript import Call, End, Entry, Said

_SPINNER = "\u280b\u2819\u2838\u2834\u2826\u2807"
_TURNS_A_SECOND = 4


def pulse(agent: Activity | None, entries: Sequence[Entry], now: float) -> Piece | None:
    """None where something else shows what the agent does, or it does nothing."""
    if not (agent and agent.is_at_work) or agent.calls:
        return None
    if agent.has_spoken:
        at_work = sum(each.is_at_work for each in agent.children)
        return Line(((f"Waiting for {counted(at_work, 'agent')}", "dim"),)) if at_work else None
    latest = next((each for each in reversed(entries) if isinstance(each, Call | Said | End)), None)
    if isinstance(latest, Call) and not latest.result:
        return None
    is_queued = agent.status == "queued" and not agent.is_main
    doing = "Writing" if agent.streamed else "Queued" if is_queued else "Thinking"
    turn = _SPINNER[int(now * _TURNS_A_SECOND) % len(_SPINNER)]
    return Line(((f"{doing} {look.duration(now - agent.last_heard)}", "dim"),), (f"{turn} ", "blue"))
