"""`depute run`."""

from typing import Any

import click

from depute.cli import options


@click.command()
@click.argument("agent")
@click.argument("task", required=False)
@click.option("--json-schema", metavar="JSON|FILE", help="A schema that the report must fit.")
@click.option(
    "--output-format",
    type=click.Choice(["text", "json", "stream-json"]),
    default="text",
    help="What to print.",
)
@options.set_up
def run(agent: str, task: str | None, json_schema: str | None, output_format: str, **flags: Any) -> int:
    """Run one agent and print its report.

    Piped input is added to TASK. Progress goes to stderr. The exit status is 0 when the agent completed,
    1 when it did not, and 2 for wrong usage or settings.
    """
    from depute.cli.running import run_agent

    return run_agent(agent, task, json_schema, output_format, options.runtime_options(flags))
