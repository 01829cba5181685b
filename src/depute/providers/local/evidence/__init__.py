"""Looks things up before the model is asked, since a small model seldom recovers from a bad first call.

The look-ups are ordinary tool calls, which pass the gate and land in the journal. Nothing is remembered
between requests: the plan is played again against the conversation, so it also works on a resumed one.
"""

import json
from dataclasses import dataclass, replace

from depute.core.messages import Message, Text, ToolCall, ToolResult
from depute.core.rules import READING_TOOLS
from depute.core.text import estimate_tokens
from depute.core.tools import NO_FILES, NO_MATCHES
from depute.providers.local.evidence.clues import Clues
from depute.providers.local.evidence.exchange import LOOK_UP, Exchange
from depute.providers.local.evidence.plan import investigate
from depute.providers.local.evidence.role import Role
from depute.providers.local.evidence.steps import Findings

_CALLS_TO_INSIST_ON = 3
_EMPTY_RESULTS = (NO_MATCHES, NO_FILES)


@dataclass(frozen=True)
class Evidence:
    next_calls: tuple[ToolCall, ...]
    """What to ask for now. Empty once the look-ups are over."""
    findings: Findings
    rest: tuple[Message, ...]
    """The conversation with the look-ups taken out: only the findings are shown."""
    must_call: bool = False
    """Asked for a change, a small model tends to describe it and report it done."""
    must_answer: bool = False
    """Asked to mend an answer, it tends to search badly and then withdraw what was right."""


def gather(messages: tuple[Message, ...], tools: frozenset[str], room: int, system: str = "") -> Evidence:
    """`tools` names those of depute's own that the agent has. Look-ups stop once they fill `room` tokens."""
    exchange = Exchange.latest(messages)
    opening, later = exchange.opening, list(exchange.later)
    clues = Clues.of(exchange.task)
    plan = investigate(clues, Role.of(system), tools)
    remarks: list[Text] = []  # what the runtime said along with the results
    try:
        steps = next(plan)
        while True:
            calls = tuple(
                ToolCall(
                    f"{LOOK_UP}{len(messages) - len(later)}_{index}", step.tool, json.dumps(step.arguments)
                )
                for index, step in enumerate(steps)
            )
            if not later and room > 0:
                return Evidence(calls, Findings(), messages)
            if len(later) < 2 or later[0].blocks != calls:
                # Out of room or turns, or another model made this history: conclude from what there is.
                steps = plan.send([ToolResult(call.id, "", is_error=True) for call in calls])
                continue
            _, answer, *later = later
            results = {block.call_id: block for block in answer.blocks if isinstance(block, ToolResult)}
            room -= sum(estimate_tokens(result.content) for result in results.values())
            remarks += [block for block in answer.blocks if isinstance(block, Text)]
            steps = plan.send([results[call.id] for call in calls])
    except StopIteration as end:
        findings: Findings = end.value
    shown = [Text(findings.text)] if findings.text else []
    closing = [Text(findings.closing)] if findings.closing else []
    # A small model attends best to what it read last, so the task follows the findings.
    blocks = (*opening.blocks[:-1], *shown, *opening.blocks[-1:], *closing, *remarks)
    called = [block.name for message in later for block in message.blocks if isinstance(block, ToolCall)]
    has_only_looked = set(called).issubset(READING_TOOLS) and len(called) < _CALLS_TO_INSIST_ON
    must_call = clues.orders_a_change and not tools.isdisjoint({"Edit", "Write"}) and has_only_looked
    must_call = must_call or (findings.is_a_start and not called)
    results_since = [block for message in later for block in message.blocks if isinstance(block, ToolResult)]
    if any(not result.is_error and result.content not in _EMPTY_RESULTS for result in results_since):
        findings = replace(findings, admission="")
    is_bound = bool(findings.places or findings.verdict)
    must_answer = (findings.is_exhaustive or (exchange.is_mending and is_bound)) and not called
    if later and not must_answer:
        findings = replace(findings, places=(), verdict=None)
    return Evidence(
        (), findings, (*exchange.earlier, Message("user", blocks), *later), must_call, must_answer
    )
