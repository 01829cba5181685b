"""Ending a job's sitting, and stopping a run. All of it blocks."""

import time

import msgspec

from depute.cluster.papers import REDUCER, Answer, Ending, Job
from depute.cluster.records import Records
from depute.journal.letters import POLL_SECONDS
from depute.journal.results import RESULT_KEY, Result
from depute.journal.runs import COMMAND_JOB
from depute.journal.steps import StoredStep, save_step
from depute.workflows.refine import as_printed
from depute.workflows.shortfall import complaint, shortfall

_STOPPING_SECONDS = 10


def sum_up(run: Records, job_id: str, sitting: int, halted_by: str | None) -> None:
    if not run.is_open(job_id, sitting):
        return
    ending = Ending(halted_by, was_stopped=not run.goes_on(job_id, sitting))
    if job_id == COMMAND_JOB and not ending.was_stopped:
        job, answers = run.job(job_id), run.item_answers(job_id, sitting)
        combined = run.answer(job_id, REDUCER, sitting)
        keep_result(run, _result(job, answers, combined, halted_by))
        are_settled = all(each.is_settled for each in filter(None, (*answers, combined)))
        run.mark_steps(are_done=are_settled and len(answers) == job.size)
    run.close(job_id, sitting, ending)


def keep_result(run: Records, result: Result | None) -> None:
    save_step(run, StoredStep(RESULT_KEY, msgspec.to_builtins(result)))


def _result(job: Job, answers: list[Answer], combined: Answer | None, halted_by: str | None) -> Result:
    results = [each.result for each in answers]
    if job.items is None and results:
        (only,) = results
        error = complaint(only.failure, only.rounds) if only.failure else None
        return Result(as_printed(only.report), only.report.output, error)
    report = combined.result.report if combined else None
    error = "\n".join(shortfall(results, job.size, halted_by, report)) or None
    return Result(as_printed(report), report.output, error) if report else Result("", None, error)


def stop(run: Records, job: str = "*") -> bool:
    """Whether the workers have said that they stopped. Either way, none will go on once it looks."""
    if job == "*":
        run.stop_marker(run.last_sitting).touch()
    for each in (jobs := run.open_sittings(job)).items():
        run.ask_to_stop(*each)
    deadline = time.monotonic() + _STOPPING_SECONDS
    while (left := [each for each in jobs.items() if run.is_open(*each)]) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS / 4)
    for each in left:
        run.close(*each, Ending(was_stopped=True))
    return not left
