"""`depute lint`."""

import gc
from pathlib import Path

import click

from depute.cli import options


@click.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(readable=False, path_type=Path))
@click.option("--strict", is_flag=True, help="Fail on warnings too, and not only on errors.")
@click.option("--fix", is_flag=True, help="Make the changes that are certain.")
@click.option("--house", is_flag=True, help="Also check the style of the bundled agents.")
@click.option("--ignore", multiple=True, metavar="RULE,...", help="Leave these rules out.")
@click.option("--explain", "rule", metavar="RULE", help="Say what a rule means, and check nothing.")
@click.option("-q", "--quiet", is_flag=True, help="Leave out findings that are only info.")
@click.option("-v", "--verbose", is_flag=True, help="Also report what is true of most agents.")
@click.option(
    "--format", "form", type=click.Choice(["text", "json", "sarif", "github"]), help="How to print (text)."
)
@options.as_json
@options.debug
def lint(
    paths: tuple[Path, ...],
    strict: bool,
    fix: bool,
    house: bool,
    ignore: tuple[str, ...],
    rule: str | None,
    quiet: bool,
    verbose: bool,
    form: str | None,
    as_json: bool,
) -> int:
    """Check agent files, plugins and marketplaces.

    A PATH is a file, a folder of agents, a project, a plugin or a marketplace. The default is this project.
    """
    from depute.cli.lint_output import show_outcome
    from depute.lint import lint_paths

    if rule is not None:
        from depute.cli.terminal import say
        from depute.lint.explaining import explain

        if paths or fix or form or as_json:
            raise click.UsageError("--explain checks nothing, so it takes no PATH, --fix or format.")
        say(explain(rule))
        return 0
    if as_json and form not in (None, "json"):
        raise click.UsageError(f"Give --json or --format {form}, not both.")
    ignored = " ".join(ignore).replace(",", " ").split()
    # Nearly all that is read stays in use to the end, so looking for garbage is a tenth of the time wasted.
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)
    click.get_current_context().call_on_close(gc.freeze)  # Or the same search would be made at exit.
    outcome = lint_paths(paths, house=house, fix=fix, verbose=verbose, ignore=ignored)
    show_outcome(outcome, "json" if as_json else form or "text", quiet=quiet)
    return int(outcome.fails(strict=strict))
