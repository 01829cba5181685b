"""What a client's model reads of its agents."""

from collections.abc import Reversible
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from depute.core.receipt import OWN_BUDGET_IS_SPENT, Report
from depute.core.text import BYTES_PER_TOKEN, clip_middle, counted
from depute.core.tools import Batch, Output
from depute.delegation import firewall
from depute.journal.runs import Run
from depute.journal.summary import Summary
from depute.journal.texts import keep
from depute.reports.tally import REPORT_PREFIX
from depute.runtime.member import Member
from depute.runtime.tree import Tree

_MOST_LISTED = 30
_TASK_BYTES = 80


def roll_call(tops: Reversible[Member]) -> str:
    """The latest first. The task tells apart the calls of one agent."""
    members = [each for each in reversed(tops) if each.summary.task is not None]
    more = [f"And {len(members) - _MOST_LISTED:,} earlier ones."] if members[_MOST_LISTED:] else []
    return "\n".join([*map(_line, members[:_MOST_LISTED]), *more]) or "You have started no agent."


def _line(member: Member) -> str:
    summary = member.summary
    status = summary.receipt.status if summary.receipt and not member.is_running else "at work"
    task = clip_middle(" ".join((summary.task or "").split()), _TASK_BYTES, " ... ")
    return f"- {summary.agent} {member.id}: {status}. Task: {task}"


async def present(report: Report, summary: Summary, tree: Tree) -> Output:
    """As a parent would get it, and then the model, the spending, and what can be done next."""
    tokens = summary.field("max_report_tokens") or tree.services.setup.settings.limits.report_tokens
    folder = Run(Path(report.journal).parent).shared(report.id)
    most = tokens * BYTES_PER_TOKEN + firewall.HEADER_BYTES
    keeping = partial(keep, folder, prefix=REPORT_PREFIX)
    output = await firewall.admit(report, most, Batch(most, 1), keeping, is_client=True)
    footer = " ".join(filter(None, [f"It ran on {report.model}.", _spending(tree), _advice(report, tree)]))
    return replace(output, text=f"{output.text}\n[{footer}]")


def _spending(tree: Tree) -> str:
    setup, summaries = tree.services.setup, [each.summary for each in tree.members()]
    limits = setup.settings.limits
    amounts = [f"${sum(each.known_usd for each in summaries):.4f} of ${limits.max_budget_usd:g}"]
    bills = [each.bill for each in summaries]
    if limits.max_tokens:
        spent = sum(each.usage.total_tokens for each in bills)
        amounts.append(f"{spent:,} of {counted(limits.max_tokens, 'token')}")
    unpriced = sum(each.usage.total_tokens for each in bills if each.cost_usd is None)
    if unpriced and setup.unpriced_tokens != limits.max_tokens:
        amounts.append(f"{unpriced:,} of {counted(setup.unpriced_tokens, 'token')} at no known price")
    return f"This server has spent {', and '.join(amounts)}."


def _advice(report: Report, tree: Tree) -> str | None:
    if report.awaits_budget and report.id in tree.tops:
        return "One budget covers this whole server. Only the user can renew it, by restarting the server."
    can_go_on = report.status == "partial" and report.error != OWN_BUDGET_IS_SPENT
    return "The work is unfinished. `follow_up` continues it." if can_go_on else None
