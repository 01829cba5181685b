"""`depute mcp`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from depute.cli import options
from depute.cli.starting import loading

if TYPE_CHECKING:
    from depute.runtime.options import Options


@click.command("mcp")
@click.option("--project", "cwd", metavar="DIR", help="The folder to work in, if not the current one.")
@click.option(
    "--wait",
    type=click.IntRange(1, 86_400),
    default=50,
    metavar="SECONDS",
    help="The longest that a call waits before it leaves its agent to be collected (50).",
)
@options.isolation
@options.set_up
def serve(wait: int, **flags: Any) -> int:
    """Serve the agents to an MCP client, on standard input and output.

    The flags bind every agent that the client starts, and one budget covers them all.

    \b
    Try: claude mcp add depute -- depute mcp --model haiku
    """
    import asyncio

    return asyncio.run(_serve(options.runtime_options(flags), wait))


async def _serve(given: "Options", wait: int) -> int:
    with loading(will_fork=False):
        from depute.cli.signals import on_signals
        from depute.cli.terminal import warn
        from depute.server.serving import Service

    if sys.stdin.isatty():
        warn("This is for an MCP client to start. It is waiting for one; Ctrl+C ends it.")
    service = Service(given, wait, warn)
    signals = on_signals(lambda _: service.end())
    await service.run()
    return 128 + signals[0] if signals else 2 if service.never_opened else 0
