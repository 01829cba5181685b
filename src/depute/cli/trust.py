"""`depute trust`."""

import click

from depute.cli import options


@click.command()
@click.option("--revoke", is_flag=True, help="Stop trusting it.")
@options.debug
def trust(revoke: bool) -> None:
    """Trust this project.

    Its settings and agents may then allow calls, loosen the mode, raise limits and choose providers.
    """
    from depute.cli.terminal import say
    from depute.runtime.places import find_places
    from depute.settings.trust import is_trusted, set_trusted

    places = find_places()
    set_trusted(places, trusted=not revoke)
    if revoke and is_trusted(places):
        say(f"{places.root} is still trusted, because Claude Code trusts it.")
    else:
        say(f"{places.root} is {'no longer ' if revoke else ''}trusted.")
