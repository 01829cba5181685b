"""Asking the person at the terminal."""

import asyncio
import os
import sys

import click

from depute.cli.answers import answer_to
from depute.cli.progress import ProgressView
from depute.cli.terminal import warn
from depute.core.text import one_line, printable
from depute.core.tools import Approval
from depute.permissions.approvals import Grants, details_of, scope_of
from depute.runtime.first_model import find_offers, setup_without_model
from depute.runtime.options import Options
from depute.settings.config import save_model


def can_ask() -> bool:
    """Standard input may be a pipe, so answers come from the terminal that shows the question."""
    try:
        return os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp()
    except OSError:
        return sys.stderr.isatty() and _reads_a_terminal()


def is_interactive() -> bool:
    return can_ask() and _reads_a_terminal()


def _reads_a_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


class Approver:
    def __init__(self, view: ProgressView) -> None:
        self._view = view
        self._grants = Grants()

    async def ask(self, approval: Approval) -> bool | str:
        scope = await asyncio.to_thread(scope_of, approval)
        if self._grants.cover(scope):
            return True
        question = await asyncio.to_thread(_question, approval, scope.words)
        with self._view.paused():
            answer = await answer_to(question)
        if answer.lower() in ("a", "always"):
            self._grants.add(scope)
            return True
        if answer.lower() in ("y", "yes"):
            return True
        return False if answer.lower() in ("", "n", "no") else answer


def _question(approval: Approval, scope: str) -> str:
    """Blocks. The last line names the call again, since a long one scrolls out of sight."""
    subject, lines = details_of(approval)
    shown = "".join(f"    {line}\n" for line in lines)
    who = f"{approval.agent} ({approval.agent_id[:6]})" if " > " in approval.agent else approval.agent
    return (
        f"\n{shown}{who} needs approval, because {approval.reason}:\n"
        f"  {approval.tool} {one_line(subject, 200)}\n"
        f"Allow it? [y]es, [a]lways in this run for {scope}, [N]o, or type a reason to refuse: "
    )


def choose_first_model(agent: str | None, options: Options) -> None:
    """Asks once, when nothing has chosen a model, and saves the answer."""
    if not (setup := setup_without_model(options)):
        return
    if agent:
        setup.roster.find_for_caller(agent)
    offers = asyncio.run(find_offers(setup))
    click.echo("Which model should depute use?", err=True)
    for number, offer in enumerate(offers, 1):
        click.echo(printable(f"  {number}. {offer.name}  ({offer.about})"), err=True)
    chosen = offers[click.prompt("Number", type=click.IntRange(1, len(offers)), default=1, err=True) - 1].name
    warn(f"Saved in {save_model(setup.places, chosen)}. --model overrides it.")
