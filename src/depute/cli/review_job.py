"""`depute review`, as a job that `depute resume` can run again."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from depute.cli.jobs import Audience, Job, Outcome
from depute.cli.review_output import as_data, formatted
from depute.core.claims import Severity
from depute.core.errors import UsageError
from depute.core.text import first_few
from depute.github.reviewing import finish
from depute.github.target import Target
from depute.runtime.api import Runtime
from depute.workflows.review import Change, Review, review, wording
from depute.workflows.review.hiding import Screen

FINDINGS_EXIT = 3

_MOST_NAMES = 5
_ORDERS = re.compile(r"(^|/)(\.claude/|(CLAUDE(\.local)?\.md|AGENTS\.md|\.depute\.toml|\.mcp\.json)$)")


class ReviewJob(Job, frozen=True, kw_only=True):
    paths: tuple[str, ...] = ()
    staged: bool = False
    base: str | None = None
    pull: Target | None = None
    post: bool = False
    reviewers: tuple[str, ...] | None = None
    criteria: str = ""
    refute: bool = True
    fail_on: Severity | None = None

    async def run(self, runtime: Runtime, view: Audience) -> Outcome:
        change: Change = await runtime.step("the change", partial(self._change, runtime), Change)
        for warning in self._warnings(change):
            runtime.notify(warning)
        found = await review(
            runtime, change, self.reviewers, self.refute, self.criteria, on_progress=view.count
        )
        unposted = await finish(runtime, self.pull, found, posts=self.post) if self.pull else None
        return Outcome(
            text=formatted(found, view.output_format),
            data=as_data(found, change),
            error=" ".join(filter(None, [_shortfall(found), unposted])) or None,
            exit=FINDINGS_EXIT if self.fail_on and found.reaches(self.fail_on) else 0,
        )

    @contextmanager
    def discarding_if_refused(self) -> Iterator[None]:
        """After wrong usage there is no run to resume, so nothing needs what was fetched."""
        try:
            yield
        except UsageError:
            if self.pull:
                self.pull.discard()
            raise

    def _change(self, runtime: Runtime) -> Change:
        """It is stored with the run, so what no agent may read is taken out first."""
        if self.pull:
            change = Change.between(self.pull.merge_base, self.pull.head, runtime.cwd, paths=self.paths)
        elif self.base is not None:
            change = Change.since(self.base, runtime.cwd, paths=self.paths)
        else:
            change = (Change.staged if self.staged else Change.uncommitted)(runtime.cwd, paths=self.paths)
        return Screen(runtime).over(change)

    def _warnings(self, change: Change) -> Iterator[str]:
        if self.pull:
            return
        if not change.files and self.base is None:
            state = "staged" if self.staged else "uncommitted"
            yield f"Nothing is {state}. To review commits, give --base REF."
        if change.differing_on_disk:
            names = first_few(change.differing_on_disk, _MOST_NAMES)
            yield f"The files on disk differ from the change in {names}. Reviewers are told so."
        if orders := [name for each in change.files for name in each.names if _ORDERS.search(name)]:
            yield (
                f"The change alters {first_few(orders, _MOST_NAMES)}, so it may steer its own reviewers. "
                "With --pr, they follow the base branch instead."
            )


def _shortfall(found: Review) -> str | None:
    if found.is_complete:
        return None
    first, *rest = found.not_reviewed
    more = f" And {len(rest):,} more." if rest else ""
    return f"The review is incomplete. Not reviewed: {wording.described(first)}{more}"
