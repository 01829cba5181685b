"""The command line. Commands import what they need only when they run."""

import io
import os
import sys

import click

from depute.cli.agents import agents
from depute.cli.doctor import doctor
from depute.cli.run import run
from depute.cli.trust import trust
from depute.core.errors import DeputeError, UsageError
from depute.core.version import VERSION


@click.group(commands=[run, agents, doctor, trust], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, message="depute %(version)s")
def cli() -> None:
    """Run Markdown subagents on any model.

    \b
    Try: depute run Explore "Where are the settings read?"
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        sys.exit(cli.main(prog_name="depute", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(130)
    except Exception as error:
        if "--debug" in sys.argv:
            raise
        from depute.cli.terminal import warn

        warn(_describe(error))
        # Keeps the interpreter from complaining again, at exit, of output that cannot be written.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(2 if isinstance(error, UsageError) else 1)


def _describe(error: Exception) -> str:
    if isinstance(error, DeputeError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename or 'The output cannot be written'}: {error.strerror}."
    return f"{type(error).__name__}: {error}. This is a bug; --debug shows where."
