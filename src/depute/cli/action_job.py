"""The action's prompt, as a job that `depute resume` can run again."""

import json
from collections.abc import Sequence
from typing import Any

from depute.cli.jobs import Job, Outcome
from depute.cli.progress import ProgressView
from depute.core.receipt import Report
from depute.core.text import first_few
from depute.github.drafting import Note, Post, inert_within
from depute.github.leaving import leave
from depute.github.marks import key_of
from depute.github.posting import deliver
from depute.github.target import Target
from depute.github.tools import open_desk
from depute.runtime.api import Runtime

_MOST_NAMES = 5


class ActionJob(Job, frozen=True, kw_only=True):
    prompt: str
    agent: str | None = None
    schema: Any = None
    target: Target | None = None
    posts: bool = True

    async def run(self, runtime: Runtime, view: ProgressView) -> Outcome:
        desk = await open_desk(runtime, self.target) if self.target else None
        [task] = runtime.resume() or [runtime.prompt(self.prompt, agent=self.agent, output=self.schema)]
        answer = await task
        text, shortfall = runtime.hide_keys(answer.text), _shortfall(runtime.reports)
        data = json.loads(runtime.hide_keys(json.dumps(answer.output)))
        unposted = None
        if self.target and desk:
            # A report that fits a schema is for the next step to read.
            summary = text if data is None else ""
            text = "\n\n".join([text, *(f"{each.path}:{each.line}: {each.text}" for each in desk.notes)])
            if self.posts and (summary or desk.notes or shortfall):
                post = self._post(summary, desk.notes, shortfall and runtime.hide_keys(shortfall))
                unposted = await deliver(runtime, self.target, post)
            elif self.posts:
                runtime.notify("Nothing is posted: no agent commented, and the answer is structured_output.")
            await leave(runtime, self.target, is_posted=not unposted)
        return Outcome(text=text, data=data, error=" ".join(filter(None, [shortfall, unposted])) or None)

    def _post(self, summary: str, notes: list[Note], shortfall: str | None) -> Post:
        assert self.target
        warning = "**The review is incomplete.**\n\n" * bool(shortfall)
        return Post(
            opening=warning
            + inert_within("\n".join(filter(None, [shortfall, summary])) or "See the comments."),
            notes=notes,
            key=key_of(self.target.head, not shortfall, self.prompt),
        )


def _shortfall(reports: Sequence[Report]) -> str | None:
    failed = [f"{each.agent} ({each.cause})" for each in reports if each.status != "completed"]
    why = next((f" {each.error}" for each in reports if each.error), "")
    return f"These agents did not finish: {first_few(failed, _MOST_NAMES)}.{why}" if failed else None
