"""What becomes of a pull request's copy when a job ends."""

import asyncio

from depute.github.target import Target
from depute.runtime.api import Runtime


async def leave(runtime: Runtime, target: Target, *, is_posted: bool) -> None:
    """Removes the copy, unless it holds agents' work or `depute resume` will need it.

    `is_posted` is true too if there was nothing to post.
    """
    reports = runtime.reports
    if any(each.changed_files for each in reports):
        runtime.notify(f"Agents changed files in {target.work_dir}. That is a copy, and nothing is pushed.")
    elif is_posted and all(each.status == "completed" for each in reports):
        await asyncio.to_thread(target.discard)
