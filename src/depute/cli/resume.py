"""`depute resume`."""

from typing import Any

import click

from depute.cli import options


@click.command()
@click.argument("run_id", metavar="[ID]", required=False)
@options.here
@click.option("--cluster", metavar="ADDRESS", help="For a cluster's run, if its server has moved.")
@options.known_store
@options.output
@options.set_up
def resume(run_id: str | None, output_format: str, bg: bool, **flags: Any) -> int:
    """Finish an interrupted run; by default, this project's latest.

    Each agent goes on from its last step. The run keeps its flags, apart from those that you give again.
    If a cluster is still at work on the run, this attaches to it.
    """
    from depute.cli import stored
    from depute.cli.jobs import conduct, stored_job
    from depute.cli.process import Manner
    from depute.cli.running import drive
    from depute.cli.terminal import warn
    from depute.cluster import require_temporal
    from depute.journal.runs import ClusterRun

    run, _ = stored.runs().find(stored.latest_interrupted() if run_id is None else run_id)
    given = options.runtime_options(flags | {"resume": run.id})
    source = click.get_current_context().get_parameter_source("output_format")
    chosen = None if source is click.core.ParameterSource.DEFAULT else output_format
    if isinstance(run, ClusterRun):
        require_temporal()
        from depute.cli import attending

        return attending.resume(run, given, chosen, detached=bg)
    if "cluster" in given:
        raise click.UsageError(f"Run {run.id} began on this machine, and cannot move to a cluster.")
    if workflow := stored_job(run):
        job, its_format = workflow
        return conduct(job, given, output_format=chosen or its_format, detached=bg)
    if stored.awaits_its_program(run):
        warn(f"Only its program can start this run's next steps, with depute.Runtime(resume={run.id!r}).")
    return drive(lambda runtime: runtime.resume(), given, Manner(output_format=output_format, detached=bg))
