"""The flags that commands share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

import click

from depute.cli import debugging

if TYPE_CHECKING:
    from depute.runtime.options import Options

_F = TypeVar("_F", bound=Callable[..., Any])

_MODES = ("default", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions", "manual")
_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_COUNT = click.IntRange(min=1)
_AMOUNT = click.FloatRange(min=0, min_open=True)


def together(*decorators: Callable[[_F], _F]) -> Callable[[_F], _F]:
    def apply(command: _F) -> _F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _turn_on_debugging(_context: click.Context, _option: click.Parameter, on: bool) -> None:
    if on:
        debugging.turn_on()


def _debug_to_file(_context: click.Context, _option: click.Parameter, name: str | None) -> None:
    if name is not None:
        from pathlib import Path

        debugging.turn_on()
        debugging.send_to(Path(name))


def once(_context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> str | None:
    """Otherwise the last would win, and the restrictions in the others be dropped."""
    if len(values) > 1:
        raise click.UsageError(f"{option.opts[0]} can be given only once.")
    return values[0] if values else None


def single(name: str, metavar: str, about: str) -> Callable[[_F], _F]:
    return click.option(name, metavar=metavar, multiple=True, callback=once, help=about)


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

debug = together(
    click.option(
        "--debug",
        is_flag=True,
        expose_value=False,
        callback=_turn_on_debugging,
        help="Show decisions and tracebacks.",
    ),
    click.option(
        "--debug-file",
        metavar="FILE",
        expose_value=False,
        callback=_debug_to_file,
        help="The same, in a file.",
    ),
)

folders = together(
    click.option("--add-dir", "add_dirs", multiple=True, metavar="DIR", help="Another folder to work in."),
    click.option("--plugin-dir", "plugin_dirs", multiple=True, metavar="DIR", help="A plugin for this run."),
)

discovery = together(
    click.option(
        "--agents",
        metavar="JSON|FILE",
        multiple=True,
        callback=once,
        help="More agents, above the project's and your own.",
    ),
    folders,
    click.option("--trust", is_flag=True, help="Trust this folder for this run."),
    debug,
)

tools_and_rules = together(
    click.option("--tools", multiple=True, metavar="NAMES", help="The only tools that agents may have."),
    click.option(
        "--allowedTools",
        "--allowed-tools",
        "allowed_tools",
        multiple=True,
        metavar="RULES",
        help="Calls to allow unasked, such as 'Edit,Bash(git commit:*)'.",
    ),
    click.option(
        "--disallowedTools",
        "--disallowed-tools",
        "disallowed_tools",
        multiple=True,
        metavar="RULES",
        help="Tools to remove, or calls to deny.",
    ),
    click.option("--permission-mode", type=click.Choice(_MODES), help="What runs unasked."),
    click.option(
        "--settings",
        metavar="JSON|FILE",
        multiple=True,
        callback=once,
        help="Settings in Claude Code's format.",
    ),
    click.option("--mcp-config", multiple=True, metavar="JSON|FILE", help="More MCP servers."),
    click.option("--strict-mcp-config", is_flag=True, help="Use no other MCP servers."),
)

set_up_but_model = together(
    click.option("--fallback-model", metavar="MODEL", help="The model to go on with if one fails."),
    click.option(
        "--effort", type=click.Choice(_EFFORTS, case_sensitive=False), help="How hard the model thinks."
    ),
    tools_and_rules,
    click.option("--permission-prompt-tool", metavar="TOOL", help="An MCP tool that answers for the user."),
    click.option("--no-project-hooks", is_flag=True, help="Run without this project's hooks."),
    click.option("--no-hooks", is_flag=True, help="Run without your own and plugins' hooks too."),
    click.option("--max-turns", type=_COUNT, metavar="N", help="Turns of the top agent (200)."),
    click.option("--max-budget-usd", type=_AMOUNT, metavar="USD", help="Cost of the run (25)."),
    click.option("--max-tokens", type=_COUNT, metavar="N", help="Tokens of the run, in and out."),
    click.option("--timeout", type=_AMOUNT, metavar="SECONDS", help="Time of an agent."),
    click.option("--concurrency", type=_COUNT, metavar="N", help="Agents at once (64)."),
    discovery,
)

set_up = together(
    click.option("--model", metavar="MODEL", help="An alias, a Claude id, local, or provider:model."),
    set_up_but_model,
)


def output_as(*formats: str) -> Callable[[_F], _F]:
    return together(
        click.option("--output-format", type=click.Choice(formats), default="text", help="What to print."),
        click.option("--bg", is_flag=True, help="Print the run's id, and go on in the background."),
    )


output = output_as("text", "json", "stream-json")

isolation = click.option(
    "--isolation", type=click.Choice(["worktree"]), help="Work in a copy of the project, and save a branch."
)

session_id = click.option("--session-id", metavar="ID", help="The new run's id.")

here = click.option(
    "--here", "cwd", flag_value=".", default=None, help="Go on in this folder, not in the run's own."
)

json_schema = click.option("--json-schema", metavar="JSON|FILE", help="A schema that the report must fit.")


def cluster(*, required: bool = False) -> Callable[[_F], _F]:
    return together(
        click.option(
            "--cluster", metavar="ADDRESS", required=required, help="A Temporal server, as HOST:PORT."
        ),
        click.option("--store", metavar="DIR", help="The folder that its machines share (DEPUTE_STORE)."),
        click.option("--queue", metavar="NAME", help="Which of its workers (depute)."),
    )


def _look_in_store(_context: click.Context, _option: click.Parameter, folder: str | None) -> None:
    if folder:
        from depute.cluster.store import Store
        from depute.runtime.places import find_places

        Store.open(folder, find_places(), may_found=False)


known_store = click.option(
    "--store",
    metavar="DIR",
    expose_value=False,
    callback=_look_in_store,
    help="A cluster's store to look in too, from now on.",
)


def text_or_file(name: str, about: str) -> Callable[[_F], _F]:
    return together(
        click.option(f"--{name}", metavar="TEXT", help=about),
        click.option(f"--{name}-file", metavar="FILE", help="The same, from a file."),
    )


def runtime_options(flags: dict[str, Any]) -> "Options":
    options = {name: value for name, value in flags.items() if value not in (None, ()) and value is not False}
    if options.get("permission_mode") == "manual":
        options["permission_mode"] = "default"
    return cast("Options", options)
