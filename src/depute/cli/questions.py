"""Asking the person at the terminal."""

import asyncio
import difflib
import os
import sys
import termios

import click

from depute.cli.progress import ProgressView
from depute.cli.terminal import warn
from depute.core.text import printable
from depute.core.tools import Approval
from depute.runtime.options import Options
from depute.runtime.services import Services
from depute.runtime.setup import load_setup
from depute.settings.config import save_model


def can_ask() -> bool:
    """Standard input may be a pipe, so answers come from the terminal that shows the question."""
    try:
        return os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp()
    except OSError:
        return sys.stderr.isatty() and sys.stdin.isatty()


class Approver:
    def __init__(self, view: ProgressView) -> None:
        self._view = view
        self._granted: set[tuple[str, str, str]] = set()

    async def ask(self, approval: Approval) -> bool | str:
        kind = (approval.tool, approval.reason, str(approval.arguments.get("command", "")))
        if kind in self._granted:
            return True
        with self._view.paused():
            # Keys pressed before the question appeared are no answer to it.
            termios.tcflush(sys.stderr, termios.TCIFLUSH)
            click.echo(printable(_question(approval)), err=True, nl=False)
            answer = (await _read_line()).strip()
        if answer.lower() in ("a", "always"):
            self._granted.add(kind)
            return True
        if answer.lower() in ("y", "yes"):
            return True
        return False if answer.lower() in ("", "n", "no") else answer


def _question(approval: Approval) -> str:
    given = approval.arguments
    if approval.tool == "Edit":
        old, new = (str(given[name]).split("\n") for name in ("old_string", "new_string"))
        changes = list(difflib.unified_diff(old, new, lineterm=""))[3:]
        everywhere = ", everywhere that this occurs" if given.get("replace_all") else ""
        lines = [f"{given['file_path']}{everywhere}", *changes]
    elif approval.tool == "Write":
        lines = [str(given["file_path"]), *(f"+{line}" for line in str(given["content"]).split("\n"))]
    elif approval.tool == "Bash":
        lines = str(given["command"]).split("\n")
    else:
        lines = [f"{name}: {value}" for name, value in given.items()]
    shown = "".join(f"    {line}\n" for line in lines)
    return (
        f"\n{approval.agent} wants to use {approval.tool}, and {approval.reason}:\n{shown}"
        "Allow it? [y]es, [a]lways in this run, [N]o, or type a reason to refuse: "
    )


async def _read_line() -> str:
    """Without a thread, which Ctrl-C could not end."""
    loop = asyncio.get_running_loop()
    terminal = os.open(os.ttyname(sys.stderr.fileno()), os.O_RDONLY | os.O_NOCTTY)
    typed = asyncio.Event()
    try:
        loop.add_reader(terminal, typed.set)
        await typed.wait()
        return os.read(terminal, 4096).decode(errors="replace")
    finally:
        loop.remove_reader(terminal)
        os.close(terminal)


def choose_first_model(agent: str, options: Options) -> None:
    """Asks once, when nothing has chosen a model, and saves the answer."""
    if options.get("model") or os.environ.get("DEPUTE_MODEL"):
        return
    setup = load_setup(options)
    if setup.settings.model:
        return
    setup.roster.find(agent)

    async def find_offers() -> list[str]:
        services = Services(setup)
        try:
            return [choice.name for choice in await services.providers.offers()]
        finally:
            await services.aclose(stop=True)

    offers = asyncio.run(find_offers())
    click.echo("Which model should depute use?", err=True)
    for number, name in enumerate(offers, 1):
        about = "  (small, runs on this machine, downloads several GB once)" if name == "local" else ""
        click.echo(printable(f"  {number}. {name}{about}"), err=True)
    chosen = offers[click.prompt("Number", type=click.IntRange(1, len(offers)), default=1, err=True) - 1]
    warn(f"Saved in {save_model(setup.places, chosen)}. --model overrides it.")
