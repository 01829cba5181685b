"""The command line. Commands import what they need only when they run."""

import io
import os
import re
import sys
from typing import Any

import click

from depute.cli import debugging
from depute.cli.commands import Commands
from depute.core.errors import DeputeError, UsageError
from depute.core.version import VERSION

_SETTINGS: dict[str, Any] = {"help_option_names": ["-h", "--help"]}
_PRINT = re.compile("--print|-c?pc?")


@click.group(commands=Commands(), context_settings=_SETTINGS)
@click.version_option(VERSION, message="depute %(version)s")
def cli() -> None:
    """Run Markdown subagents on any model.

    \b
    Try: depute
         depute run Explore "Where are the settings read?"
         depute -p "Have the changes reviewed, and fix what is found"

    Alone, or with a PROMPT, depute opens a conversation with a main agent, which delegates. -p prints its
    answer instead. `depute -c --help` and `depute -p --help` list their flags.
    """


def command_for(arguments: list[str]) -> click.Command:
    """Flags and the prompt may stand on either side of -p, so it cannot be a subcommand."""
    if arguments and arguments[0] in cli.commands:
        return cli
    from depute.cli.prompt import has_terminal, prompt, talk

    if not arguments:
        return talk if has_terminal() else cli
    if any(map(_PRINT.fullmatch, arguments)):
        return prompt
    flags = {name for option in prompt.params for name in option.opts if name.startswith("-")}
    # A single word is more likely a misspelt command than a prompt to pay for.
    return talk if arguments[0].partition("=")[0] in {*flags, "--"} or len(arguments[0].split()) > 1 else cli


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if os.environ.get("GITHUB_ACTIONS") == "true":
        from depute.github.actions import guard_log

        guard_log()
    try:
        debugging.follow_environment()
        command = command_for(sys.argv[1:])
        name = "depute -p" if command.name == "prompt" else "depute"
        sys.exit(command.main(prog_name=name, standalone_mode=False, **_SETTINGS))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(130)
    except Exception as error:
        debugging.log_failure(error)
        from depute.cli.terminal import silence, warn

        warn(debugging.redacted(_describe(error)))
        # Keeps the interpreter from complaining again, at exit, of output that cannot be written.
        silence(sys.stdout.fileno())
        sys.exit(2 if isinstance(error, UsageError) else 1)


def _describe(error: Exception) -> str:
    if isinstance(error, DeputeError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename or 'The output cannot be written'}: {error.strerror}."
    from depute.runtime.redaction import redact

    return f"{type(error).__name__}: {redact(str(error))}. This is a bug; --debug shows where."
