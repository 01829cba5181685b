"""From the flags of `depute run` to a job. What is wrong with them shows here, before anything is stored."""

from collections.abc import Callable, Sequence
from typing import Any

from depute.cli import items
from depute.cli.flag_text import check_text
from depute.cli.piped import read_pipe, task_with_piped_input
from depute.cli.run_job import RunJob
from depute.core.errors import UsageError
from depute.core.text import well_formed
from depute.workflows.refine import Standard


def job_for(
    agent: str,
    task: str | None,
    schema: Any,
    *,
    each: Sequence[str] = (),
    each_line: Sequence[str] = (),
    reduce: str | None = None,
    reduce_task: str | None = None,
    gather: Callable[[Sequence[str], Sequence[str]], list[str]] = items.gather,
    **standard: Any,
) -> RunJob:
    _check_flags({"each": each or each_line or None, "reduce": reduce, "reduce_task": reduce_task} | standard)
    if schema is not None:
        from depute.reports.shape import Shape

        Shape(schema)  # The reducer would find a wrong one only when the sweep is paid for.
    found = gather(each, each_line) if each or each_line else None
    if found is None:
        task, piped = task_with_piped_input(task), ""
    else:
        piped = "" if set(each_line) & set(items.STDIN) else read_pipe()
        task, piped = (task, piped) if task and task.strip() else (piped, "")
    return RunJob(
        agent=agent,
        task=well_formed(task),
        shared=piped,
        items=found,
        standard=Standard(**standard),
        reducer=reduce,
        goal=reduce_task,
        schema=schema,
    )


def _check_flags(flags: dict[str, Any]) -> None:
    given = {f"--{name.replace('_', '-')}": value for name, value in flags.items() if value is not None}
    for flag, value in given.items():
        check_text(flag, value)
    if "--reduce" in given and "--each" not in given:
        raise UsageError("--reduce needs --each or --each-line.")
    if "--reduce-task" in given and "--reduce" not in given:
        raise UsageError("--reduce-task needs --reduce.")
    if "--rounds" in given and not given.keys() & {"--until", "--judge"}:
        raise UsageError("--rounds needs --until or --judge.")
