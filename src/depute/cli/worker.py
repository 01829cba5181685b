"""`depute worker`."""

from typing import Any

import click

from depute.cli import options


@click.command()
@options.cluster(required=True)
@click.option("--slots", type=click.IntRange(min=1), metavar="N", help="Top agents at once (4 a core).")
@click.option(
    "--rate",
    type=click.FloatRange(min=0, max=1e6, min_open=True),
    metavar="N",
    help="Starts a second, for the whole queue.",
)
@click.option("--model", metavar="MODEL", help="The model for runs that name none.")
@click.option("--trust", is_flag=True, help="Heed submitters' allow rules, hooks and MCP servers.")
@options.tools_and_rules
@options.folders
@options.debug
def worker(slots: int | None, rate: float | None, **flags: Any) -> None:
    """Run the agents that are submitted to a cluster.

    It uses this machine's keys, and its flags and settings cap what any agent may do. SIGTERM or Ctrl+C
    lets those at work finish. A second one ends it at once, and other workers take them over.
    """
    import asyncio

    from depute.cli.signals import on_signals
    from depute.cli.terminal import warn
    from depute.cluster import require_temporal

    require_temporal()
    from depute.cluster.worker.serving import serve

    async def until_signalled() -> None:
        signalled = asyncio.Event()
        on_signals(lambda _: signalled.set())
        await signalled.wait()

    given = options.runtime_options(flags)
    asyncio.run(serve(given, slots=slots, rate=rate, tell=warn, until=until_signalled))
