"""`depute run`."""

import os
from typing import Any

import click

from depute.cli import options
from depute.cli.starting import loading

_WORKFLOW_FLAGS = ("each", "each_line", "reduce", "reduce_task", "until", "judge", "rounds")


what_to_run = options.together(
    click.argument("agent"),
    click.argument("task", required=False),
    click.option("--each", multiple=True, metavar="GLOB", help="One agent for each file; {} in TASK is it."),
    click.option(
        "--each-line", multiple=True, metavar="FILE", help="One agent for each line; - is piped input."
    ),
    options.single("--reduce", "AGENT", "Combine the items' reports into one."),
    options.single("--reduce-task", "TEXT", "What the reducer is to make of them."),
    options.single("--until", "COMMAND", "Send the agent back until this exits with 0."),
    options.single("--judge", "AGENT", "Send the agent back until this one approves."),
    click.option(
        "--rounds", type=click.IntRange(min=1), metavar="N", help="Tries for --until and --judge (3)."
    ),
    options.json_schema,
)


@click.command(context_settings={"allow_extra_args": True})
@what_to_run
@options.isolation
@options.session_id
@options.cluster()
@options.output
@options.set_up
def run(
    agent: str, task: str | None, json_schema: str | None, output_format: str, bg: bool, **flags: Any
) -> int:
    """Run an agent and print its report.

    Piped input is added to TASK. Progress goes to stderr. The exit status is 0 when the agent completed,
    1 when it did not, and 2 for wrong usage or settings.
    """
    asked = take_workflow_flags(agent, task, flags)
    with loading(will_fork=bg):
        from depute.cli.piped import task_with_piped_input
        from depute.cli.process import Manner
        from depute.cli.running import check_task_is_no_rule, drive, load_schema

    given = options.runtime_options(flags)
    check_task_is_no_rule(task, given)
    shape = load_schema(json_schema)
    if "cluster" in given:
        from depute.cluster import require_temporal

        require_temporal()
        from depute.cli.attending import submit
        from depute.cli.run_flags import job_for

        job = job_for(agent, task, shape, **asked)
        return submit(job.for_cluster(output_format), given, detached=bg)
    if asked:
        from depute.cli.jobs import conduct
        from depute.cli.run_flags import job_for

        job = job_for(agent, task, shape, **asked)
        return conduct(job, given, output_format=output_format, detached=bg)
    text, model, effort = task_with_piped_input(task), given.get("model"), given.get("effort")
    return drive(
        lambda runtime: [runtime.start(agent, text, output=shape, model=model, effort=effort)],
        given,
        Manner(output_format=output_format, detached=bg, agent=agent),
    )


def take_workflow_flags(agent: str, task: str | None, flags: dict[str, Any]) -> dict[str, Any]:
    asked = {name: value for name in _WORKFLOW_FLAGS if (value := flags.pop(name)) not in (None, ())}
    _check_arguments(agent, task, asked.get("each", ()))
    return asked


def _check_arguments(agent: str, task: str | None, patterns: tuple[str, ...]) -> None:
    """Of the names that a shell makes of a glob, `--each` gets the first, and the rest become arguments."""
    extra = click.get_current_context().args
    if any(map(os.path.lexists, patterns)) and any(map(os.path.isfile, [agent, task or "", *extra])):
        raise click.UsageError(
            "The shell has expanded the glob of --each. Quote it, as in --each 'src/*.py'."
        )
    if extra:
        raise click.UsageError(f"Got unexpected extra argument{'s' * bool(extra[1:])} ({' '.join(extra)})")
