"""Fills the schemas of `depute review` by several narrow questions, which a small model can answer.

A reviewer takes one passage a turn, so each turn stays within what was reserved for it, and is journalled.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial

import msgspec

from depute.core.claims import CHANGE_START, GAP_START, Claims, Ruling, gap_in
from depute.core.messages import Message, Text
from depute.core.model import Reply, Request, Stop
from depute.core.schemas import schema_of
from depute.providers.local.evidence.role import Role
from depute.providers.local.review.interview import Interview
from depute.providers.local.review.passages import Brief
from depute.providers.local.review.questions import faults_in, rule_on

Questions = Callable[[Interview], Awaitable[Reply]]

_REMOVED = "Code is removed with none in its place, and the embedded model sees only the code that stays."


def questions_for(request: Request) -> Questions | None:
    """None unless the request is a reviewer's or a challenger's."""
    messages = request.messages
    briefs = (at for at, each in enumerate(messages) if each.role == "user" and CHANGE_START in each.text)
    if (at := max(briefs, default=None)) is None:
        return None
    brief = Brief.of(messages[at].text)
    if request.output_schema == schema_of(Claims):
        return partial(_review, request, brief, list(_earlier_turns(messages[at:])))
    return partial(_challenge, brief) if request.output_schema == schema_of(Ruling) else None


def _earlier_turns(messages: tuple[Message, ...]) -> Iterator[Claims]:
    """Another model may have begun this review, and its turns stand for no passage."""
    blocks = (block for each in messages if each.role == "assistant" for block in each.blocks)
    for text in (block.text for block in blocks if isinstance(block, Text)):
        with suppress(msgspec.MsgspecError):
            turn = msgspec.json.decode(text, type=Claims)
            if not turn.reasoning or turn.reasoning.startswith(GAP_START):
                yield turn


async def _review(request: Request, brief: Brief, earlier: list[Claims], interview: Interview) -> Reply:
    left = [each for each in brief.passages if any(row.is_changed for row in each.rows)][len(earlier) :]
    found = [await faults_in(each, brief.notes, Role.of(request.system).job, interview) for each in left[:1]]
    if left[1:] and request.may_call_tools:
        return _reply(found[0], "paused", interview)
    turns = [*earlier, *found]
    gaps = [line for turn in turns for line in turn.reasoning.split("\n") if line]
    gaps += (gap_in(path) + _REMOVED for path in brief.losing_code)
    every = dict.fromkeys(claim for turn in turns for claim in turn.findings)
    return _reply(Claims(reasoning="\n".join(dict.fromkeys(gaps)), findings=list(every)), "done", interview)


async def _challenge(brief: Brief, interview: Interview) -> Reply:
    return _reply(await rule_on(brief, interview), "done", interview)


def _reply(answer: Claims | Ruling, stop: Stop, interview: Interview) -> Reply:
    return Reply((Text(msgspec.json.encode(answer).decode()),), stop, interview.usage)
