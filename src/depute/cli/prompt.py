"""The main agent: `depute [PROMPT]`, and `depute -p` with Claude Code's headless flags."""

import os
import sys
from itertools import chain
from typing import Any

import click

from depute.cli import options
from depute.cli.starting import loading

_LIST_FLAGS = ("--tools", "--allowedTools", "--allowed-tools", "--disallowedTools", "--disallowed-tools")


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Claude Code's lists run on over spaces, as in `--allowedTools Read Edit`."""
        spread: list[str] = []
        for word in chain.from_iterable(map(_apart, args)):
            flag = spread[-2] if len(spread) > 1 and "--" not in spread else ""
            spread += [flag, word] if _belongs_to(flag, word) else [word]
        try:
            return super().parse_args(ctx, spread)
        except click.NoSuchOption as error:
            if error.option_name != "--worktree":
                raise
            raise click.UsageError("There is no --worktree. Use `depute -p --isolation worktree`.") from None


def _apart(word: str) -> list[str]:
    flag, equals, value = word.partition("=")
    return [flag, value] if equals and flag in (*_LIST_FLAGS, "--add-dir", "--mcp-config") else [word]


def _belongs_to(flag: str, word: str) -> bool:
    if flag == "--add-dir":
        return os.path.isdir(word)
    if flag == "--mcp-config":
        return '"mcpServers"' in word or (word.endswith(".json") and os.path.isfile(word))
    if flag not in _LIST_FLAGS:
        return False
    from depute.core.rules import parse_rule, split_rules, with_nearest_tool

    try:
        rules = list(map(parse_rule, split_rules(word)))
        # A misspelt denial must not become the prompt, and deny nothing.
        meant = map(with_nearest_tool, rules) if flag.startswith("--dis") and word[:1].isupper() else rules
        return bool(rules) and all(rule.is_known for rule in meant)
    except ValueError:
        return False


_main_agent = options.together(
    click.argument("text", metavar="[PROMPT]", required=False),
    click.option("--agent", metavar="NAME", help="Run the main thread as this agent."),
    click.option(
        "-c", "--continue", "goes_on", is_flag=True, help="Go on with this project's last conversation."
    ),
    click.option("--fork-session", is_flag=True, help="Go on in a copy of it."),
    options.here,
    options.session_id,
    options.text_or_file("system-prompt", "Replaces the main agent's prompt."),
    options.text_or_file("append-system-prompt", "Is added to the main agent's prompt."),
    options.text_or_file("append-subagent-system-prompt", "Is added to each subagent's prompt."),
    click.option("--setting-sources", metavar="LIST", help="Which of user, project and local to read."),
    click.option("--bare", is_flag=True, help="Find no agents, CLAUDE.md, skills, hooks or servers."),
    click.option(
        "--dangerously-skip-permissions", "bypass", is_flag=True, help="The mode bypassPermissions."
    ),
)


@click.command(cls=_Command)
@click.option(
    "-r",
    "--resume",
    metavar="[ID]",
    is_flag=False,
    flag_value="",
    help="Go on with this conversation, or pick one.",
)
@_main_agent
@options.set_up
def talk(**flags: Any) -> int:
    """Talk to the main agent, and see and steer the agents that it starts.

    Inside, /help lists the commands and keys.
    """
    if not has_terminal():
        raise click.UsageError("The interactive interface needs a terminal. In a script or a pipe, add -p.")
    with loading(will_fork=False):
        from depute.cli.interactive import interact

    return interact(flags)


def has_terminal() -> bool:
    """The interface reads standard input, and draws on standard error."""
    return (
        all(each and each.isatty() for each in (sys.stdin, sys.stdout, sys.stderr))
        and os.environ.get("TERM") != "dumb"
    )


@click.command(cls=_Command)
@click.option("-p", "--print", is_flag=True, expose_value=False, help="Print the answer and exit.")
@click.option("-r", "--resume", metavar="ID", help="Go on with this conversation.")
@_main_agent
@click.option("--no-session-persistence", "forget", is_flag=True, help="Delete the journals at the end.")
@options.json_schema
@options.isolation
@options.output
@click.option(
    "--input-format", type=click.Choice(["text", "stream-json"]), default="text", help="What to read."
)
@click.option("--include-partial-messages", is_flag=True, help="With stream-json: text as it is written.")
@click.option("--forward-subagent-text", is_flag=True, help="With stream-json: subagents' text too.")
@click.option(
    "--verbose", is_flag=True, expose_value=False, help="Changes nothing: progress is always shown."
)
@options.set_up
def prompt(**flags: Any) -> int:
    """Give PROMPT to the main agent, which delegates, and print its answer.

    Piped input is added to PROMPT. The exit status is the main agent's: 0 when it completed, 1 when it did
    not, and 2 for wrong usage or settings. Each subagent that did not complete is named on stderr.
    """
    with loading(will_fork=flags["bg"]):
        from depute.cli.conversing import converse

    return converse(flags)
