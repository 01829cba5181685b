"""`depute resume`."""

from typing import Any

import click

from depute.cli import options


@click.command()
@click.argument("run_id", metavar="[ID]", required=False)
@options.here
@options.output
@options.set_up
def resume(run_id: str | None, output_format: str, bg: bool, **flags: Any) -> int:
    """Finish an interrupted run; by default, this project's latest.

    Each agent goes on from its last step. The run keeps its flags, apart from those that you give again.
    """
    from depute.cli.running import Manner, drive
    from depute.cli.stored import latest_interrupted

    given = options.runtime_options(flags | {"resume": latest_interrupted() if run_id is None else run_id})
    return drive(lambda runtime: runtime.resume(), given, Manner(output_format=output_format, detached=bg))
