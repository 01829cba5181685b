"""`depute eval`."""

from typing import Any

import click

from depute.cli import options

_FILE = click.Path(dir_okay=False, writable=True)
_FOR_RUNNING = ("record", "replay", "against", "repeat", "junit", "keep", "models", "judge_model")
_CLASHES = {
    "from_run": ("lists", "everything", *_FOR_RUNNING),
    "lists": ("record", "replay", "against", "junit"),
    "record": ("replay", "against", "repeat"),
    "replay": ("against", "models", "judge_model"),
}


@click.command("eval")
@click.argument("targets", nargs=-1, metavar="[AGENT|FILE]...")
@click.option("--case", "patterns", multiple=True, metavar="PATTERN", help="Only cases with such a name.")
@click.option("--all", "everything", is_flag=True, help="The cases of every agent, built-in ones too.")
@click.option("--list", "lists", is_flag=True, help="Check and list the cases, and run none.")
@click.option("--repeat", type=click.IntRange(1, 1000), metavar="N", help="Try each case N times.")
@click.option("--model", "models", multiple=True, metavar="MODEL", help="Give it twice to compare models.")
@click.option("--against", metavar="REF", help="Compare with each agent's file at this git ref.")
@click.option("--judge-model", metavar="MODEL", help="The model of judges (the first --model).")
@click.option("--record", is_flag=True, help="Keep the model's replies beside the case file.")
@click.option("--replay", is_flag=True, help="Use those replies, with the real tools and no model.")
@click.option("--from-run", metavar="ID", help="Write a case from a past run, to FILE, named by --case.")
@click.option("--junit", type=_FILE, metavar="FILE", help="Write the results as JUnit XML too.")
@click.option("--keep", is_flag=True, help="Keep the copy and journals of each case that does not pass.")
@options.as_json
@options.set_up_but_model
def evaluate(targets: tuple[str, ...], **flags: Any) -> int:
    """Run agents' test cases, each in a throwaway repository.

    With no AGENT or FILE, it runs those in .claude/evals. 8 cases run at once, or --concurrency. The exit
    status is 0 when all passed, 1 when some failed, and 2 for wrong usage or a case that could not be run.
    """
    _check_clashes(flags)
    from depute.cli.eval_running import Wishes, carry_out

    wishes = Wishes(targets=targets, **{name: flags.pop(name) for name in Wishes.__struct_fields__[1:]})
    return carry_out(wishes, options.runtime_options(flags))


def _check_clashes(flags: dict[str, Any]) -> None:
    spelt = {each.name: each.opts[0] for each in evaluate.params}
    given = {name for name, value in flags.items() if value or value == ""}
    for name, others in _CLASHES.items():
        for other in given.intersection(others if name in given else ()):
            raise click.UsageError(f"{spelt[name]} cannot be used with {spelt[other]}.")
    if len(set(flags["models"])) < len(flags["models"]):
        raise click.UsageError("--model names one model twice. To try it again, use --repeat.")
    if flags["record"] and flags["models"][1:]:
        raise click.UsageError("A case has one recording, so --record takes one --model.")
