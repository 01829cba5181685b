"""From the action's inputs to a review or a prompt, and from its result to the step's outputs."""

import json
import os
import tempfile
from collections.abc import Callable
from contextlib import chdir, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from depute.cli.action_job import ActionJob
from depute.cli.conversing import prompt_options
from depute.cli.jobs import conduct
from depute.cli.plugin_changes import Commands
from depute.cli.prompt import prompt
from depute.cli.review import review
from depute.cli.running import load_schema
from depute.cli.terminal import say
from depute.core.errors import DeputeError, UsageError
from depute.github import actions
from depute.github.credentials import set_aside
from depute.github.drafting import laid_out
from depute.github.inputs import Inputs
from depute.github.target import fetch_target, without_token
from depute.plugins.sources import from_argument, is_local
from depute.runtime.places import find_places

# The action sets these, or they make no sense in a job that runs once.
_REFUSED = (
    *("output_format", "input_format", "include_partial_messages", "forward_subagent_text", "bg"),
    *("goes_on", "resume", "fork_session", "cwd", "forget", "pr", "post"),
)
# In these the checkout is a branch that only the repository's own people can write to.
_TRUSTED_EVENTS = ("push", "schedule", "workflow_dispatch")
_FORMAT = "stream-json"

_GUIDE = (
    "This job is for pull request {number} of {repository}. `gh` is not signed in: read it with "
    "read_pull_request, and comment on lines with mcp__github_inline_comment__create_inline_comment. "
    "Subagents have these tools too. Your last message is posted as the review's summary."
)


def act() -> int:
    status = 1
    try:
        return (status := _act(Inputs.take()))
    except (DeputeError, click.ClickException) as error:
        message = error.format_message() if isinstance(error, click.ClickException) else str(error)
        actions.annotate("error", message, title="depute")
        return 2 if isinstance(error, UsageError | click.UsageError) else 1
    finally:
        actions.set_outputs(conclusion="failure" if status else "success")


def _act(inputs: Inputs) -> int:
    event = actions.read_event()
    if event.is_a_strangers_word:
        raise UsageError("This event's author is not an owner, member or collaborator, so nothing runs.")
    if not ((number := inputs.pr or event.pull) or inputs.prompt):
        raise UsageError("This event has no pull request to review. Give the input pr, or a prompt.")
    flags = _flags(prompt if inputs.prompt else review, inputs.arguments())
    flags["trust"] |= bool(number) or os.environ.get("GITHUB_EVENT_NAME") in _TRUSTED_EVENTS
    inputs.choose_provider()
    _install_plugins(inputs, is_for_a_pull=bool(number))
    if inputs.prompt:
        status, result = _recorded(partial(_run_prompt, inputs, number, flags))
    else:
        assert review.callback
        given = {"pr": number, "post": inputs.post, "output_format": _FORMAT}
        status, result = _recorded(partial(review.callback, **flags | given))
    say(result["result"])
    if not (number and inputs.post):
        actions.summarise(laid_out("\n".join([*result.get("errors", ()), result["result"]])))
    for error in result.get("errors", ()):
        actions.annotate("error", error, title="depute")
    return status


def _flags(command: click.Command, arguments: list[str]) -> dict[str, Any]:
    try:
        context = command.make_context("claude_args", arguments, help_option_names=[])
    except click.UsageError as error:
        raise UsageError(f"claude_args: {error.format_message()}") from None
    for each in command.params:
        if each.name in _REFUSED and context.get_parameter_source(each.name) is ParameterSource.COMMANDLINE:
            raise UsageError(f"claude_args: {max(each.opts, key=len)} does not apply in the action.")
    if stray := context.params.get("text"):
        raise UsageError(f"claude_args: {stray!r} belongs to no flag. Quote a value that has spaces.")
    return context.params


def _install_plugins(inputs: Inputs, *, is_for_a_pull: bool) -> None:
    """Away from the checkout, whose files must not decide what is installed."""
    root = find_places().root
    with tempfile.TemporaryDirectory() as empty, chdir(empty):
        for written in inputs.plugin_marketplaces.split():
            source = from_argument(written, Path(empty))
            named = (Path(each.removeprefix("file://")) for each in (written, source.location))
            if (
                is_for_a_pull
                and is_local(source)
                and any(actions.within_checkout(each, root) for each in named)
            ):
                raise UsageError(
                    f"The marketplace {written} is in the checkout, which the pull request can change. "
                    "--plugin-dir in claude_args reads a plugin from the base branch."
                )
            Commands().add_marketplace(written)
        if names := tuple(inputs.plugins.split()):
            Commands().install(names, "user")


def _run_prompt(inputs: Inputs, number: int | None, flags: dict[str, Any]) -> int:
    job = partial(ActionJob, prompt=inputs.prompt, agent=flags.pop("agent"), posts=inputs.post)
    schema = flags.pop("json_schema")
    for name in ("text", "output_format", "input_format"):
        del flags[name]
    if not number:
        with set_aside(find_places().root):
            options = without_token(prompt_options(flags))
            return conduct(job(schema=load_schema(schema)), options, output_format=_FORMAT)
    target = fetch_target(number, posts=inputs.post)
    files = {name: target.locate(path) for name, path in flags.items() if name.endswith("_file") and path}
    options = target.confine(prompt_options(flags | files))
    guide = _GUIDE.format(number=number, repository=target.site.repository)
    options["append_system_prompt"] = "\n".join(filter(None, [options.get("append_system_prompt"), guide]))
    shape = load_schema(target.located(schema))
    return conduct(job(schema=shape, target=target), options, output_format=_FORMAT)


def _recorded(run: Callable[[], int]) -> tuple[int, dict[str, Any]]:
    """Keeps what `run` prints as the execution file, and sets the outputs by its last line."""
    folder = Path(tempfile.mkdtemp(prefix="depute-", dir=os.environ.get("RUNNER_TEMP")))
    with tempfile.TemporaryFile("w+", encoding="utf-8", dir=folder) as stream:
        with redirect_stdout(stream):
            status = run()
        stream.seek(0)
        messages = list(map(json.loads, stream))
    (file := folder / "execution.json").write_text(json.dumps(messages))
    result = messages[-1]
    actions.set_outputs(execution_file=str(file), session_id=result["session_id"])
    if "structured_output" in result:
        actions.set_outputs(structured_output=json.dumps(result["structured_output"]))
    return status, result
