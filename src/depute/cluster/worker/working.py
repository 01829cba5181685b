"""What one part of a job asks of its runtime."""

import os
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from depute.cluster.papers import REDUCER, Charter, Job, names_folder
from depute.core.receipt import Report
from depute.journal.runs import COMMAND_JOB
from depute.runtime.api import Runtime
from depute.workflows.each import Result, work_on
from depute.workflows.placeholders import command_for
from depute.workflows.reduce import COMBINE, reduce
from depute.workflows.refine import failure_of, see_through


async def work(runtime: Runtime, job: Job, index: int, charter: Charter, results: list[Result]) -> Result:
    """`results` are the items', for a reducer."""
    if index == REDUCER:
        assert job.reducer
        goal = job.goal or COMBINE
        return alone(
            index, "", await reduce(runtime, job.reducer, job.task, results, goal=goal, output=job.schema)
        )
    job, item, terms = _with_hint(job, index, charter), job.item(index), _terms(job, charter)
    if job.standard.judge:
        await runtime.room(job.standard.judge)  # A missing key must show before the work is paid for.
    if job.standard.until:
        await runtime.vet_check(command_for(job.standard.until, item))
    if job.items is not None:
        return await work_on(runtime, job.agent, job.task, index, item, job.shared, job.standard, **terms)
    last = await see_through(runtime, job.agent, job.task, job.standard, key=job.key, **terms)
    return Result(index, "", last.report, last.rounds, last.failure)


def alone(index: int, item: str, report: Report) -> Result:
    return Result(index, item, report, 1, failure_of(report))


def _terms(job: Job, charter: Charter) -> dict[str, Any]:
    terms = {
        "output": None if job.reducer else job.schema,
        "model": job.model,
        "effort": job.effort,
        "read_only": job.read_only,
        "owns": job.owns,
    }
    if job.id == COMMAND_JOB:  # Its flags beat the agent's file, and may be others in this sitting.
        terms |= {
            "model": charter.options.get("model") and "inherit",
            "effort": charter.options.get("effort"),
        }
    return terms


def _with_hint(job: Job, index: int, charter: Charter) -> Job:
    """File tools follow the submitter's paths, but commands cannot."""
    said = (job.task, job.shared, job.item(index))
    if job.remote_for(index) or not any(names_folder(each, charter.origin) for each in said):
        return job
    root = os.path.relpath(charter.origin, Path(charter.origin, charter.subfolder))
    hint = f"\n\n[Commands cannot reach the project as {charter.origin}. In them, write {root} for that.]"
    if job.items is None:
        return replace(job, task=job.task + hint)
    return replace(job, shared=(job.shared + hint).lstrip())
