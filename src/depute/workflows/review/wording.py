"""What every format says of a review, as plain text."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from depute.core.text import counted, first_few
from depute.workflows.review.findings import SEVERITIES, Dropped, Finding, Gap, Recommendation, Review
from depute.workflows.review.parts import shown

_MOST_NAMES = 5
_ADVICE: dict[Recommendation, str] = {
    "request_changes": "request changes",
    "incomplete": "none",
    "approve": "approve",
}


def verdict(review: Review) -> str:
    if review.recommendation == "nothing_to_review":
        return "Nothing to review."
    counts = Counter(each.severity for each in review.findings)
    found = ", ".join(f"{counts[each]:,} {each}" for each in SEVERITIES if counts[each])
    warning = "" if review.is_complete else "The review is incomplete. "
    advice = _ADVICE.get(review.recommendation) or f"consider {_doubts(review)} before merging"
    return f"{warning}Findings: {found or 'none'}. Recommendation: {advice}."


def _doubts(review: Review) -> str:
    doubts = {
        "the findings": review.findings,
        "the dropped claims": review.dropped,
        "the skipped files": any(each.needs_look for each in review.skipped),
    }
    return " and ".join(name for name, is_there in doubts.items() if is_there)


def scope(review: Review) -> str:
    files = counted(len(review.files), "file")
    return f"{files} went to {', '.join(review.reviewers)}." if review.files else ""


def place_of(finding: Finding) -> str:
    return f"{shown(finding.path)}:{finding.line}"


def remark_on(finding: Finding) -> str:
    where = "a removed line" if finding.side == "old" else "" if finding.in_diff else "outside the diff"
    return "; ".join(filter(None, [where, f"from {', '.join(finding.reviewers)}"]))


def caveat_on(finding: Finding) -> str:
    """What follows its scenario and its fix."""
    lines = [f"It could not be challenged: {finding.reason}" if finding.challenge == "failed" else ""]
    for other in finding.also:
        heading = f"Also here ({other.severity}, from {', '.join(other.reviewers)}): {other.scenario}"
        lines += [heading, other.fix and f"Fix: {other.fix}", caveat_on(other)]
    return "\n".join(filter(None, lines))


def described(gap: Gap) -> str:
    names = first_few([shown(each) for each in gap.paths], _MOST_NAMES)
    return f"{names}{f', by {gap.reviewer}' if gap.reviewer else ''}: {gap.reason}"


def why_dropped(claim: Dropped) -> str:
    return f"{shown(claim.path)}:{claim.line}, from {claim.reviewer}, as {claim.reason}: {claim.scenario}"


def leftovers(review: Review) -> Iterator[tuple[str, list[str]]]:
    """All that is not a finding, under headings."""
    skipped = defaultdict(list)
    for file in review.skipped:
        skipped[file.reason + " (check it yourself)" * file.needs_look].append(shown(file.path))
    sections = {
        "Not reviewed": list(map(described, review.not_reviewed)),
        "Skipped": [f"{', '.join(paths)}: {reason}" for reason, paths in skipped.items()],
        "Refuted": [f"{place_of(each)}: {each.scenario} Refuted: {each.reason}" for each in review.refuted],
        "Dropped": list(map(why_dropped, review.dropped)),
    }
    return ((heading, items) for heading, items in sections.items() if items)
