"""`depute doctor`."""

from typing import Any

import click

from depute.cli import options


@click.command()
@click.option(
    "--explain",
    "calls",
    multiple=True,
    metavar="CALL",
    help="Show what decides a call, such as 'Bash(git push)'.",
)
@click.option("--agent", metavar="NAME", help="With --explain: ask for this agent, not the main one.")
@options.as_json
@options.set_up
def doctor(calls: tuple[str, ...], agent: str | None, as_json: bool, **flags: Any) -> None:
    """Show the model, sandbox and settings in force."""
    if calls:
        from depute.cli.explaining import show_explanations

        show_explanations(calls, agent, options.runtime_options(flags), as_json=as_json)
    elif agent:
        raise click.UsageError("--agent needs --explain. To see an agent, run `depute agents show NAME`.")
    else:
        from depute.cli.diagnosis import show_doctor

        show_doctor(options.runtime_options(flags), as_json=as_json)
