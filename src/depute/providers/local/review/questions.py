"""Asked what is wrong with code, a small model invents faults. Asked to mend it, it seldom does."""

import re
from typing import get_args

import msgspec

from depute.core.claims import Claim, Claims, Ruling, Severity, gap_in
from depute.core.text import estimate_tokens
from depute.providers.local.review.interview import Interview
from depute.providers.local.review.passages import Brief, Passage, Row

_MEND = "Fix the bugs in this code. Change as little as you can, and add no comments."
_BLOCK = r'"```\n" /(.|\n)*/'
_LINE, _END_OF_SENTENCE = r"/[^\n]+/", re.compile(r"(?<=\.) ")
_SENTENCE_TOKENS = 90
_SCALE = "critical (loses data or lets an attacker in), high (breaks ordinary use), medium or low"


async def faults_in(passage: Passage, notes: str, job: str, interview: Interview) -> Claims:
    question = "\n\n".join(filter(None, [passage.shown, notes, f"{job} {_MEND}".strip()]))
    # It may copy the file's name and then open the block again.
    end = re.compile(rf"(?<!{re.escape(passage.path)}:)\n``")
    reading = passage.read(
        await interview.ask(question, _BLOCK, estimate_tokens(passage.shown) * 2, until=end)
    )
    return Claims(
        reasoning=_gap(passage, reading.unanswered) if reading.unanswered else "",
        findings=[await _explain(passage, row, fix, interview) for row, fix in reading.mended],
    )


def _gap(passage: Passage, rows: list[Row]) -> str:
    lines = f"lines {rows[0].number} to {rows[-1].number}" if rows[1:] else f"line {rows[0].number}"
    return f"{gap_in(passage.path)}The embedded model's answer leaves out code at {lines}."


async def _explain(passage: Passage, row: Row, fix: str, interview: Interview) -> Claim:
    line = row.text.strip()
    facts = f"{passage.shown}\n\nThe line `{line}` should be `{fix}`."
    scenario = await interview.ask(
        f"{facts} In one sentence, what goes wrong with the line as it is?",
        f'"As it is," {_LINE}',
        _SENTENCE_TOKENS,
        until=_END_OF_SENTENCE,
    )
    severity = await interview.choose(f"{facts} Is the bug {_SCALE}?", get_args(Severity))
    return Claim(
        code=line,
        path=passage.path,
        line=row.number,
        scenario=scenario,
        fix=fix,
        severity=msgspec.convert(severity, Severity),
    )


async def rule_on(brief: Brief, interview: Interview) -> Ruling:
    """Asked whether the reviewer is right, it always agrees. So it is asked about the line."""
    facts = f"{brief.passage_at_issue}\n\n{brief.finding}"
    answer = await interview.ask(
        f"{facts}\n\nCan that really happen? Answer in two sentences at most.",
        r'/[^\n]{10,400}/ "\nSo the line has " ("a bug" | "no bug")',
        _SENTENCE_TOKENS * 3,
    )
    reasoning, _, verdict = answer.partition("\nSo the line has ")
    whole_sentences = "" if reasoning.endswith(".") else reasoning[: reasoning.rfind(". ") + 1]
    return Ruling(
        reasoning=whole_sentences or reasoning, verdict="refuted" if verdict == "no bug" else "holds"
    )
