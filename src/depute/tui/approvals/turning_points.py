"""The questions about the run as a whole: its budget, and its plan."""

from math import ceil

from msgspec import Struct

from depute.core.agent import Mode
from depute.core.text import counted, one_line
from depute.loop.budget import Spend
from depute.tui.approvals.question import Choice, Line, Question

_WAYS: dict[Mode, str] = {
    "auto": "Carry it out: edit and run commands unasked (auto)",
    "acceptEdits": "Carry it out: edit unasked, ask before commands (acceptEdits)",
    "default": "Carry it out: ask before each change (default)",
}


class PlanVerdict(Struct, frozen=True):
    mode: Mode | None = None
    """Set when the plan is approved: the mode to carry it out in."""
    objection: str = ""


def about_budget(more: Spend) -> Question:
    usd = f"${more.usd:,.2f}" if more.usd >= 0.1 else f"${more.usd:.4f}"
    amount = " and ".join([usd] * bool(more.usd) + [counted(ceil(more.tokens), "token")] * bool(more.tokens))
    stop = Choice("Stop, and have the agents report what they have", False)
    return Question(
        title="Budget",
        lines=[Line("The run has reached its budget.", "bold")],
        choices=[Choice(f"Go on with {amount} more, then ask again", True), stop],
        refusal=stop,
    )


def about_plan(plan: str, why_not_auto: str | None) -> Question:
    modes: list[Mode] = ["default", "acceptEdits", "auto"] if why_not_auto else list(_WAYS)
    warnings = {"auto": f"Take care: {why_not_auto}."} if why_not_auto else {}
    later = Choice("Not now", PlanVerdict())
    return Question(
        title="Plan",
        lines=[Line(f"Carry out the plan above? It begins: {one_line(plan, 36)}", "bold")],
        choices=[
            *(Choice(_WAYS[mode], PlanVerdict(mode), warnings.get(mode, "")) for mode in modes),
            Choice(
                "Keep planning\u2026",
                meaning="Say what should change in the plan.",
                from_words=lambda words: PlanVerdict(objection=words),
            ),
            later,
        ],
        refusal=later,
    )
