"""What `depute review` calls for `--pr` and `--post`: `open_pull` before its job, and `finish` at the end."""

from collections.abc import Callable

from depute.core.annotations import Level
from depute.core.errors import UsageError
from depute.core.text import first_few
from depute.github.actions import read_event
from depute.github.drafting import Note, Post, inert_within
from depute.github.leaving import leave
from depute.github.marks import key_of
from depute.github.posting import deliver
from depute.github.target import Target, fetch_target
from depute.runtime.api import Runtime
from depute.runtime.options import Options
from depute.workflows.review import Finding, Review, wording

_LEVELS: dict[str, Level] = {"critical": "error", "high": "error", "medium": "warning", "low": "notice"}
_MOST_NAMES = 20


def open_pull(number: int | None, options: Options, *, posts: bool) -> tuple[Target, Options]:
    """Fetches the pull request, by default that of the event in Actions, and gives the options for its run.

    Blocks, and needs no running loop. Raises `UsageError` or `GitHubError`.
    """
    if not (number := number or read_event().pull):
        raise UsageError("--post needs --pr N, except in a GitHub Actions job for a pull request.")
    target = fetch_target(number, posts=posts)
    return target, target.confine(options)


async def finish(runtime: Runtime, target: Target, review: Review, *, posts: bool) -> str | None:
    """Posts the review if asked to, and tidies up. Gives the job's `error` if it could be posted nowhere."""
    error = await deliver(runtime, target, post_of(review, target, runtime.hide_keys)) if posts else None
    await leave(runtime, target, is_posted=not error)
    return error


def post_of(review: Review, target: Target, hide_keys: Callable[[str], str]) -> Post:
    gaps = (f"Not reviewed: {wording.described(each)}" for each in review.not_reviewed)
    skipped = first_few([f"{each.path} ({each.reason})" for each in review.skipped], _MOST_NAMES)
    dropped = (f"Dropped: {wording.why_dropped(each)}" for each in review.dropped[:_MOST_NAMES])
    details = [wording.scope(review), *gaps, *dropped, skipped and f"Skipped: {skipped}"]
    opening = ["## Review", f"**{wording.verdict(review)}**", inert_within(hide_keys("\n".join(details)))]
    return Post(
        opening="\n\n".join(filter(None, opening)),
        notes=[_note(each) for each in review.findings],
        key=key_of(target.head, review.is_complete, sorted(review.reviewers), sorted(review.files)),
    )


def _note(finding: Finding) -> Note:
    gap = "\n" if finding.fix.lstrip().startswith("```") else " "
    parts = [finding.scenario, finding.fix and f"Fix:{gap}{finding.fix}", wording.caveat_on(finding)]
    return Note(
        path=finding.path,
        side=finding.side,
        line=finding.line,
        text="\n\n".join(filter(None, parts)),
        label=finding.severity.capitalize(),
        level=_LEVELS[finding.severity],
    )
