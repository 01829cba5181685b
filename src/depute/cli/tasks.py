"""`depute tasks`."""

from typing import Any

import click

from depute.cli import options

_id = click.argument("prefix", metavar="ID")
_dry_run = click.option("--dry-run", is_flag=True, help="Only say what it would do.")
_round = click.option(
    "--round",
    "round_number",
    type=click.IntRange(min=1),
    metavar="N",
    help="Only its work on the Nth prompt.",
)
_everywhere = click.option("--all", "everywhere", is_flag=True, help="Every project, not only this one.")


@click.group()
def tasks() -> None:
    """See and steer runs, live or ended.

    An ID is that of a run or of an agent, or its beginning.
    """


@tasks.command("list")
@_everywhere
@click.option("--limit", type=click.IntRange(min=1), default=10, metavar="N", help="How many runs (10).")
@options.as_json
@options.known_store
@options.debug
def list_tasks(everywhere: bool, limit: int, as_json: bool) -> None:
    """List the latest runs, with their agents."""
    from depute.cli.overview import show_runs

    show_runs(limit, everywhere=everywhere, as_json=as_json)


@tasks.command()
@_id
@click.option("--diff", is_flag=True, help="Show what it changed, as a patch.")
@_round
@click.option("--html", metavar="FILE", help="Write it all as one web page. - is standard output.")
@options.as_json
@options.known_store
@options.debug
def show(prefix: str, diff: bool, round_number: int | None, html: str | None, as_json: bool) -> None:
    """Show where a run or an agent stands, and its report."""
    if html is not None:
        others = {"--diff": diff, "--round": round_number, "--json": as_json}
        if given := [flag for flag, value in others.items() if value]:
            raise click.UsageError(f"--html cannot go with {' or '.join(given)}. Ask for one at a time.")
        from depute.cli.page import write_page

        write_page(prefix, html)
    elif diff or round_number:
        from depute.cli.changes import show_diff

        show_diff(prefix, round_number, as_json=as_json)
    else:
        from depute.cli.overview import show_one

        show_one(prefix, as_json=as_json)


@tasks.command()
@_id
@click.option("--force", is_flag=True, help="In a conflict, take the agent's version.")
@_dry_run
@options.as_json
@options.known_store
@options.debug
def apply(prefix: str, force: bool, dry_run: bool, as_json: bool) -> None:
    """Merge an isolated agent's work into your files as they are now.

    A conflict changes nothing. Your index, stash and branches are left alone.
    """
    from depute.cli.changes import apply_work

    apply_work(prefix, force=force, dry_run=dry_run, as_json=as_json)


@tasks.command()
@_id
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@_round
@click.option(
    "--force", is_flag=True, help="In a conflict, put the file back as it was. Revert doubtful changes too."
)
@_dry_run
@options.as_json
@options.known_store
@options.debug
def undo(
    prefix: str, paths: tuple[str, ...], round_number: int | None, force: bool, dry_run: bool, as_json: bool
) -> None:
    """Revert what an agent and its subagents changed, and keep later edits.

    A conflict changes nothing. Each undo or apply prints an ID by which it can be undone in turn.
    Commits, large ignored files, and what MCP servers or hooks did are not covered.
    """
    from depute.cli.changes import undo_work

    undo_work(prefix, paths, round_number, force=force, dry_run=dry_run, as_json=as_json)


@tasks.command()
@_id
@click.option("-f", "--follow", is_flag=True, help="Go on until it ends.")
@options.as_json
@options.known_store
@options.debug
def logs(prefix: str, follow: bool, as_json: bool) -> None:
    """Print an agent's transcript, or those of a whole run."""
    from depute.cli.transcript import show_logs

    show_logs(prefix, follow=follow, as_json=as_json)


@tasks.command()
@_id
@click.argument("message", required=False)
@options.here
@options.known_store
@options.output
@options.set_up
def send(prefix: str, message: str | None, output_format: str, bg: bool, **flags: Any) -> int:
    """Steer a running agent, or continue an ended one with its history.

    Piped input is added to MESSAGE. A run that is under way cannot take new flags.
    """
    from depute.cli.process import Manner
    from depute.cli.steering import send_message

    manner = Manner(output_format=output_format, detached=bg)
    return send_message(prefix, message, options.runtime_options(flags), manner)


@tasks.command()
@_id
@options.known_store
@options.debug
def stop(prefix: str) -> None:
    """Stop an agent and all that it started, or a whole run."""
    from depute.cli.steering import stop_work

    stop_work(prefix)


@tasks.command()
@click.argument("prefixes", metavar="[ID]...", nargs=-1)
@click.option(
    "--older-than", type=click.FloatRange(min=0), default=30, metavar="DAYS", help="Their age (30)."
)
@_everywhere
@click.option("--force", is_flag=True, help="Delete the runs named even if only they hold some work.")
@_dry_run
@options.known_store
@options.debug
def prune(prefixes: tuple[str, ...], older_than: float, everywhere: bool, force: bool, dry_run: bool) -> int:
    """Delete the records of old runs that have ended, or of the runs named.

    An interrupted run is deleted only by name, and a live one never. One that holds the only copy of some
    work is kept.
    """
    from depute.cli.pruning import prune_runs

    return prune_runs(prefixes, older_than, everywhere=everywhere, force=force, dry_run=dry_run)
