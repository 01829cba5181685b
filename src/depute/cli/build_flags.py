"""From the flags of `depute build` to a job. What is wrong with them shows before anything is stored."""

import os
from pathlib import Path
from typing import Any

import msgspec

from depute.cli.build_job import KEPT_PLAN, BuildJob, KeptPlan
from depute.cli.flag_text import check_text
from depute.cli.piped import with_piped_input
from depute.core.errors import UsageError
from depute.core.json_text import load_argument
from depute.core.text import well_formed
from depute.journal.steps import load_step
from depute.runtime.finding import find
from depute.workflows.build import Plan


def job_for(task: str | None, flags: dict[str, Any]) -> BuildJob:
    """`flags` has those that were given."""
    _check_flags(flags)
    plan, its_task = _read_plan(flags.pop("plan")) if "plan" in flags else (None, "")
    if not (task := with_piped_input(task) or its_task):
        raise UsageError('There is no task. Give it as in depute build "Add a cache", or pipe it in.')
    return BuildJob(task=well_formed(task), plan=plan, **flags)


def _check_flags(flags: dict[str, Any]) -> None:
    for name, value in flags.items():
        check_text(f"--{name}", value, may_be_a_path=name == "plan")
        if name in ("apply", "rounds", "writer") and "dry_run" in flags:
            raise UsageError(f"--{name} does not apply to --dry-run, which builds nothing.")
    if "rounds" in flags and "until" not in flags:
        raise UsageError("--rounds needs --until.")


def _read_plan(source: str) -> tuple[Plan, str]:
    """With the task to build it for, if the user gives none."""
    if source.replace("-", "").replace("_", "").isalnum() and not os.path.lexists(source):
        return _plan_of_run(source)
    found = load_argument(source, "--plan", Path.cwd())
    if isinstance(result := found.get("structured_output"), dict):  # What `--output-format json` printed.
        found = result.get("plan") or {}
    try:
        plan = msgspec.json.decode(msgspec.json.encode(found), type=Plan)
    except (msgspec.ValidationError, UnicodeError, RecursionError) as error:
        raise UsageError(f"--plan: that is not a plan: {error}.") from None
    return plan, plan.summary.strip()


def _plan_of_run(prefix: str) -> tuple[Plan, str]:
    run, _ = find(prefix)
    if not (step := load_step(run, KEPT_PLAN)):
        raise UsageError(f"Run {run.id} has no plan. `depute build TASK --dry-run` makes one.")
    kept = msgspec.convert(step.value, KeptPlan)
    if kept.folder != well_formed(os.getcwd()):
        raise UsageError(f"The paths in the plan of run {run.id} start from {kept.folder}. Build it there.")
    return kept.plan, kept.task
