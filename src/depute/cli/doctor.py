"""`depute doctor`."""

from typing import Any

import click

from depute.cli import options


@click.command()
@options.as_json
@options.set_up
def doctor(as_json: bool, **flags: Any) -> None:
    """Show the model, sandbox and settings in force."""
    from depute.cli.inspection import show_doctor

    show_doctor(options.runtime_options(flags), as_json=as_json)
