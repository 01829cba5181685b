"""`depute schedule`."""

from typing import Any

import click

from depute.cli import options
from depute.cli.run import take_workflow_flags, what_to_run

_where = options.together(
    click.option("--cluster", metavar="ADDRESS", required=True, help="A Temporal server, as HOST:PORT."),
    click.option("--store", metavar="DIR", help="The folder that its machines share (DEPUTE_STORE)."),
    options.debug,
)


@click.group()
def schedule() -> None:
    """Have a cluster run an agent again and again.

    Each firing is an ordinary run, which `depute tasks` shows.
    """


@schedule.command(context_settings={"allow_extra_args": True})
@click.argument("name")
@click.option(
    "--cron",
    metavar="LINE",
    required=True,
    multiple=True,
    callback=options.once,
    help="When, as in '0 2 * * *' or @weekly.",
)
@options.single("--timezone", "ZONE", "As in Europe/Berlin (this machine's).")
@options.single("--repo", "URL[#REF]", "What each firing fetches (this branch's upstream).")
@click.option("--snapshot", is_flag=True, help="Fetch nothing, and work on the files as they are now.")
@click.option("--now", is_flag=True, help="Also fire once now, to try it.")
@what_to_run
@options.isolation
@options.cluster(required=True)
@options.set_up
def add(
    name: str,
    agent: str,
    task: str | None,
    json_schema: str | None,
    cron: str,
    timezone: str | None,
    repo: str | None,
    snapshot: bool,
    now: bool,
    **flags: Any,
) -> None:
    """Add a schedule, with the flags of `depute run`.

    Agents, rules and the lines of --each-line are stored now. Each firing fetches the code anew, expands
    --each there, and has the whole budget. One that comes while the last is at work is skipped.
    """
    from depute.cluster import require_temporal

    require_temporal()
    from depute.cli import items, scheduling
    from depute.cli.run_flags import job_for
    from depute.cli.running import check_task_is_no_rule, load_schema
    from depute.cluster.schedules.drawing import Wish
    from depute.cluster.schedules.timing import Timing

    timing = Timing.read(cron, timezone)  # First, since a line without quotes makes stray arguments.
    asked, given = take_workflow_flags(agent, task, flags), options.runtime_options(flags)
    if snapshot and repo is not None:
        raise click.UsageError("--snapshot fetches nothing, so it cannot go with --repo.")
    check_task_is_no_rule(task, given)
    job = job_for(
        agent,
        task,
        load_schema(json_schema),
        gather=lambda _, files: items.gather((), files) if files else [],
        **asked,
    )
    wish = Wish(
        name=name,
        timing=timing,
        job=job.for_cluster("text"),
        patterns=asked.get("each", ()),
        repository=repo,
        wants_snapshot=snapshot,
    )
    scheduling.add(wish, given, fires_now=now)


@schedule.command("list")
@_where
@options.as_json
def list_schedules(cluster: str, store: str | None, as_json: bool) -> None:
    """List a store's schedules, with the next firing and the last run of each."""
    from depute.cluster import require_temporal

    require_temporal()
    from depute.cli import scheduling

    scheduling.show(cluster, store, as_json=as_json)


@schedule.command()
@click.argument("name")
@_where
def remove(name: str, cluster: str, store: str | None) -> None:
    """Remove a schedule. Its runs stay, and one that is under way goes on."""
    from depute.cluster import require_temporal

    require_temporal()
    from depute.cli import scheduling

    scheduling.remove(name, cluster, store)
