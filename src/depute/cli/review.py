"""`depute review`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from depute.cli import options
from depute.cli.starting import loading
from depute.core.errors import UsageError

if TYPE_CHECKING:
    from depute.cli.review_job import ReviewJob
    from depute.runtime.options import Options


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--staged", is_flag=True, help="Review what is staged.")
@click.option("--base", metavar="REF", help="Review all since HEAD parted from REF, committed or not.")
@click.option("--pr", type=click.IntRange(min=1), metavar="N", help="Review a pull request on GitHub.")
@click.option("--post", is_flag=True, help="Post the review to the pull request.")
@click.option("--reviewers", multiple=True, metavar="NAMES", help="The agents to ask, with commas between.")
@options.text_or_file("criteria", "What else reviewers should look for.")
@click.option("--no-refute", is_flag=True, help="Keep every finding, without a challenge.")
@click.option(
    "--fail-on",
    type=click.Choice(["critical", "high", "medium", "low"], case_sensitive=False),
    help="Exit with 3 for a finding this severe, or worse.",
)
@options.output_as("text", "markdown", "json", "sarif", "stream-json")
@options.session_id
@options.set_up
def review(output_format: str, bg: bool, **flags: Any) -> int:
    """Review a change; by default, all that is uncommitted.

    Several read-only reviewers work at once, and a fresh agent tries to refute each finding. The exit status
    is 0 for a complete review, 1 for an incomplete one, 2 for wrong usage, and 3 for findings at --fail-on.
    """
    check_source(flags)
    with loading(will_fork=bg):
        from depute.cli.jobs import conduct

        job, given = job_for(flags)
    with job.discarding_if_refused():
        return conduct(job, given, output_format=output_format, detached=bg)


def check_source(flags: dict[str, Any]) -> None:
    of_a_pull = {"--pr": True} if flags["pr"] else {"--post": flags["post"]}
    sources = {"--staged": flags["staged"], "--base": flags["base"] is not None, **of_a_pull}
    if len(chosen := [name for name, is_given in sources.items() if is_given]) > 1:
        raise click.UsageError(f"Give {chosen[0]} or {chosen[1]}, not both.")


def job_for(
    flags: dict[str, Any],
    read_options: "Callable[[dict[str, Any]], Options]" = options.runtime_options,
    locate: Callable[[str], Path] = Path,
) -> "tuple[ReviewJob, Options]":
    """Blocks, and fetches a pull request. `read_options` gets the flags that are not the review's own."""
    from msgspec.structs import replace

    from depute.cli.review_job import ReviewJob
    from depute.github.reviewing import open_pull

    number, criteria = flags.pop("pr"), (flags.pop("criteria"), flags.pop("criteria_file"))
    job = ReviewJob(
        paths=flags.pop("paths"),
        staged=flags.pop("staged"),
        base=flags.pop("base"),
        post=flags.pop("post"),
        reviewers=_names(flags.pop("reviewers")),
        refute=not flags.pop("no_refute"),
        fail_on=flags.pop("fail_on", None),
    )
    given = read_options(flags)
    if not (number or job.post):
        return replace(job, criteria=_criteria(*criteria, locate)), given
    pull, given = open_pull(number, given, posts=job.post)
    with (job := replace(job, pull=pull)).discarding_if_refused():
        return replace(job, criteria=_criteria(*criteria, lambda name: pull.locate(str(locate(name))))), given


def _names(given: tuple[str, ...]) -> tuple[str, ...] | None:
    names = tuple(name.strip() for each in given for name in each.split(",") if name.strip())
    if given and not names:
        raise click.UsageError("--reviewers names no agent. `depute agents list` shows them.")
    return names or None


def _criteria(text: str | None, file: str | None, locate: Callable[[str], str | Path]) -> str:
    from depute.core.text import read_user_file, well_formed

    filed = "" if file is None else read_user_file(Path(locate(file)), may_be_pipe=True)
    if file is not None and not filed.strip():
        raise UsageError(f"{file} is empty. Write the criteria in it, or leave out --criteria-file.")
    return well_formed("\n\n".join(filter(None, [filed.strip(), (text or "").strip()])))
